"""Class weights, as the chance that a row takes part in a gradient.

The heaviest class always does. So no row counts for more than it would without weights, and the
noise that hides one row hides it still.
"""

from dataclasses import replace

import numpy as np

from peer import tuning
from peer.models import Batch
from peer.rows import Array, Holdings

_LEAST_SHARE = 5e-4  # A smaller one is mostly noise.
_MOST_BATCHES = 100


def _chances(weights: str | tuple[float, ...], shares: Array) -> Array:
    """For each node and class, given each class's share of the network's rows, or all 0."""
    if isinstance(weights, tuple):
        return np.broadcast_to(np.divide(weights, np.max(weights)), shares.shape)
    # A class that nobody has yet sets no standard for the others.
    rarest = np.where(shares > _LEAST_SHARE, shares, 1).min(axis=1, keepdims=True)
    return rarest / np.maximum(shares, rarest)


def draw(
    holdings: Holdings,
    nodes: Array,
    weights: str | tuple[float, ...],
    shares: Array,
    least: int,
    rng: np.random.Generator,
) -> tuple[Batch, Array]:
    """The rows that take part, and what each node divides their sum by.

    That is how many it would keep at the network's shares, so gradients have their usual size. The
    noise grows alike, and `least` keeps it within what a sound sum may have.
    """
    chance = _chances(weights, shares)
    most = round(tuning.BATCH_ROWS * min(1 / chance.min(), _MOST_BATCHES))
    batch = Batch.draw(holdings, nodes, rng, most)
    owners = batch.repeat(np.arange(len(nodes)))
    kept = np.flatnonzero(rng.random(len(owners)) < chance[owners, batch.rows.y.astype(np.intp)])
    counts = np.bincount(owners[kept], minlength=len(nodes))
    usual = np.where(shares.any(axis=1), np.vecdot(np.maximum(shares, 0), chance), 1)
    expected = np.minimum(np.maximum(batch.counts * usual, least), batch.counts)
    return replace(batch, rows=batch.rows[kept], counts=counts, one_each=False), expected
