"""The default linear learner, row by row: averaged AdaGrad on columns standardised as they come."""

import math
from typing import NamedTuple

from peer.rows import Array
from peer.stream.jit import borrow, inline, kernel

HINGE, LOGISTIC, SQUARED = range(3)

# The first step's length. Standardised columns share one AdaGrad sum. Sparse columns have one
# each, as some are in every row and some in one row of a million.
DENSE_STEP = 1.5
SPARSE_STEP = 0.7
SPARSE_DAMPING = 0.02  # Keeps the first step of a sparse weight in proportion to its value.

# One value moves a column's statistics, and one row the weights, as if it were at most this many
# deviations away.
MOST_DEVIATIONS = 20.0

# The average covers about this share of the stream, but no more rows than AVERAGED_ROWS.
AVERAGED_SHARE = 0.2
AVERAGED_ROWS = 25_000

# AdaGrad's sums fade over this many rows, so that an endless stream never stops learning.
HORIZON_ROWS = 1_000_000

# Rows of State.columns. The first three are sums of powers of a value's distance from the origin.
COUNT, SUM, SQUARES, RECORD = range(4)
# Rows of State.scaling.
ORIGIN, MEAN, INVERSE, LIMIT = range(4)
# Entries of State.clock.
STEPS, AVERAGED, REFRESHED, LEAD = range(4)


class State(NamedTuple):
    """One worker's model. Columns are the dense ones and then the target."""

    loss: int
    cutoff: float
    columns: Array  # (4, columns)
    weights: Array  # (outputs, dense + 1 + sparse)
    lag: Array  # The average is weights − lag / clock[AVERAGED], so a step touches few entries.
    squares: Array  # AdaGrad's sums. The first of each output's serves all its dense weights.
    clock: Array
    scaling: Array  # (4, columns), derived from `columns`
    z: Array  # The standardised row, and a 1.
    scores: Array  # (3, outputs): of the weights, of their average, and the loss's slopes.


@inline
def _borrowed(s: State) -> State:
    model = borrow(s.columns), borrow(s.weights), borrow(s.lag), borrow(s.squares), borrow(s.clock)
    return State(s.loss, s.cutoff, *model, borrow(s.scaling), borrow(s.z), borrow(s.scores))


@inline
def _observe_value(columns: Array, scaling: Array, j: int, value: float) -> None:
    known = value == value
    distance = value - scaling[ORIGIN, j] if known else 0.0
    limit = min(columns[RECORD, j], scaling[LIMIT, j])
    columns[RECORD, j] = max(columns[RECORD, j], abs(distance))
    distance = min(max(distance, -limit), limit)
    columns[COUNT, j] += known
    columns[SUM, j] += distance
    columns[SQUARES, j] += distance * distance


@inline
def _observe(columns: Array, scaling: Array, x: Array, y: float) -> None:
    """Add a row to the statistics. A value counts as no farther out than an earlier one."""
    for j in range(len(x)):
        _observe_value(columns, scaling, j, x[j])
    _observe_value(columns, scaling, len(x), y)


@kernel
def observe(columns: Array, scaling: Array, rows: tuple[Array, ...]) -> None:
    """Add rows to the statistics, for a learner that takes its steps elsewhere."""
    dense, _, _, _, y = rows
    for i in range(len(y)):
        _observe(columns, scaling, dense[i], y[i])


@kernel
def rescale(columns: Array, scaling: Array) -> None:
    """Bring the scaling up to date with the statistics."""
    for j in range(columns.shape[1]):
        count = max(columns[COUNT, j], 1e-9)
        shift = columns[SUM, j] / count
        deviation = math.sqrt(max(columns[SQUARES, j] / count - shift * shift, 0.0))
        scaling[MEAN, j] = scaling[ORIGIN, j] + shift
        scaling[INVERSE, j] = 1 / deviation if deviation > 0 else 0.0
        scaling[LIMIT, j] = abs(shift) + MOST_DEVIATIONS * deviation if deviation > 0 else math.inf


@inline
def _tick(s: State) -> None:
    """Count a step. Now and then, as it costs the model's whole width, rescale and forget."""
    s.clock[STEPS] += 1
    steps, waited = s.clock[STEPS], s.clock[STEPS] - s.clock[REFRESHED]
    if waited < min(steps / 16, 1024):
        return
    s.clock[REFRESHED] = steps
    rescale(s.columns, s.scaling)
    kept = math.exp(-waited / min(AVERAGED_SHARE * steps, AVERAGED_ROWS))
    s.clock[AVERAGED] *= kept
    for o in range(s.lag.shape[0]):
        for j in range(s.lag.shape[1]):
            s.lag[o, j] *= kept
            s.squares[o, j] *= 1 - waited / HORIZON_ROWS


@inline
def _score(s: State, x: Array, indices: Array, values: Array) -> None:
    """Fill in `z` and the first two rows of `scores`."""
    for j in range(len(x)):
        z = (x[j] - s.scaling[MEAN, j]) * s.scaling[INVERSE, j]
        s.z[j] = min(max(z, -s.cutoff), s.cutoff) if z == z else 0.0
    for o in range(len(s.weights)):
        score = lag = 0.0
        for j in range(len(s.z)):
            score += s.weights[o, j] * s.z[j]
            lag += s.lag[o, j] * s.z[j]
        for e in range(len(indices)):
            score += s.weights[o, len(s.z) + indices[e]] * values[e]
            lag += s.lag[o, len(s.z) + indices[e]] * values[e]
        s.scores[0, o] = score
        s.scores[1, o] = score - lag / max(s.clock[AVERAGED], 1e-9)


