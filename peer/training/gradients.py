"""The sums from which steps come: of clipped gradients and noise, as in DP-SGD."""

from dataclasses import dataclass

import numpy as np

from peer import tuning
from peer.models.base import lengths
from peer.rows import Array
from peer.training.stack import Stack
from sampler.sums import MAX_GIVERS

MAX_ROWS = 100_000
"""A node weighs as so many rows at most, which keeps every sum within its 32 bits."""
MAX_AGE = 1e6
"""Ages stop here, which a float32 can still count to."""
EXTRA = 2
"""The integers beside the gradient: the rows, and the age of the model."""
_UNITS, _AGE_UNITS = 64, 16  # Rounding to these is far finer than the noise.


@dataclass
class Means(Stack):
    """What sums say of their rows."""

    gradient: Array
    rows: Array
    age: Array
    """That of the models at which the gradient was taken."""

    def sound(self, clip: float, min_batch: int) -> Array:
        """Which are no longer than their rows and their noise allow."""
        counts = (self.rows >= min_batch) & (self.rows <= MAX_GIVERS * MAX_ROWS)
        # The length of noise hardly strays from its root mean square: six deviations is ample.
        noise = tuning.NOISE * (np.sqrt(self.gradient.shape[1]) + 6) / np.sqrt(min_batch)
        return counts & (self.age >= 0) & (lengths(self.gradient) <= clip + noise)


def contribute(means: Means, drawn: Array, min_batch: int, rng: np.random.Generator) -> Array:
    """Each node's vector, from the mean over `drawn` of its rows.

    Any `min_batch` rows bring noise enough to hide one, whoever holds them.
    """
    noise = tuning.NOISE * np.sqrt(np.minimum(means.rows / min_batch, 1)) * means.rows
    noise /= np.maximum(drawn, 1)
    noisy = rng.standard_normal(means.gradient.shape, np.float32)
    noisy *= (_UNITS * noise).astype(np.float32)[:, None]
    noisy += (_UNITS * means.rows).astype(np.float32)[:, None] * means.gradient
    vectors = np.empty((len(noisy), noisy.shape[1] + EXTRA), np.int32)
    vectors[:, :-EXTRA] = np.rint(noisy, out=noisy)
    vectors[:, -2], vectors[:, -1] = means.rows, np.rint(_AGE_UNITS * means.age)
    return vectors


def rows_in(vectors: Array) -> Array:
    """How many rows each vector, or sum of them, stands for."""
    return vectors[:, -2]


def means(totals: Array, givers: Array) -> Means:
    """What opened sums of such vectors say."""
    rows = rows_in(totals).astype(np.float32)
    gradient = totals[:, :-EXTRA].astype(np.float32) / (_UNITS * np.maximum(rows, 1))[:, None]
    return Means(gradient, rows, (totals[:, -1] / _AGE_UNITS / givers).astype(np.float32))
