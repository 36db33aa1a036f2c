"""What every learner offers to those who serve, save and measure its models."""

from abc import ABC, abstractmethod
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np

from peer.rows import Array, Rows, Shape, Task

Models = dict[str, Array]
"""A stack of models: the first axis of every array picks the model."""

Answer = dict[str, Array]
"""Predictions: the first axis of every array picks the row."""

Layout = dict[str, tuple[np.dtype[Any], tuple[int, ...]]]
"""The type and shape of each array of one model."""

_SIGNS = np.array([-1, 1], np.float32)


def select(models: Models, which: slice | Array) -> Models:
    """Some of a stack. As in numpy, a slice gives views and an array gives copies."""
    if isinstance(which, slice):
        return {name: array[which] for name, array in models.items()}
    numbers = np.flatnonzero(which) if which.dtype == bool else which
    return {name: array.take(numbers, axis=0) for name, array in models.items()}


def assign(models: Models, which: slice | Array, values: Models) -> None:
    """Overwrite some of a stack, in the fields that `values` has."""
    for name, array in values.items():
        models[name][which] = array


def layout_of(models: Models) -> Layout:
    """What each model of a stack consists of."""
    return {name: (array.dtype, array.shape[1:]) for name, array in models.items()}


def flat(array: Array) -> Array:
    """One line a model."""
    return array.reshape(len(array), -1 if len(array) else 0)


def lengths(array: Array) -> Array:
    """The Euclidean length of each model's part of an array."""
    lines = array if array.ndim == 2 else flat(array)
    return np.sqrt(np.vecdot(lines, lines))


def throughout(mask: Array) -> Array:
    """Whether each model's part of a mask is all true, which is quickly seen when all parts are."""
    if np.count_nonzero(mask) == mask.size:
        return np.ones(len(mask), bool)
    return np.logical_and.reduce(flat(mask), axis=1)


def per_model(values: Array, like: Array) -> Array:
    """A value for each model, or for each of its parts, as a factor for `like`."""
    return values.astype(like.dtype, copy=False).reshape(
        values.shape + (1,) * (like.ndim - values.ndim)
    )


def move(array: Array, target: Array, share: Array) -> None:
    """Move each model's part of an array, in place, its share of the way to the target."""
    step = target - array
    step *= per_model(share, step)
    array += step


def majority_of_two(scores: Array) -> tuple[Array, Array, Array]:
    """From (rows, models): each row's class, which models voted for it as 1 or 0, and how many."""
    says_one = scores >= 0
    weights, half = _ballot_weights(scores.shape[1])
    is_one = says_one.dot(weights) > half
    voters = (says_one == is_one[:, None]).astype(np.float64)
    return is_one.astype(np.intp), voters, np.floor(voters.dot(weights))


@cache
def _ballot_weights(models: int) -> tuple[Array, Array]:
    """The newest model has half a vote more, which breaks ties. Also half of all the votes."""
    weights = np.append(np.ones(models - 1), 1.5)
    return weights, np.array(weights.sum() / 2)


class Predictor(ABC):
    """How a queue of published models answers. `GradientLearner` and `Learner` add the learning."""

    task: ClassVar[Task] = Task.CLASSIFY
    merges_by_default: ClassVar[bool] = True
    """Whether a received model is merged into the current one, or replaces it."""

    def __init__(self, shape: Shape, merge: str | None = None) -> None:
        self.shape = shape
        self.merges = self.merges_by_default if merge is None else merge == "average"
        is_pair = self.task is Task.CLASSIFY and shape.outputs == 2
        self.outputs = 1 if is_pair else shape.outputs
        """How many scores a model gives: two classes need only one."""

    @classmethod
    def size(cls, shape: Shape) -> int:
        """About how many weights a model has, found without making one."""
        return (shape.dense + shape.sparse) * shape.outputs

    @abstractmethod
    def untrained(self) -> Models:
        """A stack of one published model that knows nothing."""

    def check(self) -> None:  # noqa: B027
        """Raise InputError if a model of this shape cannot be learnt by gossip."""

    @cached_property
    def published_layout(self) -> Layout:
        """The arrays that are queued, served and saved."""
        return layout_of(self.untrained())

    @abstractmethod
    def scores(self, published: Models, rows: Rows) -> Array:
        """The scores that one node's queue gives, as (rows, models, outputs).

        The highest score names the class. A lone score names class 1 unless it is negative.
        """

    def decide(self, scores: Array) -> Answer:
        """Put the models' scores together: by majority, with ties going to the newest model."""
        if self.task is Task.REGRESS:
            return {"value": scores[:, :, 0].mean(axis=1)}
        rows, models, outputs = scores.shape
        if outputs == 1:
            label, _, backers = majority_of_two(scores[:, :, 0])
            share = backers / models
            return {"label": label, "confidence": share, "votes": share}
        ballots = scores.argmax(axis=2) + outputs * np.arange(rows)[:, None]
        votes = 2 * np.bincount(ballots.ravel(), minlength=rows * outputs)
        votes[ballots[:, -1]] += 1
        votes = votes.reshape(rows, outputs)
        share = votes.max(axis=1) // 2 / models
        return {"label": votes.argmax(axis=1), "confidence": share, "votes": share}

    def answer(self, published: Models, rows: Rows) -> Answer:
        """What a queue of models, oldest first, says of each row."""
        return self.decide(self.scores(published, rows))

    @property
    def loss_name(self) -> str:
        """What `loss` measures."""
        return self.task.value

    def loss(self, answer: Answer, rows: Rows) -> float:
        """How far the answers for labelled rows are off."""
        match self.task:
            case Task.CLASSIFY:
                return float(np.mean(answer["label"] != rows.y))
            case Task.REGRESS:
                return float(np.sqrt(np.mean(np.square(answer["value"] - rows.y))))
            case Task.CLUSTER:
                return float(np.sum(np.square(answer["distance"])))

    def signs(self, y: Array) -> Array:
        """+1 for the output of each row's class and −1 for the others: (rows, outputs)."""
        classes = self.shape.outputs
        return _SIGNS.take(y[:, None] == np.arange(classes - self.outputs, classes))
