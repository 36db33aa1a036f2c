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


def chances(weights: str | tuple[float, ...], shares: Array) -> Array:
    """For each node and class, given each class's share of the network's rows, or all 0."""
    if isinstance(weights, tuple):
        return np.broadcast_to(np.divide(weights, np.max(weights)), shares.shape)
    # A class that nobody has yet sets no standard for the others.
    rarest = np.where(shares > _LEAST_SHARE, shares, 1).min(axis=1, keepdims=True)
    return rarest / np.maximum(shares, rarest)


def draw(
    holdings: Holdings, nodes: Array, chance: Array, rng: np.random.Generator
) -> tuple[Batch, Array]:
    """The rows that take part, and of how many drawn: more than usual, to make up for the rest."""
    most = round(tuning.BATCH_ROWS * min(1 / chance.min(), _MOST_BATCHES))
    batch = Batch.draw(holdings, nodes, rng, most)
    owners = batch.repeat(np.arange(len(nodes)))
    kept = np.flatnonzero(rng.random(len(owners)) < chance[owners, batch.rows.y.astype(np.intp)])
    counts = np.bincount(owners[kept], minlength=len(nodes))
    return replace(batch, rows=batch.rows[kept], counts=counts, one_each=False), batch.counts