@inline
def _best(scores: Array) -> int:
    best = 0
    for o in range(len(scores)):
        if scores[o] > scores[best]:
            best = o
    return best


@inline
def _in_units(s: State, score: float) -> float:
    """A value in the target's own units, or a class's score as it is."""
    if s.loss != SQUARED:
        return score
    inverse = s.scaling[INVERSE, -1]
    return s.scaling[MEAN, -1] + (score / inverse if inverse else 0.0)


@inline
def _miss(s: State, scores: Array, y: float) -> float:
    """1 for a wrong class and 0 for the right one, or the squared error."""
    if s.loss == SQUARED:
        return (_in_units(s, scores[0]) - y) ** 2
    answer = int(scores[0] >= 0) if len(scores) == 1 else _best(scores)
    return 0.0 if answer == y else 1.0


@inline
def _slopes(s: State, scores: Array, y: float, slopes: Array) -> None:
    """The loss's derivative by each score, as `peer.models.losses` defines it."""
    if s.loss == SQUARED:
        slopes[0] = scores[0] - (y - s.scaling[MEAN, -1]) * s.scaling[INVERSE, -1]
    elif s.loss == HINGE and len(scores) == 1:
        sign = 2 * y - 1
        slopes[0] = -sign * min(max(1 - sign * scores[0], 0.0), 1.0)
    elif s.loss == HINGE:
        total = 0.0
        for o in range(len(scores)):
            slopes[o] = max(1 + scores[o] - scores[int(y)], 0.0) * (o != y)
            total += slopes[o]
        for o in range(len(scores)):
            slopes[o] = (slopes[o] - (o == y) * total) / max(total, 1.0)
    elif len(scores) == 1:
        slopes[0] = 1 / (1 + math.exp(-scores[0])) - y
    else:
        top, total = scores[_best(scores)], 0.0
        for o in range(len(scores)):
            slopes[o] = math.exp(scores[o] - top)
            total += slopes[o]
        for o in range(len(scores)):
            slopes[o] = slopes[o] / total - (o == y)


@inline
def _descend(s: State, o: int, slope: float, indices: Array, values: Array) -> None:
    """Move one output's weights, and its average's lag with them."""
    averaged, norm = s.clock[AVERAGED], 0.0
    for j in range(len(s.z)):
        norm += s.z[j] * s.z[j]
    if (
        s.loss == SQUARED
    ):  # Nothing else bounds this gradient. The wilder a row, the less it counts.
        slope /= max(slope * slope * norm / (MOST_DEVIATIONS * MOST_DEVIATIONS * len(s.z)), 1.0)
    s.squares[o, 0] += slope * slope * norm
    rate = DENSE_STEP / math.sqrt(s.squares[o, 0] + 1)
    step = -slope * (min(rate, 1 / norm) if s.loss == SQUARED else rate)  # Never past the target.
    for j in range(len(s.z)):
        s.weights[o, j] += step * s.z[j]
        s.lag[o, j] += step * averaged * s.z[j]
    for e in range(len(indices)):
        j, gradient = len(s.z) + indices[e], slope * values[e]
        s.squares[o, j] += gradient * gradient
        step = -SPARSE_STEP * gradient / math.sqrt(s.squares[o, j] + SPARSE_DAMPING)
        s.weights[o, j] += step
        s.lag[o, j] += step * averaged


@inline
def _test(s: State, y: float, tested: Array) -> None:
    """Note the scores of the weights or of their average, whichever has done better of late.

    The average wins on a steady stream, and the weights themselves on one that drifts.
    """
    leader = 0 if s.clock[LEAD] > 0 else 1
    for o in range(len(s.weights)):
        tested[o] = _in_units(s, s.scores[leader, o])
    tested[-1] = y
    latest, averaged = _miss(s, s.scores[0], y), _miss(s, s.scores[1], y)
    s.clock[LEAD] = 0.999 * s.clock[LEAD] + averaged - latest + 1e-100  # Denormals are slow.


@kernel
def learn(
    s: State,
    rows: tuple[Array, ...],
    windows: tuple[Array, ...],
    passes: int,
    by_class: Array,
    tested: Array,
) -> None:
    """Train on the windows. Each fresh row's scores before its step go into `tested`."""
    s, tested = _borrowed(s), borrow(tested)
    dense, bounds, indices, values, y = rows
    dense, indices, values = borrow(dense), borrow(indices), borrow(values)
    starts, fresh, stops = windows
    for w in range(len(starts)):
        for done in range(passes):
            for i in range(starts[w], stops[w]):
                entries = slice(bounds[i], bounds[i + 1])
                _score(s, dense[i], indices[entries], values[entries])
                if done == 0 and i >= fresh[w]:
                    _test(s, y[i], tested[i - fresh[0]])
                    _observe(s.columns, s.scaling, dense[i], y[i])
                _slopes(s, s.scores[0], y[i], s.scores[2])
                factor = by_class[int(y[i])] if len(by_class) else 1.0
                for o in range(len(s.weights)):
                    if s.scores[2, o] != 0:
                        _descend(s, o, factor * s.scores[2, o], indices[entries], values[entries])
                s.clock[AVERAGED] += 1
                _tick(s)
