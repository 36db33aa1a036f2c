"""How a node hides its rows in the pull that it adds to a k-means model.

A row shows in two ways: by the slot that it pulls, and by where it pulls that slot to. Decoys,
drawn from the model itself, hide the first; jitter hides the second. Both have mean 0, and neither
changes with time, so a receiver cannot average them out.
"""

import numpy as np

from peer.models.base import Models, per_model
from peer.models.masks import Masks
from peer.models.slots import COST, SHARE, overall
from peer.rows import Array

# A row is one of DECOYS + 1 candidates. The noise that the network must average grows in step.
DECOYS = 3
# In radii, and the same for all receivers. Above 1, a slot with one row comes to lie further from
# it than the radius says, so the radius grows: with more slots than rows, none can settle on one.
JITTER = 1.1
# The share with which a slot that has no rows still draws decoys, to cover a first row there.
LEAST_SHARE = 0.03


def reveal(models: Models, senders: Array, receivers: Array, masks: Masks) -> tuple[Array, Array]:
    """What each receiver may know of a sender's rows: their summed pull, and their mean misfit."""
    held, misfit = models["held"], models["misfit"]
    _, size, columns = models["slots"].shape
    normals = 2 * (columns - 2) - models["origin"].shape[1]  # Two for a hashed column.
    for_all = masks.between(senders, np.full_like(senders, -1), (size, normals))  # No id.
    for_one = masks.between(senders, receivers, (size + 1, normals + 2 * DECOYS))

    # Each decoy goes to the winner of a race, who stays the winner while the shares wobble.
    chances = np.maximum(models["served"][:, :, SHARE], 0) + LEAST_SHARE
    chances /= chances.sum(axis=1, keepdims=True)
    winners = (_exponential(for_one[:, :size, normals:]) / chances[:, :, None]).argmin(axis=1)
    decoys = np.zeros_like(chances)
    np.add.at(decoys, (np.arange(len(held))[:, None], winners), 1)
    surplus = (decoys - DECOYS * chances) * (held > 0)[:, None]
    decoys *= (held > 0)[:, None]

    # Decoys fit as badly as the node's own rows, or that would tell them apart.
    distance = overall(misfit, np.exp(models["log_radius"]))[:, None]
    cost = models["pull"][:, :, COST].sum(axis=1, keepdims=True)
    pull = models["pull"] * per_model(held, models["pull"])
    _scatter(pull, JITTER**2 * np.minimum(pull[:, :, SHARE], 1), for_all, models)
    _scatter(pull, (JITTER**2 + distance) * decoys, for_one[:, :size, :normals], models)
    pull[:, :, SHARE] += surplus
    pull[:, :, COST] += surplus * cost

    # A lasting offset could grow the radius for ever, so this noise is a factor.
    factor = np.square(for_one[:, size, : misfit.shape[1]])
    return pull, misfit * (1 + (factor - 1) / np.maximum(held, 1)[:, None])


def _scatter(pull: Array, power: Array, normal: Array, models: Models) -> None:
    """Add noise to the place of each slot, with a variance of its `power` in squared radii."""
    where = model, slot = np.nonzero(power)
    dense, radius = models["origin"].shape[1], np.exp(models["log_radius"])[model]
    power, normal = power[where][:, None], normal[where]
    pull[model, slot, :dense] += np.sqrt(power) * normal[:, :dense] * radius[:, :dense]
    hashed = models["slots"][model, slot, dense:SHARE]
    if hashed.size:
        # Noise in every hashed column would have to be as large as an entry, and would drown the
        # slot. So entries are made up instead: half like those of the slot, half anywhere.
        entry = np.maximum(models["entry"][model, None], radius[:, -1:] / 100)
        anywhere = np.square(radius[:, -1:] / entry) / hashed.shape[1]
        rate = power * (np.abs(hashed) / entry + anywhere) / 2
        made_up = _exponential(normal[:, dense:]) < rate
        pull[model, slot, dense:SHARE] += entry * (made_up + np.expm1(-rate))


def _exponential(normal: Array) -> Array:
    """Half as many numbers along the last axis, exponential with mean 1."""
    return (np.square(normal[..., ::2]) + np.square(normal[..., 1::2])) / 2
