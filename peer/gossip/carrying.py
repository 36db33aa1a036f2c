"""Carries models over to other classes and columns, so that they go on answering as they did.

A new column has no weight and no scale until it has been learnt. A new class starts as the mean of
the others, so it wins no row until then. No learner has to say how its arrays are laid out: what an
axis stands for shows in how it grows with the shape.
"""

from dataclasses import replace

import numpy as np

from peer.config import Config
from peer.config.change import NEW, Change
from peer.gossip import make_nodes
from peer.models import GradientLearner, Models, Predictor
from peer.rows import Array, Holdings, Rows, Shape, Task

_WEIGHTS = "model.weights"  # A gradient learner's parameters, as one vector.
_TALLIES = "model.tallies"  # Of the loss so far, which is counted afresh.
_SIZES = ("dense", "sparse", "outputs")


def carry(snapshot: Models, change: Change) -> Models:
    """A snapshot of nodes under the old config as one under the new."""
    config = change.new
    small = replace(config.shape, dense=2, sparse=2, outputs=3)
    plain, blank = _blank(config, small), _blank(config, config.shape)
    grown = {
        size: _blank(config, replace(small, **{size: getattr(small, size) + 1})) for size in _SIZES
    }
    carried = {}
    old, new = change.old.make_learner(), config.make_learner()
    for name, array in _unpacked(snapshot, old).items():
        if name == _TALLIES:
            carried[name] = blank[name].repeat(len(array), axis=0)
            continue
        for axis, length in enumerate(plain[name].shape):
            sizes = {size for size in _SIZES if grown[size][name].shape[axis] > length}
            if sizes == {"outputs"} and config.schema.task is Task.CLASSIFY:
                array = _classes(array, axis, change.classes)
            elif sizes & {"dense", "sparse"}:
                places = _inputs(change, sizes, array.shape[axis], blank[name].shape[axis])
                array = _take(array, axis, places, np.nan if name == "model.mean" else 0)
        carried[name] = array
    if isinstance(old, GradientLearner) and isinstance(new, GradientLearner):
        for name, gain in old.gains.items():
            carried[f"{_WEIGHTS}/{name}"] = carried[f"{_WEIGHTS}/{name}"] * (gain / new.gains[name])
    parts = [carried.pop(name) for name in blank if name.startswith(f"{_WEIGHTS}/")]
    if parts:
        carried[_WEIGHTS] = np.hstack([part.reshape(len(part), -1) for part in parts])
    return carried


def _blank(config: Config, shape: Shape) -> Models:
    learner = config.make_learner(shape)
    nothing = Holdings.evenly(Rows.of(np.zeros((0, shape.dense)), np.zeros(0)), 1)
    return _unpacked(make_nodes(learner, nothing, np.random.default_rng(0)).snapshot(), learner)


def _unpacked(snapshot: Models, learner: Predictor) -> Models:
    if not isinstance(learner, GradientLearner):
        return snapshot
    named = {f"{_WEIGHTS}/{n}": array for n, array in learner.named(snapshot[_WEIGHTS]).items()}
    return {name: array for name, array in snapshot.items() if name != _WEIGHTS} | named


def _inputs(change: Change, sizes: set[str], old_length: int, new_length: int) -> Array:
    """The old places along an axis of dense columns, then others such as a bias, then slots."""
    dense, sparse = (getattr(change, size)[: None if size in sizes else 0] for size in _SIZES[:2])
    start = change.old.shape.dense * ("dense" in sizes)
    end = old_length - change.old.shape.sparse * ("sparse" in sizes)
    others = np.arange(start, start + new_length - len(dense) - len(sparse))
    others[others >= end] = NEW
    return np.concatenate([dense, others, np.where(sparse == NEW, NEW, end + sparse)])


def _classes(array: Array, axis: int, places: Array) -> Array:
    """Two classes have one score, which is the difference of theirs."""
    if array.shape[axis] == 1:
        array = np.concatenate([-array / 2, array / 2], axis)
    array = _take(array, axis, places, array.mean(axis, keepdims=True))
    return np.diff(array, axis=axis) if len(places) == 2 else array


def _take(array: Array, axis: int, places: Array, fill: Array | float) -> Array:
    shape = [1 if i == axis else length for i, length in enumerate(array.shape)]
    return np.concatenate([array, np.full(shape, fill, array.dtype)], axis).take(places, axis)
