"""Local differential privacy: each row is perturbed once, and only that copy is learnt from.

A row reports its label and a few of its features, chosen at random, and the budget is shared among
them (Wang et al., "Collecting and Analyzing Multidimensional Data with Local Differential Privacy",
ICDE 2019). docs/promises.md gives the guarantee.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from peer.config import Config
from peer.data.dataset import Dataset
from peer.errors import InputError
from peer.rows import Array, Rows, Sparse, Task, bounds_of
from peer.schema.columns import Column, Kind
from peer.schema.labels import listing
from peer.schema.schema import Schema

MIN_EPSILON, MAX_EPSILON = 0.01, 1000.0

_EPSILON_PER_NUMBER = 2.5  # The share at which the error of Wang et al.'s estimate is least.
_ONE_BIT_BELOW = 1.29  # Where its worst variance crosses that of the piecewise mechanism.
_MOST_PER_VALUE = 20.0  # More changes nothing visible, and rounding would make it unbounded.
_GRID = 1024  # Reports are rounded to this, so that a float's last bits say nothing of the input.


@dataclass(frozen=True)
class Budget:
    """A row spends `label` on its label, and `each` on `reported` of its first `candidates`.

    Features count here in the order of their blocks: dense ones, then hashed ones.
    """

    label: float
    candidates: int
    reported: int
    each: float


def check_privacy(config: Config, epsilon: float) -> None:
    """Refuse a budget or a schema for which no guarantee can be given."""
    if not MIN_EPSILON <= epsilon <= MAX_EPSILON:
        raise InputError(f"--epsilon must be from {MIN_EPSILON:g} to {MAX_EPSILON:g}")
    schema = config.schema
    if any(column.kind is Kind.SPARSE for column in schema.features):
        raise InputError("--epsilon cannot cover a sparse column, such as wide svmlight gives")
    if missing := [column.name for column in _bounded(schema) if column.bounds is None]:
        raise InputError(
            f"--epsilon needs a public range for {listing(missing)}. In cluster.toml, write "
            'each as in: age = { kind = "number", bounds = [0, 100] }'
        )


def privatise(rows: Rows, config: Config, epsilon: float, rng: np.random.Generator) -> Rows:
    """An ε-locally private copy of each row, its label included. Each call spends ε again."""
    check_privacy(config, epsilon)
    schema, count = config.schema, len(rows)
    budget = share_budget(schema, epsilon)
    chosen = rng.random((count, budget.candidates)).argsort(axis=1) < budget.reported
    dense = np.full(rows.dense.shape, np.nan)
    for place, column in enumerate(schema.dense):
        which = chosen[:, place]
        dense[which, place] = _report_number(rows.dense[which, place], column, budget.each, rng)
    draws = chosen[:, len(schema.dense) :].sum(axis=1)
    sparse = _report_entries(rows.sparse, draws, schema.hash_width, budget.each, rng)
    if schema.task is Task.CLASSIFY:
        y = randomised_response(rows.y.astype(np.int64), len(schema.classes), budget.label, rng)
    elif schema.task is Task.REGRESS:
        y = _report_number(rows.y, schema.label, budget.label, rng)
    else:
        y = np.full(count, np.nan)
    return Rows(dense, sparse, y.astype(np.float64))


def share_budget(schema: Schema, epsilon: float) -> Budget:
    """How ε is spent. This depends on the schema alone, never on a row."""
    # Beyond this, 19 in 20 labels are kept and the features make better use of the rest.
    enough = math.log(19 * (len(schema.classes) - 1)) if schema.classes else _MOST_PER_VALUE
    label = 0.0 if schema.task is Task.CLUSTER else min(epsilon / 2, enough)
    rest, candidates, share = epsilon - label, len(schema.features), _EPSILON_PER_NUMBER
    if schema.hash_width:
        # With less than this, most reports of a slot are noise, and numbers are worth more.
        needed = math.log(schema.hash_width / 4)
        if rest >= needed or not schema.dense:
            share = max(needed, share)
        else:
            candidates = len(schema.dense)
    reported = min(max(int(rest / share), 1), candidates)
    return Budget(label, candidates, reported, min(rest / reported, _MOST_PER_VALUE))


def randomised_response(
    values: Array, size: int, epsilon: float, rng: np.random.Generator
) -> Array:
    """Each value out of `size`, kept e^ε times as often as it becomes any one other (Warner)."""
    keep = rng.random(len(values)) < 1 / (1 + (size - 1) * math.exp(-epsilon))
    return np.where(keep, values, (values + rng.integers(1, size, len(values))) % size)


def piecewise(values: Array, epsilon: float, rng: np.random.Generator) -> Array:
    """Wang et al.'s piecewise mechanism: unbiased reports of values in [-1, 1]."""
    root = math.exp(epsilon / 2)
    reach = (root + 1) / (root - 1)
    left = (reach + 1) / 2 * values - (reach - 1) / 2
    near = left + rng.random(len(values)) * (reach - 1)
    far = rng.random(len(values)) * (reach + 1) - reach
    far = np.where(far < left, far, far + reach - 1)
    return np.where(rng.random(len(values)) < root / (root + 1), near, far)


