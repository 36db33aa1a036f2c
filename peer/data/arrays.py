"""Arrays, data frames and SciPy matrices of numbers, as a Python program hands them over."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from peer.config.cluster import MAX_HASH_WIDTH
from peer.errors import InputError
from peer.rows import MAX_MAGNITUDE, Array, Rows, Sparse, Task
from peer.schema.columns import TOO_LARGE, Column, Kind
from peer.schema.labels import listing
from peer.schema.schema import Schema
from peer.schema.table import Table

# A large array is converted in slices of so many numbers, which stay in the processor's cache.
SLICE_NUMBERS = 1 << 17

Chunk = tuple[Any, Array | None]


def as_arrays(chunk: Any) -> Chunk:
    """(X, y) or X, checked for its shape."""
    x, y = chunk if isinstance(chunk, tuple) and len(chunk) == 2 else (chunk, None)
    try:
        x = x.tocsr() if hasattr(x, "tocsr") else x if hasattr(x, "shape") else np.array(x, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be rows of numbers, all of one length: {error}") from None
    if len(x.shape) != 2:
        raise InputError(f"X must have rows and columns, not the shape {x.shape}")
    if y is not None and (y := np.asarray(y)).shape != x.shape[:1]:
        raise InputError(f"y must have a value for each of {x.shape[0]:,} rows, not {y.shape}")
    return x, y


def columns_of(x: Any) -> list[str] | int:
    """The names of an array's or a frame's columns, or the width of a sparse matrix."""
    if hasattr(x, "tocsr"):
        return x.shape[1]
    return list(map(str, getattr(x, "columns", range(1, x.shape[1] + 1))))


def schema_of(columns: list[str] | int, task: Task, classes: Iterable[Any]) -> Schema:
    """For what `columns_of` gave, and labels that may repeat."""
    labels = tuple(distinct(np.array(list(classes))))
    if len(labels) > 10 and any(isinstance(label, float) and label % 1 > 0 for label in labels):
        raise InputError(
            'y holds fractions, not classes: to predict them, use learner="regression"'
        )
    if isinstance(columns, int):
        width = min(max(columns, 2), MAX_HASH_WIDTH)
        return Schema((Column("features", Kind.SPARSE),), task, labels, width)
    return Schema(tuple(map(Column, columns)), task, labels)


def distinct(labels: Array | None) -> list[Any]:
    """The labels, sorted and once each."""
    if labels is None:
        raise InputError("this learner needs labels: give y, or chunks of (X, y)")
    try:
        return np.unique(labels).tolist()
    except TypeError:
        raise InputError("the labels must be all numbers or all text, with no gaps") from None


def encode(chunks: Iterable[Chunk], schema: Schema) -> Iterator[Rows]:
    """The chunks as rows, in slices."""
    done = 0
    for x, y in chunks:
        if hasattr(x, "tocsr") == bool(schema.dense):
            raise InputError("the chunks must be all dense or all sparse")
        if schema.dense:
            x = _in_order(x, schema)
        step = SLICE_NUMBERS // (len(schema.dense) or 16) + 1
        for start in range(0, x.shape[0], step):
            rows = _features(x[start : start + step], schema, done)
            if schema.task is not Task.CLUSTER:
                rows.y[:] = _targets(None if y is None else y[start : start + step], schema, done)
            done += len(rows)
            yield rows


def _in_order(x: Any, schema: Schema) -> Array:
    names = [column.name for column in schema.dense]
    if x.shape[1] != len(names):
        raise InputError(f"a chunk has {x.shape[1]} columns, but the first had {len(names)}")
    if list(map(str, getattr(x, "columns", names))) != names:
        raise InputError(f"every chunk must have the first one's columns: {listing(names)}")
    return np.asarray(x)


def _features(x: Any, schema: Schema, done: int) -> Rows:
    if not schema.dense:
        if not (np.abs(x.data) <= MAX_MAGNITUDE).all():
            raise InputError(f"a value after row {done:,} {TOO_LARGE}")
        entries = Sparse(x.indptr.astype(np.int64), x.indices.astype(np.int64) + 1, x.data)
        return schema.encode_table(Table(x.shape[0], [entries], str))
    try:
        dense = np.ascontiguousarray(x, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must hold numbers alone: {error}") from None
    if np.fmax.reduce(dense, None) > MAX_MAGNITUDE or np.fmin.reduce(dense, None) < -MAX_MAGNITUDE:
        row, column = np.argwhere(np.abs(dense) > MAX_MAGNITUDE)[0]
        raise InputError(f"row {done + row + 1:,}, column {column + 1} {TOO_LARGE}")
    return Rows.of(dense)


def _targets(y: Array | None, schema: Schema, done: int) -> Array:
    if y is None:
        raise InputError("this learner needs labels: give y, or chunks of (X, y)")
    try:
        if schema.task is Task.REGRESS:
            targets: Array = y.astype(np.float64)
            good, fault = np.abs(targets) <= MAX_MAGNITUDE, "is no number to learn from"
        else:
            classes = np.array(schema.classes)
            targets = np.searchsorted(classes[:-1], y)
            good, fault = classes[targets] == y, f"is none of the classes {listing(schema.classes)}"
    except (TypeError, ValueError) as error:
        raise InputError(f"the labels after row {done:,} are of the wrong type: {error}") from None
    if not good.all():
        row = int(good.argmin())
        raise InputError(
            f"row {done + row + 1:,}: the label {listing(y[row:].tolist()[:1])} {fault}"
        )
    return targets
