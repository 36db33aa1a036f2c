"""The default for svm, logistic and regression: one quick pass, and a review if order misled it."""

import math
from dataclasses import replace
from typing import Self

import numpy as np

from peer.models import Models
from peer.rows import Array, Rows
from peer.stream import linear_kernels as kernels
from peer.stream.method import Method, Outcome, Start, arrays_of, origin_of
from peer.stream.sample import Sample
from peer.stream.snapshot import Snapshot
from peer.stream.windows import Windows
from peer.tuning import CUTOFF

LOSSES = {"svm": kernels.HINGE, "logistic": kernels.LOGISTIC, "regression": kernels.SQUARED}

# The sample for the review holds this many rows, or as many as have this many numbers.
SAMPLE_ROWS = 16_384
SAMPLE_NUMBERS = 2_000_000
PROBE_ROWS = 4096  # Enough of it to tell whether a review is needed.

# A review makes this many passes over the sample, or this many steps if those are more.
REVIEW_PASSES = 3
REVIEW_STEPS = 12_000

# The end of the stream that shows whether the world has changed.
RECENT_SHARE = 0.1
FEWEST_RECENT = 50
# A model of that end alone always fits it a little better. This much more error, or this share of
# the target's variance, is more than a little.
GRAVE_HARM = 0.1


class Linear(Method):
    """Averaged stochastic gradient descent that does not depend on the order of a file.

    Descent remembers the latest rows best, so a file sorted by label or by time leaves a model
    of its end. That shows at the end as a loss on a uniform sample of the stream that is above
    the test-then-train loss. The model is then trained on the sample, in random order.
    """

    def __init__(self, start: Start, name: str, seed: int) -> None:
        shape, head = start.shape, start.head
        self._passes, self._team = start.passes, start.team
        outputs, columns = shape.outputs if shape.outputs > 2 else 1, shape.dense + 1
        model = (outputs, columns + shape.sparse)
        shapes = [(4, columns), model, model, model, (4,)]
        # What workers average is one vector, so that it takes one all-reduce.
        ends = np.cumsum([math.prod(each) for each in shapes])
        self._shared = np.zeros(ends[-1])
        shared = map(np.reshape, np.split(self._shared, ends[:-1]), shapes)
        scaling = np.zeros((4, columns))
        scaling[kernels.ORIGIN] = origin_of(np.column_stack([head.dense, head.y]))
        self._state = kernels.State._make(
            [LOSSES[name], *shared, scaling, np.ones(columns), np.zeros((3, outputs))]
        )
        self._rescale()
        numbers_per_row = columns + len(head.sparse.values) // len(head)
        size = min(SAMPLE_ROWS, SAMPLE_NUMBERS // numbers_per_row + 1)
        self._sample = Sample(size, np.random.default_rng([seed, self._team.rank]))
        self._loss = 0.0
        self.learn(Windows.none(head))  # This and the next line only load the kernels.
        self._losses(head)

    def admit(self, rows: Rows) -> Rows:
        rows = replace(rows, sparse=rows.sparse.shortened())  # As predictions will.
        self._sample.add(rows)
        return rows

    def learn(self, windows: Windows) -> None:
        bounds = windows.starts, windows.fresh, windows.stops
        self._loss += kernels.learn(self._state, arrays_of(windows.rows), bounds, self._passes)

    def agree(self, active: bool) -> None:
        self._team.average(self._shared, active)
        self._rescale()

    def finish(self, rows: int) -> Outcome:
        self._rescale()
        loss = self._team.total(np.array([self._loss]))[0] / rows
        model = self._published()
        probe = self._losses(self._sample.pooled(self._team, min(PROBE_ROWS, rows // 4 + 1))[0])
        misled = probe.mean() - probe.std() / math.sqrt(len(probe)) > loss
        if self._team.gather(misled)[0] or rows * REVIEW_PASSES < REVIEW_STEPS:
            sample, places = self._sample.pooled(self._team, SAMPLE_ROWS)
            recent = sample[np.flatnonzero(places > 1 - RECENT_SHARE)]
            before = self._losses(recent)
            self._review(sample)
            if not self._world_changed(sample.y, recent.y, before, self._losses(recent)):
                model = self._published()
        return Outcome(model, math.sqrt(loss) if self._state.loss == kernels.SQUARED else loss)

    def snapshot(self) -> Snapshot:
        arrays = {"shared": self._shared, "scaling": self._state.scaling}
        return arrays | {"loss": self._loss, "sample": self._sample.snapshot()}

    def restore(self, state: Snapshot) -> None:
        self._shared[:], self._state.scaling[:] = state["shared"], state["scaling"]
        self._loss = state["loss"]
        self._sample.restore(state["sample"])

    def absorb(self, other: Self, share: float) -> None:
        other._move_origin(self._state.scaling[kernels.ORIGIN])
        columns = self._state.columns + other._state.columns
        self._shared += share * (other._shared - self._shared)
        self._state.columns[:] = columns
        self._rescale()
        self._loss += other._loss
        self._sample.absorb(other._sample)

    def _move_origin(self, origin: Array) -> None:
        count, total, squares, _ = self._state.columns
        shift = self._state.scaling[kernels.ORIGIN] - origin
        squares += shift * (2 * total + shift * count)
        total += shift * count

    def _review(self, sample: Rows) -> None:
        """Train on the sample with a new clock and average, as on a stream of its own."""
        state = self._state
        state.weights[:] -= state.lag / state.clock[kernels.AVERAGED]
        for sums in (state.lag, state.squares, state.clock):
            sums[:] = 0
        passes = max(REVIEW_PASSES, REVIEW_STEPS // len(sample))
        start, stop = np.array([0]), np.array([len(sample)])
        kernels.learn(state, arrays_of(sample), (start, stop, stop), passes)

    def _world_changed(self, y: Array, recent: Array, before: Array, after: Array) -> bool:
        """Whether the old rows are out of date, so that the review has done harm.

        They are if the recent rows have the usual mix of labels, unlike the end of a sorted
        file, and yet the review has made the model far worse on them.
        """
        regression = self._state.loss == kernels.SQUARED
        middle = np.median(y)
        labels, latest = (y > middle, recent > middle) if regression else (y, recent)
        counts = np.bincount(labels.astype(np.int64))
        found = np.bincount(latest.astype(np.int64), minlength=len(counts))
        if len(recent) < FEWEST_RECENT or (found < np.floor(counts * RECENT_SHARE / 4)).any():
            return False
        harm = after - 1.5 * before - GRAVE_HARM * (y.var() if regression else 1)
        return bool(harm.mean() > 2 * harm.std() / math.sqrt(len(harm)))

    def _rescale(self) -> None:
        kernels.rescale(self._state.columns, self._state.scaling)

    def _losses(self, rows: Rows) -> Array:
        losses = np.zeros(len(rows))
        kernels.test(self._state, arrays_of(rows), losses)
        return losses

    def _published(self) -> Models:
        state = self._state
        columns = slice(None if state.loss == kernels.SQUARED else -1)
        mean, inverse = state.scaling[[kernels.MEAN, kernels.INVERSE], None, columns]
        weights = state.weights - state.lag / state.clock[kernels.AVERAGED]
        return {
            "mean": mean,
            "scale": np.divide(1, inverse, out=np.zeros_like(inverse), where=inverse > 0),
            "weights": weights[None].astype(np.float32),
            **({"cutoff": np.array([CUTOFF])} if state.loss == kernels.SQUARED else {}),
        }
