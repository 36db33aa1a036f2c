"""How a node hides its rows in the pull that it adds to a k-means model.

A row shows in two ways: by the slot that it pulls, and by where it pulls that slot to. Decoys,
drawn from the model itself, hide the first; jitter hides the second. Both have mean 0.
"""

import numpy as np

from peer.learners.masks import Masks
from peer.learners.rows import Array
from sampler.messages import NOBODY

# A row is one of DECOYS + 1 candidates. The noise that the network must average grows in step.
DECOYS = 3
# In radii. Above 1, a slot with one row lies further from it than the radius says, so the radius
# grows: even with more slots than rows, no slot can settle on a row.
JITTER = 1.2
# The share with which a slot that has no rows still draws decoys, to cover a first row there.
LEAST_SHARE = 0.03


def noise(
    masks: Masks, senders: Array, receivers: Array, slots: Array, shares: Array, own: Array, radius: Array, entry: Array, dense: int
) -> Array:
    """What to add to the summed pull of each sender's rows, in the layout of `slots`.

    `own` counts the sender's rows in each slot, and `entry` is the size of their hashed entries.
    The jitter is the same for all receivers. Decoys differ by receiver, but never with time.
    """
    count, size, width = slots.shape
    edge = masks.between(senders, receivers, (size, 2 * width + 2 * DECOYS - 3))
    node = masks.between(senders, np.full(count, NOBODY), (size, 2 * width - 4))
    lots, loudness, edge = np.split(edge, [2 * DECOYS, 2 * DECOYS + 1], axis=2)

    # The winner of a race stays the winner while the shares wobble.
    chances = np.maximum(shares, 0) + LEAST_SHARE
    chances /= chances.sum(axis=1, keepdims=True)
    winners = (_exponential(lots) / chances[:, :, None]).argmin(axis=1)
    decoys = (winners[:, None] == np.arange(size)[:, None]).sum(axis=2, dtype=np.float32)

    added = np.zeros_like(slots)
    misfit = np.square(loudness[:, :, 0])
    added[:, :, -2] = decoys - DECOYS * chances
    added[:, :, -1] = decoys * misfit - DECOYS * chances
    for normal, power in ((node, JITTER**2 * np.minimum(own, 1)), (edge, decoys * (JITTER**2 + misfit))):
        power = power[:, :, None]
        added[:, :, :dense] += np.sqrt(power) * normal[:, :, :dense] * radius[:, None, :dense]
        if width - 2 > dense:
            added[:, :, dense:-2] += _entries(normal[:, :, 2 * dense :], power, slots[:, :, dense:-2], radius[:, -1], entry)
    return added


def _entries(normal: Array, power: Array, hashed: Array, radius: Array, entry: Array) -> Array:
    """Made-up hashed entries, less their mean: half like those of the slot, half anywhere.

    Noise in every column would have to be as large as an entry, and would drown the slot.
    """
    entry = np.maximum(entry, radius / 100)[:, None, None]
    anywhere = np.square(radius[:, None, None] / entry) / hashed.shape[2]
    rate = power * (np.abs(hashed) / entry + anywhere) / 2
    return entry * ((_exponential(normal) < rate) + np.expm1(-rate))


def _exponential(normal: Array) -> Array:
    """Half as many numbers along the last axis, exponential with mean 1."""
    return (np.square(normal[..., ::2]) + np.square(normal[..., 1::2])) / 2
