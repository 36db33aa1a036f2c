"""The published SVM updates, to the letter: raw values, no bias and no averaging over time.

Abeykoon et al. (2019) step w ← w − α(w − Cyx) where the hinge loss is positive, and w ← w − αw
elsewhere. Pegasos is that same step with α = 1/t and C = 1/λ.
"""

from typing import Self

import numpy as np

from peer.errors import InputError
from peer.rows import Array, Rows
from peer.stream.jit import inline, kernel
from peer.stream.method import Method, Outcome, Start, arrays_of
from peer.stream.sample import Sample
from peer.stream.snapshot import Snapshot
from peer.stream.windows import Windows

# So many rows tell an error to within two points, and this much more error is worth a warning.
SAMPLE_ROWS, GRAVE_HARM = 1024, 0.05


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
) -> int:
    """Train each output against the rest. Returns how many fresh rows were wrong beforehand."""
    dense, bounds, indices, values, y = rows
    starts, fresh, stops = windows
    wrong, factor = 0, 1.0  # w is factor · weights, so that shrinking it skips sparse columns.
    for w in range(len(starts)):
        for done in range(passes):
            for i in range(starts[w], stops[w]):
                entries = slice(bounds[i], bounds[i + 1])
                steps[0] += 1
                rate = alpha or 1 / steps[0]
                # A rate of 1 comes only at Pegasos's first step, when the weights are still 0.
                before, factor = factor, factor * (1 - rate) or 1.0
                answer, top = 0, -np.inf
                for o in range(len(weights)):
                    label = o if len(weights) > 1 else 1
                    sign = 1.0 if y[i] == label else -1.0
                    score = before * _score(weights[o], dense[i], indices[entries], values[entries])
                    if score > top and (len(weights) > 1 or score >= 0):
                        answer, top = label, score
                    if sign * score < 1:
                        step = rate * cost * sign / factor
                        _add(weights[o], step, dense[i], indices[entries], values[entries])
                wrong += done == 0 and i >= fresh[w] and answer != y[i]
                if factor < 1e-30:
                    _multiply(weights, factor)
                    factor = 1.0
    _multiply(weights, factor)
    return wrong


class ExactSvm(Method):
    """An `alpha` of 0 stands for 1/t. The all-reduce averages w.

    The update favours the latest rows. A uniform sample shows whether that has spoilt the model.
    """

    def __init__(self, start: Start, alpha: float, cost: float, seed: int) -> None:
        shape = start.shape
        self._team, self._settings = start.team, (start.passes, float(alpha), float(cost))
        outputs = shape.outputs if shape.outputs > 2 else 1
        self._shared = np.zeros(1 + outputs * (shape.dense + shape.sparse))
        self._steps, self._weights = self._shared[:1], self._shared[1:].reshape(outputs, -1)
        self._wrong = 0
        self._sample = Sample(SAMPLE_ROWS, np.random.default_rng([seed, self._team.rank]))
        self.learn(Windows.none(start.head))  # This only loads the kernel.

    def admit(self, rows: Rows) -> Rows:
        self._sample.add(rows)
        return rows

    def learn(self, windows: Windows) -> None:
        rows, bounds = arrays_of(windows.rows), (windows.starts, windows.fresh, windows.stops)
        self._wrong += _learn(self._weights, self._steps, rows, bounds, *self._settings)

    def agree(self, active: bool) -> None:
        self._team.average(self._shared, active)

    def finish(self, rows: int) -> Outcome:
        if not (np.abs(self._weights) < np.finfo(np.float32).max).all():
            raise InputError("the weights are too large for a model: lower the cost")
        error = self._team.total(np.array([float(self._wrong)]))[0] / rows
        published = {"weights": self._weights[None].astype(np.float32)}
        overall = self._error(self._sample.pooled(self._team, SAMPLE_ROWS)[0])
        warning = (
            f"The model gets {overall:.0%} of the stream's rows wrong, though only {error:.0%} as "
            "they came: the published update forgets earlier rows. If the rows are sorted, "
            "shuffle them, or learn with the default svm."
        )
        return Outcome(published, error, warning if overall > error + GRAVE_HARM else None)

    def snapshot(self) -> Snapshot:
        return {"shared": self._shared, "wrong": self._wrong, "sample": self._sample.snapshot()}

    def restore(self, state: Snapshot) -> None:
        self._shared[:], self._wrong = state["shared"], state["wrong"]
        self._sample.restore(state["sample"])

    def absorb(self, other: Self, share: float) -> None:
        self._shared += share * (other._shared - self._shared)
        self._wrong += other._wrong
        self._sample.absorb(other._sample)

    def _error(self, rows: Rows) -> float:
        """By one pass with steps too short to change a weight."""
        start, stop = np.array([0]), np.array([len(rows)])
        bounds = start, start, stop
        return _learn(self._weights, np.zeros(1), arrays_of(rows), bounds, 1, 1e-30, 0.0) / len(
            rows
        )
