"""The plain numpy path, for any learner with a gradient: Adam on a few rows at a time."""

import math

import numpy as np

from peer.models import Batch, GradientLearner, Models
from peer.rows import Array, Rows
from peer.stream import linear_kernels as kernels
from peer.stream.descent import Descent
from peer.stream.method import BATCH_ROWS, Start, arrays_of, batches
from peer.stream.tally import tested_by
from peer.stream.windows import Windows

# Steps start this long in each weight, and shrink with the root of the rows once those are so many.
# Beyond the horizon they shrink no more, so that an endless stream never stops learning.
STEP, STEADY_ROWS = 0.05, 10_000
MOMENTUM, MEMORY = 0.9, 0.99


class Minibatch(Descent):
    """Adam (Kingma and Ba, 2015) on the learner's own clipped gradient."""

    def __init__(self, start: Start, learner: GradientLearner, seed: int) -> None:
        vector = (1, len(learner.first))
        super().__init__(start, learner, seed, [vector] * 4 + [(2,)])
        self._weights, self._average, self._velocity, self._power, self._clock = self._parts
        self._weights[:] = self._average[:] = learner.first
        kernels.observe(self._columns, self._scaling, arrays_of(start.head[:0]))  # Only loads it.

    def _descend(self, windows: Windows, passes: int, by_class: Array) -> None:
        for rows, new in batches(windows, passes):
            if new:
                self._tally.add(tested_by(self._learner, self._published(), new))
                kernels.observe(self._columns, self._scaling, arrays_of(new))
                self._rescale()
            self._step(rows, by_class)

    def _step(self, rows: Rows, by_class: Array) -> None:
        self._clock += 1, len(rows)
        steps, seen = self._clock
        gradient = self._gradient(rows, seen, by_class)
        self._velocity += max(1 - MOMENTUM, 1 / steps) * (gradient - self._velocity)
        self._power += max(1 - MEMORY, 1 / steps) * (np.square(gradient) - self._power)
        size = STEP * math.sqrt(len(rows) / BATCH_ROWS)
        size /= math.sqrt(1 + min(seen, kernels.HORIZON_ROWS) / STEADY_ROWS)
        self._weights -= size * self._velocity / (np.sqrt(self._power) + 1e-8)
        span = min(kernels.AVERAGED_SHARE * seen, kernels.AVERAGED_ROWS)
        self._average += min(len(rows) / span, 1) * (self._weights - self._average)

    def _gradient(self, rows: Rows, seen: float, by_class: Array) -> Array:
        """With class weights, each class's rows go to a copy of the model."""
        counts, shares = np.array([len(rows)]), np.ones(1)
        if len(by_class):
            classes, counts = np.unique(rows.y.astype(np.intp), return_counts=True)
            rows, shares = rows[np.argsort(rows.y)], by_class[classes] * counts / len(rows)
        model = self._weights.astype(np.float32), *self._mean_and_scale(), np.array([seen])
        weights, mean, scale, population = (part.repeat(len(counts), axis=0) for part in model)
        batch, scaling = Batch(rows, counts, counts, one_each=False), {"mean": mean, "scale": scale}
        return shares @ self._learner.gradient(weights, batch, scaling, population)

    def _restart(self) -> None:
        self._weights[:] = self._average
        self._clock[:] = 0

    def _published(self) -> Models:
        return self._learner.publish(self._average.astype(np.float32), *self._mean_and_scale())
