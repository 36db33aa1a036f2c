"""What every learner with a gradient gets in a stream: scaling, and a review if order misled it."""

import math
from abc import abstractmethod
from typing import Self

import numpy as np

from peer.models import GradientLearner, Models
from peer.rows import Array, Rows, Task
from peer.stream import linear_kernels as kernels
from peer.stream.calibration import sharpness_of
from peer.stream.method import Method, Outcome, Start, origin_of
from peer.stream.sample import Sample
from peer.stream.snapshot import Snapshot
from peer.stream.tally import Tally, losses_of
from peer.stream.weighting import factors
from peer.stream.windows import Windows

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


class Descent(Method):
    """Averaged stochastic gradient descent that does not depend on the order of a file.

    Descent remembers the latest rows best, so a file sorted by label or by time leaves a model
    of its end. That shows at the end as a loss on a uniform sample of the stream that is above
    the test-then-train loss. The model is then trained on the sample, in random order.
    With class weights the sample is stratified, so that it has rows of the rarest class.

    A subclass takes the steps, on the arrays of these `shapes` in `_parts`.
    """

    def __init__(
        self, start: Start, learner: GradientLearner, seed: int, shapes: list[tuple[int, ...]]
    ) -> None:
        head, columns = start.head, learner.shape.dense + 1
        self._learner, self._passes, self._team = learner, start.passes, start.team
        # What workers average is one vector, so that it takes one all-reduce.
        classes = learner.shape.outputs if learner.class_weight else 0
        shapes = [(4, columns), (classes,), *shapes]
        ends = np.cumsum([math.prod(each) for each in shapes])
        self._shared = np.zeros(ends[-1])
        parts = map(np.reshape, np.split(self._shared, ends[:-1]), shapes)
        self._columns, self._counts, *self._parts = parts
        self._scaling = np.zeros((4, columns))
        self._scaling[kernels.ORIGIN] = origin_of(np.column_stack([head.dense, head.y]))
        self._rescale()
        numbers_per_row = columns + len(head.sparse.values) // len(head)
        size = min(SAMPLE_ROWS, SAMPLE_NUMBERS // numbers_per_row + 1)
        self._sample = Sample(size, np.random.default_rng([seed, self._team.rank]), classes or 1)
        self._tally = Tally(learner, [seed, self._team.rank])

    @abstractmethod
    def _descend(self, windows: Windows, passes: int, by_class: Array) -> None:
        """Train on the windows. Each fresh row goes into the tally before its step.

        `by_class` has the factor on each class's gradients, or is empty.
        """

    @abstractmethod
    def _restart(self) -> None:
        """Go on from the averaged weights, with the long steps of a new stream."""

    @abstractmethod
    def _published(self) -> Models:
        """The averaged model."""

    def admit(self, rows: Rows) -> Rows:
        self._sample.add(rows)
        return rows

    def learn(self, windows: Windows) -> None:
        by_class = self._counts
        if self._learner.class_weight and len(windows):
            self._counts += self._counted(windows.rows.y[windows.fresh[0] : windows.stops[-1]])
            by_class = factors(self._learner.class_weight, self._counts, self._counts)
        self._descend(windows, self._passes, by_class)

    def agree(self, active: bool) -> None:
        self._team.average(self._shared, active)
        self._rescale()

    def finish(self, rows: int) -> Outcome:
        self._rescale()
        team, model = self._team, self._published()
        probe, _ = self._sample.pooled(team, min(PROBE_ROWS, rows // 4 + 1))
        tested = self._tested(model, probe)
        now, before = self._losses(tested), self._losses(self._tally.sample(team, SAMPLE_ROWS))
        misled = now.mean() - now.std() / math.sqrt(len(now)) > before.mean()
        # The probe has room to spare for a rare class, so the sample holds all of its rows.
        rare = len(self._counts) and len(set(self._counted(probe.y)) - {0}) > 1
        if team.gather(misled)[0] or rare or rows * REVIEW_PASSES < REVIEW_STEPS:
            sample, places = self._sample.pooled(team, SAMPLE_ROWS)
            recent = sample[np.flatnonzero(places > 1 - RECENT_SHARE)]
            reviewed = self._review(sample)
            if self._world_changed(sample.y, recent, model, reviewed):
                tested = self._tested(model, recent)
            else:
                model, tested = reviewed, self._tested(reviewed, sample[:PROBE_ROWS])
        sharpness = None
        if self._learner.task is Task.CLASSIFY:
            sharpness = sharpness_of(tested.dense, tested.y, self._row_weights(tested.y))
            model = model | {"sharpness": np.array([sharpness], np.float32)}
        return Outcome(model, self._tally.quality(team, sharpness))

    def snapshot(self) -> Snapshot:
        arrays = {"shared": self._shared, "scaling": self._scaling}
        return arrays | {"tally": self._tally.snapshot(), "sample": self._sample.snapshot()}

    def restore(self, state: Snapshot) -> None:
        self._shared[:], self._scaling[:] = state["shared"], state["scaling"]
        self._tally.restore(state["tally"])
        self._sample.restore(state["sample"])

    def absorb(self, other: Self, share: float) -> None:
        count, total, squares, _ = other._columns
        shift = other._scaling[kernels.ORIGIN] - self._scaling[kernels.ORIGIN]
        squares += shift * (2 * total + shift * count)
        total += shift * count
        columns, counts = self._columns + other._columns, self._counts + other._counts
        self._shared += share * (other._shared - self._shared)
        self._columns[:], self._counts[:] = columns, counts
        self._rescale()
        self._tally.absorb(other._tally)
        self._sample.absorb(other._sample)

    def _review(self, sample: Rows) -> Models:
        self._restart()
        start, stop = np.array([0]), np.array([len(sample)])
        passes = max(REVIEW_PASSES, REVIEW_STEPS // len(sample))
        self._descend(Windows(sample, start, stop, fresh=stop), passes, self._by_class(sample.y))
        return self._published()

    def _counted(self, y: Array) -> Array:
        return np.bincount(y.astype(np.intp), minlength=len(self._counts))

    def _by_class(self, y: Array) -> Array:
        weights = self._learner.class_weight
        return factors(weights, self._counts, self._counted(y)) if weights else np.zeros(0)

    def _row_weights(self, y: Array) -> Array:
        by_class = self._by_class(y)
        return by_class[y.astype(np.intp)] if len(by_class) else np.ones(len(y))

    def _world_changed(self, y: Array, recent: Rows, before: Models, after: Models) -> bool:
        """Whether the old rows are out of date, so that the review has done harm.

        They are if the recent rows have the usual mix of labels, unlike the end of a sorted
        file, and yet the review has made the model far worse on them.
        """
        regression = self._learner.task is Task.REGRESS
        middle = np.median(y)
        labels, latest = (y > middle, recent.y > middle) if regression else (y, recent.y)
        counts = np.bincount(labels.astype(np.int64))
        found = np.bincount(latest.astype(np.int64), minlength=len(counts))
        if len(recent) < FEWEST_RECENT or (found < np.floor(counts * RECENT_SHARE / 4)).any():
            return False
        old, new = (self._losses(self._tested(model, recent)) for model in (before, after))
        harm = new - 1.5 * old - GRAVE_HARM * self._bound()
        return bool(harm.mean() > 2 * harm.std() / math.sqrt(len(harm)))

    def _tested(self, published: Models, rows: Rows) -> Rows:
        """The rows with their scores for columns."""
        return Rows.of(self._learner.scores(published, rows)[:, -1], rows.y)

    def _losses(self, tested: Rows) -> Array:
        """Bounded, so that one wild row cannot swamp their mean."""
        losses = losses_of(self._learner.task, tested.dense, tested.y)
        return np.minimum(losses, self._bound()) * self._row_weights(tested.y)

    def _bound(self) -> float:
        """The loss of an answer that is plainly wrong: 1, or the target's variance."""
        return self._mean_and_scale()[1][0, -1] ** 2 if self._learner.task is Task.REGRESS else 1.0

    def _rescale(self) -> None:
        kernels.rescale(self._columns, self._scaling)

    def _mean_and_scale(self) -> tuple[Array, Array]:
        """As a stack of one model has them. A class is not a column to scale."""
        columns = slice(None if self._learner.task is Task.REGRESS else -1)
        mean, inverse = self._scaling[[kernels.MEAN, kernels.INVERSE], None, columns]
        return mean, np.divide(1, inverse, out=np.zeros_like(inverse), where=inverse > 0)
