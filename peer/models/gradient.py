"""Learners that give scores and a gradient, and leave the rest to `peer.training`."""

import math
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import ClassVar

import numpy as np

from peer import tuning
from peer.errors import InputError
from peer.models import losses
from peer.models.base import Answer, Models, Predictor, lengths, majority_of_two
from peer.models.batch import NUMBERS_AT_ONCE, Batch
from peer.rows import Array, Rows, Task, bounds_of

UNCUT = 1e6
"""Deviations at which a value is cut off all the same, so that its square fits a float32."""
_ONE, _PAIR = np.array(1.0), np.arange(2)


def standardise(x: Array, mean: Array, scale: Array, cutoff: float | Array) -> Array:
    """(x − mean) / scale within ±cutoff, and 0 for a gap or a column with no scale."""
    z = x - mean
    z *= np.sign(scale) / np.maximum(scale, 1e-40, dtype=np.float64)
    z = z.clip(-cutoff, cutoff, out=z).astype(np.float32)
    np.putmask(z, np.isnan(z), 0)
    return z


def shrinkage(length: Array, limit: float) -> Array:
    """The factors that clip vectors of these lengths."""
    return limit / np.maximum(length, limit)


def mean_power(gradient: Array) -> Array:
    """Each gradient's mean square."""
    return np.vecdot(gradient, gradient) / gradient.shape[1]


def busy_power(gradient: Array) -> Array:
    """A part of each gradient's mean square, with every square weighted by itself.

    Idle weights, such as most hashed slots or those of a wide layer, would dilute a plain mean
    until the few busy ones took huge steps.
    """
    squares = np.square(gradient)
    return np.vecdot(squares, squares) / (tuning.DILUTION * np.vecdot(gradient, gradient) + 1e-30)


def _as_vectors(gradients: Models, parameters: Models) -> Array:
    """What `backward` gave, as one vector a model. Only axes of length 1 may differ."""
    for name, array in parameters.items():
        found = np.asarray(gradients.get(name, ()))
        if found.squeeze().shape != array.squeeze().shape:
            raise InputError(
                f"backward must give {name!r} the shape {array.shape}, not {found.shape}: "
                "the first axis picks the model, and the rows are on axis -2"
            )
    lines = [gradients[name].reshape(len(array), -1) for name, array in parameters.items()]
    return np.concatenate(lines, axis=1)