def one_bit(values: Array, epsilon: float, rng: np.random.Generator) -> Array:
    """Duchi et al.'s mechanism: unbiased reports of values in [-1, 1], each one of two numbers."""
    lean = math.tanh(epsilon / 2)
    return np.where(rng.random(len(values)) < (1 + lean * values) / 2, 1, -1) / lean


def _report_number(
    values: Array, column: Column, epsilon: float, rng: np.random.Generator
) -> Array:
    low, high = (0, 1) if column.kind is Kind.BOOLEAN else column.bounds or (0, 0)
    middle, half = (low + high) / 2, (high - low) / 2
    # A gap is reported as the middle, since that a value is missing is private too.
    unit = np.nan_to_num(np.clip((values - middle) / (half or 1), -1, 1))
    mechanism = one_bit if epsilon < _ONE_BIT_BELOW or column.kind is Kind.BOOLEAN else piecewise
    return middle + half * np.round(mechanism(unit, epsilon, rng) * _GRID) / _GRID


def _report_entries(
    sparse: Sparse, draws: Array, width: int, epsilon: float, rng: np.random.Generator
) -> Sparse:
    """For each draw, one of the row's slots by randomised response over the whole width."""
    if not draws.any():
        return Sparse.empty(len(draws))
    rows = np.repeat(np.arange(len(draws)), draws)
    lengths = sparse.lengths[rows]
    slots = rng.integers(width, size=len(rows))
    filled = lengths > 0
    slots[filled] = sparse.indices[sparse.bounds[rows[filled]] + rng.integers(lengths[filled])]
    reports = randomised_response(slots, width, epsilon, rng).astype(np.int32)
    return Sparse(bounds_of(draws), reports, np.ones(len(rows), np.float32))


def _bounded(schema: Schema) -> list[Column]:
    numbers = [column for column in schema.dense if column.kind is not Kind.BOOLEAN]
    return numbers + [schema.label] * (schema.task is Task.REGRESS)


def with_bounds(dataset: Dataset) -> Dataset:
    """The dataset with each column's bounds taken from its training rows.

    Such bounds are not private. They suit an experiment in which one person deals out one file.
    """
    schema, train = dataset.config.schema, dataset.train
    values = {column: train.dense[:, place] for place, column in enumerate(schema.dense)}
    values[schema.label] = train.y
    bounded = {
        column: replace(column, bounds=_range(values[column])) for column in _bounded(schema)
    }
    columns = [bounded.pop(column, column) for column in schema.columns]
    schema = replace(schema, columns=(*columns, *bounded.values()))
    return replace(dataset, config=replace(dataset.config, schema=schema))


def _range(values: Array) -> tuple[float, float]:
    """Noise grows with the range, so the outermost values are left to be clipped."""
    values = values[~np.isnan(values)]
    if not len(values):
        return 0.0, 0.0
    low, high = np.quantile(values, [0.08, 0.92])
    return (float(low), float(high)) if low < high else (float(values.min()), float(values.max()))
