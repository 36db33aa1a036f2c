"""The published SVM updates, to the letter: raw values, no bias and no averaging over time.

Abeykoon et al. (2019) step w ← w − α(w − Cyx) where the hinge loss is positive, and w ← w − αw
elsewhere. Pegasos is that same step with α = 1/t and C = 1/λ.
"""

from typing import Self

import numpy as np

from peer.errors import InputError
from peer.models import Models, make_learner
from peer.rows import Array
from peer.stream.jit import inline, kernel
from peer.stream.method import Start, arrays_of
from peer.stream.online import Online
from peer.stream.snapshot import Snapshot
from peer.stream.windows import Windows


@inline
def _score(weights: Array, x: Array, indices: Array, values: Array) -> float:
    score = 0.0
    for j in range(len(x)):
        score += weights[j] * x[j] if x[j] == x[j] else 0.0
    for e in range(len(indices)):
        score += weights[len(x) + indices[e]] * values[e]
    return score


@inline
def _add(weights: Array, step: float, x: Array, indices: Array, values: Array) -> None:
    for j in range(len(x)):
        weights[j] += step * x[j] if x[j] == x[j] else 0.0
    for e in range(len(indices)):
        weights[len(x) + indices[e]] += step * values[e]


@inline
def _multiply(weights: Array, factor: float) -> None:
    for o in range(weights.shape[0]):
        for j in range(weights.shape[1]):
            weights[o, j] *= factor


@kernel
def _learn(
    weights: Array,
    steps: Array,
    rows: tuple[Array, ...],
    windows: tuple[Array, ...],
    passes: int,
    alpha: float,
    cost: float,
    tested: Array,
) -> None:
    """Train each output against the rest. Each fresh row's scores beforehand go into `tested`."""
    dense, bounds, indices, values, y = rows
    starts, fresh, stops = windows
    factor = 1.0  # w is factor · weights, so that shrinking it skips sparse columns.
    for w in range(len(starts)):
        for done in range(passes):
            for i in range(starts[w], stops[w]):
                entries = slice(bounds[i], bounds[i + 1])
                steps[0] += 1
                rate = alpha or 1 / steps[0]
                # A rate of 1 comes only at Pegasos's first step, when the weights are still 0.
                before, factor = factor, factor * (1 - rate) or 1.0
                for o in range(len(weights)):
                    label = o if len(weights) > 1 else 1
                    sign = 1.0 if y[i] == label else -1.0
                    score = before * _score(weights[o], dense[i], indices[entries], values[entries])
                    if done == 0 and i >= fresh[w]:
                        tested[i - fresh[0], o], tested[i - fresh[0], -1] = score, y[i]
                    if sign * score < 1:
                        step = rate * cost * sign / factor
                        _add(weights[o], step, dense[i], indices[entries], values[entries])
                if factor < 1e-30:
                    _multiply(weights, factor)
                    factor = 1.0
    _multiply(weights, factor)


class ExactSvm(Online):
    """An `alpha` of 0 stands for 1/t. The all-reduce averages w."""

    def __init__(self, start: Start, alpha: float, cost: float, seed: int) -> None:
        shape = start.shape
        super().__init__(start, make_learner("pegasos", shape), seed)
        self._settings, outputs = (start.passes, float(alpha), float(cost)), self._learner.outputs
        self._shared = np.zeros(1 + outputs * (shape.dense + shape.sparse))
        self._steps, self._weights = self._shared[:1], self._shared[1:].reshape(outputs, -1)
        self.learn(Windows.none(start.head))  # This only loads the kernel.

    def learn(self, windows: Windows) -> None:
        rows, bounds = arrays_of(windows.rows), (windows.starts, windows.fresh, windows.stops)
        tested = np.empty((windows.fresh_rows, len(self._weights) + 1))
        _learn(self._weights, self._steps, rows, bounds, *self._settings, tested)
        self._tally.add(tested)

    def agree(self, active: bool) -> None:
        self._team.average(self._shared, active)

    def snapshot(self) -> Snapshot:
        return super().snapshot() | {"shared": self._shared}

    def restore(self, state: Snapshot) -> None:
        super().restore(state)
        self._shared[:] = state["shared"]

    def absorb(self, other: Self, share: float) -> None:
        super().absorb(other, share)
        self._shared += share * (other._shared - self._shared)

    def _published(self) -> Models:
        if not (np.abs(self._weights) < np.finfo(np.float32).max).all():
            raise InputError("the weights are too large for a model: lower the cost")
        return {"weights": self._weights[None].astype(np.float32)}