class GradientLearner(Predictor):
    """A differentiable model. It is private, indifferent to units, and has nothing to tune.

    A subclass needs `initial`, `forward` and `backward`. They work on stacks: each parameter has a
    first axis that picks the model, and x is (models, rows, `inputs`). Code for one model that
    uses `@` and `.mT` works on stacks as it is. A row of x is the standardised columns, a 1, and
    the hashed block.
    """

    slope: ClassVar[losses.Slope | None] = None
    """The loss, if it is not the task's usual one: cross-entropy, or the squared error."""
    penalty: ClassVar[float] = tuning.PENALTY
    """The weight of the L2 penalty, against the loss summed over the network's rows."""
    is_slow: ClassVar[bool] = False
    """Whether a gradient may outlast a period, and so should be taken on a thread."""
    class_weight: str | tuple[float, ...] | None = None
    """Either "balanced", or a weight for each class. The config sets it."""

    @abstractmethod
    def initial(self, rng: np.random.Generator) -> Models:
        """The named parameters of one new model. Every node gets the same `rng`."""

    @abstractmethod
    def forward(self, parameters: Models, x: Array) -> Array:
        """The scores: (models, rows, `outputs`)."""

    @abstractmethod
    def backward(self, parameters: Models, x: Array, slopes: Array) -> Models:
        """The gradient by each parameter, summed over the rows, given that by the scores."""

    @property
    def inputs(self) -> int:
        """How many numbers a row of x has."""
        return self.shape.dense + 1 + self.shape.sparse

    @property
    def cutoff(self) -> float:
        """A class gains from heavy tails being cut off, but a value has to follow them."""
        return tuning.CUTOFF if self.task is Task.CLASSIFY else UNCUT

    @property
    def clip(self) -> float:
        """The most that one row's gradient may measure: the length of a usual row."""
        sparse = tuning.SPARSE_GAIN**2 if self.shape.sparse else 0
        return math.sqrt(self.shape.dense + 1 + sparse)

    @cached_property
    def first(self) -> Array:
        """The parameters of a new model as one vector, which is how they are trained."""
        return np.concatenate([*self._initial.values()], axis=None, dtype=np.float32)

    @property
    def first_spread(self) -> float:
        """A guess at the root mean square of a new model's gradient."""
        return tuning.FIRST_GRADIENT * self.clip / math.sqrt(len(self.first))

    @property
    def gains(self) -> dict[str, float]:
        """What `forward` multiplies parameters by, where that depends on the shape."""
        return {}

    def named(self, weights: Array) -> Models:
        """A stack of such vectors as views of the named parameters."""
        parts = self._parts.items()
        return {name: weights[:, cut].reshape(len(weights), *shape) for name, (cut, shape) in parts}

    def columns(self, rows: Rows) -> Array:
        """The numbers that are standardised: the dense columns, and a target that is a value."""
        return np.column_stack([rows.dense, rows.y]) if self.task is Task.REGRESS else rows.dense

    def gradient(self, weights: Array, batch: Batch, scaling: Models, population: Array) -> Array:
        """For each model, the mean over its rows of their clipped gradients.

        `scaling` has each model's "mean" and "scale", and `population` the network's rows.
        """
        return self.clipped(weights, *self.prepared(batch, scaling))

    def course(
        self, weights: Array, batch: Batch, scaling: Models, population: Array, ages: Array
    ) -> Array:
        """What nodes whose models have these ages give to a sum in the gradient's place."""
        return self.gradient(weights, batch, scaling, population)

    def power(self, gradient: Array, among_many: Array) -> Array:
        """The mean square of each gradient, by whose root a step is divided.

        `among_many` marks the nodes whose sum is one of many.
        """
        return np.maximum(mean_power(gradient), busy_power(gradient))

    def prepared(self, batch: Batch, scaling: Models) -> tuple[Batch, Array]:
        """The batch as `features`, and the targets for its scores."""
        mean, scale = batch.broadcast(scaling["mean"]), batch.broadcast(scaling["scale"])
        z = standardise(self.columns(batch.rows), mean, scale, self.cutoff)
        target = z[:, -1:] if self.task is Task.REGRESS else self.signs(batch.rows.y)
        return replace(batch, rows=self.features(z, batch.rows)), target

    def batch_scores(self, weights: Array, batch: Batch) -> Array:
        """What each model says of the `features` of its own rows: (rows, outputs)."""
        if batch.one_each:
            return self.forward(self.named(weights), self._matrix(batch.rows)[:, None])[:, 0]
        own = zip(weights, pairwise(bounds_of(batch.counts)), strict=True)
        scores = [self._forward(self.named(w[None]), batch.rows[slice(*cut)]) for w, cut in own]
        return np.concatenate(scores, axis=1)[0]

    def clipped(self, weights: Array, batch: Batch, target: Array) -> Array:
        """`gradient` on `features`. Each row goes through `backward` as a stack of its own."""
        total, owners = np.zeros_like(weights), batch.repeat(np.arange(len(weights)))
        step = max(NUMBERS_AT_ONCE // weights.shape[1], 1)
        for start in range(0, len(owners), step):
            part = slice(start, start + step)
            own, x = self.named(weights[owners[part]]), self._matrix(batch.rows[part])[:, None]
            found = self.backward(
                own, x, self.slopes(self.forward(own, x)[:, 0], target[part])[:, None]
            )
            each = _as_vectors(found, own)
            each = np.nan_to_num(each * shrinkage(lengths(each), self.clip)[:, None])
            models, starts = np.unique(owners[part], return_index=True)
            total[models] += np.add.reduceat(each, starts)
        return total / np.maximum(batch.counts, 1).astype(np.float32)[:, None]

    def decay(self, population: Array) -> Array:
        """The factor on the weights in the gradient of the mean loss over so many rows."""
        return self.penalty / population

    def direction(self, weights: Array, gradient: Array, spread: Array) -> Array:
        """What a step of 1 takes off the weights, given the gradient and its usual size."""
        if self.task is Task.REGRESS:  # This loss curves as much at the end as at the start.
            spread = np.maximum(spread, self.first_spread)
        return gradient / spread

    def rebase(self, weights: Array, shift: Array, stretch: Array) -> None:
        """Keep the scores, in place, now that each column's old z is shift + stretch × the new.

        A stretch of 0 is a column that had no scale. Without this, descent makes up the difference.
        """

    def slopes(self, scores: Array, target: Array) -> Array:
        """The derivative of the loss by each score."""
        usual = losses.squared if self.task is Task.REGRESS else losses.cross_entropy
        return (type(self).slope or usual)(scores, target)

    def features(self, z: Array, rows: Rows, gain: float = tuning.SPARSE_GAIN) -> Rows:
        """Rows as the model sees them, given their standardised columns."""
        dense = np.empty((len(z), self.shape.dense + 1), np.float32)
        dense[:, :-1], dense[:, -1] = z[:, : self.shape.dense], 1
        if len((sparse := rows.sparse.shortened()).values):
            sparse = replace(sparse, values=sparse.values * np.float32(gain))
        return Rows(dense, sparse, rows.y)

    def publish(self, weights: Array, mean: Array, scale: Array) -> Models:
        """What prediction needs, for a stack of vectors and their scalings."""
        published = {"mean": mean, "scale": scale.astype(np.float64), **self.named(weights)}
        if self.task is Task.REGRESS:
            published["cutoff"] = np.full(len(weights), self.cutoff)
        else:
            published["sharpness"] = np.ones(len(weights), np.float32)  # Until it is calibrated.
        return published

    def untrained(self) -> Models:
        nothing = np.zeros((1, self.shape.dense + (self.task is Task.REGRESS)))
        return self.publish(self.first[None], nothing, nothing)

    def scores(self, published: Models, rows: Rows) -> Array:
        """The newest model's scaling serves the whole queue: the others' hardly differ."""
        mean, scale, dense = published["mean"][-1], published["scale"][-1], self.shape.dense
        cutoff = published["cutoff"][-1] if self.task is Task.REGRESS else self.cutoff
        z = standardise(rows.dense, mean[:dense], scale[:dense], cutoff)
        scores = self.standard_scores(published, z, rows)
        if self.task is Task.REGRESS:
            return mean[-1] + scale[-1] * scores
        return scores * published["sharpness"][-1]

    def standard_scores(self, published: Models, z: Array, rows: Rows) -> Array:
        """`scores` from the standardised columns, with a value in the target's deviations."""
        parameters = {name: published[name] for name in self._initial}
        return self._forward(parameters, self.features(z, rows)).swapaxes(0, 1)

    def decide(self, scores: Array) -> Answer:
        """A label's confidence is its mean probability over the models that vote for it."""
        if self.task is not Task.CLASSIFY:
            return super().decide(scores)
        has_chances = type(self).slope is None
        if scores.shape[2] == 1:  # The same in a tenth of the time.
            label, voters, backers = majority_of_two(lone := scores[:, :, 0])
            odds = np.exp(-np.abs(lone), dtype=np.float64)
            doubt = np.vecdot(odds / (odds + _ONE), voters) / backers
            answer, votes = {"label": label, "confidence": _ONE - doubt}, backers / scores.shape[1]
            if has_chances:
                chances = np.where(label[:, None] == _PAIR, _ONE - doubt[:, None], doubt[:, None])
        else:
            answer = super().decide(scores)
            each = losses.softmax(scores.astype(np.float64))
            won = np.take_along_axis(each, answer["label"][:, None, None], axis=2)
            majority = won == each.max(axis=2, keepdims=True)
            chances = (each * majority).sum(axis=1) / majority.sum(axis=1)
            answer["confidence"], votes = chances.max(axis=1), answer.pop("votes")
        if has_chances:
            answer["probabilities"] = chances
        answer["votes"] = votes  # Last, in the columns of `predict` too.
        return answer

    def _forward(self, parameters: Models, features: Rows) -> Array:
        step = max(NUMBERS_AT_ONCE // self.inputs, 1)
        parts = (features[start : start + step] for start in range(0, max(len(features), 1), step))
        return np.concatenate([self.forward(parameters, self._matrix(p)[None]) for p in parts], 1)

    @cached_property
    def _initial(self) -> Models:
        initial = self.initial(np.random.default_rng(0))
        if taken := sorted({"mean", "scale", "sharpness", "cutoff"} & {*initial}):
            raise InputError(f"a saved model has a {taken[0]!r} already: rename that parameter")
        return {name: np.asarray(array) for name, array in initial.items()}

    @cached_property
    def _parts(self) -> dict[str, tuple[slice, tuple[int, ...]]]:
        cuts = pairwise(accumulate((array.size for array in self._initial.values()), initial=0))
        pairs = zip(self._initial.items(), cuts, strict=True)
        return {name: (slice(*cut), array.shape) for (name, array), cut in pairs}

    def _matrix(self, features: Rows) -> Array:
        return np.hstack([features.dense, features.sparse.matrix(self.shape.sparse)])
