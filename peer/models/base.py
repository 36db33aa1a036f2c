"""The protocol that every learner implements, and what all of them share."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from peer.models.batch import Batch
from peer.models.masks import Masks
from peer.rows import Array, Rows, Shape, Task

MAX_AGE = 1e6
"""Ages of the default learners stop here, which a float32 can still count to."""

Models = dict[str, Array]
"""A stack of models: the first axis of every array picks the model."""

Answer = dict[str, Array]
"""Predictions: the first axis of every array picks the row."""


_NEW_AXES = [(..., *[None] * (axes - 1)) for axes in range(8)]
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


def flat(array: Array) -> Array:
    """One line a model."""
    return array.reshape(len(array), -1 if len(array) else 0)


def lengths(array: Array) -> Array:
    """The Euclidean length of each model's part of an array."""
    lines = flat(array)
    return np.sqrt(np.vecdot(lines, lines))


def per_model(values: Array, like: Array) -> Array:
    """One value a model, in the type and with the axes to multiply `like` by."""
    return values.astype(like.dtype, copy=False)[_NEW_AXES[like.ndim]]


def move(array: Array, target: Array, share: Array) -> None:
    """Move each model's part of an array, in place, its share of the way to the target."""
    step = target - array
    step *= per_model(share, step)
    array += step


def share_of(age: Array, other_age: Array) -> Array:
    """The weight of a model in an average with another: its share of their ages.

    Between models of about one age, the one that is a few updates ahead gets a bonus. That speeds
    a network up by a fifth; a larger bonus would leave too little averaging.
    """
    even = (age + 1) / (age + other_age + 2)
    return even + even * (1 - even) * np.minimum(np.maximum((age - other_age) / 5, -1), 1)


class Learner(ABC):
    """How models start, learn, merge and predict, for many nodes at once.

    A subclass needs `blank`, `update` and `scores`. Every method is handed a stack of models.
    """

    task: ClassVar[Task] = Task.CLASSIFY
    merges_by_default: ClassVar[bool] = True
    """Whether a received model is merged into the current one, or replaces it."""
    needs_census: ClassVar[bool] = False
    """Whether models wait for `start`, or begin as `blank`."""
    local: ClassVar[tuple[str, ...]] = ()
    """Fields that stay with the node: they are neither sent nor merged."""

    def __init__(self, shape: Shape, merge: str | None = None) -> None:
        self.shape = shape
        self.merges = self.merges_by_default if merge is None else merge == "average"

    # Learning

    @abstractmethod
    def blank(self, count: int) -> Models:
        """Models that know nothing. One field is "age", a float that counts updates."""

    def columns(self, rows: Rows) -> Array:
        """The numbers whose mean and spread the census is to find."""
        return rows.dense

    def start(self, mean: Array, spread: Array) -> Models:
        """First models, from the mean and standard deviation of the columns in a census each.

        A column in which the census met too few values has the mean NaN.
        """
        return self.blank(len(mean))

    @abstractmethod
    def update(self, models: Models, batch: Batch, masks: Masks) -> None:
        """Improve each model, in place, with the rows of its node."""

    def absorb(self, own: Models, received: Models) -> None:
        """Take received models into `own`, in place: by merging, or else by replacing."""
        if self.merges:
            self.merge(own, received)
        else:
            assign(own, slice(None), received)

    def merge(self, own: Models, received: Models) -> None:
        """Average every field of `received` into `own`, in place."""
        share = share_of(received["age"], own["age"])
        for name, array in received.items():
            move(own[name], array, share)

    # Travelling

    def outgoing(self, models: Models, senders: Array, receivers: Array, masks: Masks) -> Models:
        """What is sent. `models` is a copy, and may be changed."""
        return {name: array for name, array in models.items() if name not in self.local}

    def incoming(self, sent: Models) -> Models:
        """Undo any packing by `outgoing`."""
        return sent

    def sound(self, received: Models) -> Array:
        """Which models could have been learnt at all. The others are dropped."""
        sound = received["age"] >= 0
        for array in received.values():
            sound &= np.isfinite(flat(array)).all(axis=1)
        return sound

    def near(self, own: Models, received: Models) -> Array:
        """Which models are as close to the node's own as honest ones are."""
        return np.ones(len(own["age"]), bool)

    # Predicting

    def publish(self, models: Models) -> Models:
        """The part that prediction needs, which is queued, served and saved."""
        return {name: array for name, array in models.items() if name != "age"}

    @cached_property
    def published_layout(self) -> dict[str, tuple[np.dtype[Any], tuple[int, ...]]]:
        """The type and shape of each field of one published model."""
        return {name: (a.dtype, a.shape[1:]) for name, a in self.publish(self.blank(1)).items()}

    def direction(self, models: Models) -> Array:
        """One vector a model, whose cosine with another's says how alike they are."""
        return flat(models["weights"])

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
            says_one = scores[:, :, 0] >= 0
            ones = says_one.sum(axis=1)
            label = (2 * ones + says_one[:, -1] > models).astype(np.intp)
            return {"label": label, "confidence": np.maximum(ones, models - ones) / models}
        ballots = scores.argmax(axis=2) + outputs * np.arange(rows)[:, None]
        votes = 2 * np.bincount(ballots.ravel(), minlength=rows * outputs)
        votes[ballots[:, -1]] += 1
        votes = votes.reshape(rows, outputs)
        return {"label": votes.argmax(axis=1), "confidence": votes.max(axis=1) // 2 / models}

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

    @property
    def outputs(self) -> int:
        """How many scores a linear model gives: two classes need only one."""
        return 1 if self.shape.outputs == 2 else self.shape.outputs

    def signs(self, y: Array) -> Array:
        """+1 for the output of each row's class and −1 for the others: (rows, outputs)."""
        return _SIGNS.take(y[:, None] == self._scored_classes)

    @cached_property
    def _scored_classes(self) -> Array:
        return np.arange(self.shape.outputs - self.outputs, self.shape.outputs, dtype=np.float64)

    def similarity(self, one: Models, other: Models) -> Array:
        """The cosine between each pair of models, and 0 where one has learnt nothing."""
        a, b = self.direction(one), self.direction(other)
        return np.vecdot(a, b) / np.maximum(lengths(a) * lengths(b), 1e-30)
