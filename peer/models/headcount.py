"""Roughly how many rows the whole network has, which decides how much a model may trust them.

Each node draws lots from an exponential distribution, divided by its number of rows. The lowest
in the network is then exponential too, with all rows as its rate, and a minimum is easy to gossip.
"""

import numpy as np

from peer.models.base import Models
from peer.rows import Array

LOTS = 8  # The estimate is off by about 1 / √(LOTS − 2), which a penalty can bear.
_NONE_YET = 1.0


def blank(count: int) -> Models:
    """A node's own "lots" stay with it, and "lowest_lots" travel."""
    return {
        "lots": np.zeros((count, LOTS), np.float32),
        "lowest_lots": np.full((count, LOTS), _NONE_YET, np.float32),
    }


def merge(own: Models, received: Models) -> None:
    """Keep the lowest of both, in place."""
    np.minimum(own["lowest_lots"], received["lowest_lots"], out=own["lowest_lots"])


def update(models: Models, held: Array, rng: np.random.Generator) -> Array:
    """Enter each node's lots, and return its estimate."""
    lots, lowest = models["lots"], models["lowest_lots"]
    if np.count_nonzero(lots[:, 0]) < len(lots):
        undrawn = lots[:, 0] == 0
        lots[undrawn] = rng.exponential(size=(undrawn.sum(), LOTS))
    np.minimum(lowest, lots / np.maximum(held, 1e-9)[:, None], out=lowest)
    return LOTS / (lowest.sum(axis=1) + 1e-9)
