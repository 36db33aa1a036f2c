"""Learning from a stream inside a Python program."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from peer.data import Column, Config, Kind, Schema
from peer.data.columns import TOO_LARGE
from peer.data.config import MAX_HASH_WIDTH
from peer.data.labels import listing
from peer.data.table import Table
from peer.errors import InputError
from peer.learners import Task, learner_class
from peer.learners.rows import MAX_MAGNITUDE, Array, Rows, Sparse
from peer.stream.settings import Settings
from peer.stream.shares import own_share
from peer.stream.team import Team, team_of
from peer.stream.trainer import StreamModel, Trainer

if TYPE_CHECKING:
    from mpi4py import MPI

# A large array is converted in slices of so many numbers, which stay in the processor's cache.
SLICE_NUMBERS = 1 << 17
GROUP_ROWS = 2048

Chunk = tuple[Any, Array | None]


def learn_stream(
    X: Any,
    y: Any = None,
    *,
    k: int | None = None,
    classes: Iterable[Any] | None = None,
    comm: "MPI.Intracomm | None" = None,
    **options: Any,
) -> StreamModel:
    """Learn from the rows of X in order, or from an iterable of chunks (X, y) or X.

    X is an array, a data frame or a SciPy matrix of numbers, with NaN for a gap. `classes` lists
    the labels, and is needed only if the first chunk lacks some. With an mpi4py `comm`, each rank
    passes its own rows and all get the same model. `options` are the fields of `Settings`.

    >>> x = np.random.default_rng(0).normal(size=(5000, 2))
    >>> model = learn_stream(x, np.where(x[:, 0] > x[:, 1], "left", "right"), window=10)
    >>> model.predict([[2.0, 0.0]]).tolist(), model.report.windows
    (['left'], 500)
    """
    settings, team = Settings(**options), team_of(comm)
    whole = y is not None or hasattr(X, "shape") or _is_list_of_rows(X)
    chunks = map(_as_arrays, [(X, y)] if whole else X)
    first = team.together(lambda: next(chunks, None))
    config = _config(first, settings, k, classes, team)
    rows = _encode(chain([first] if first else [], chunks), config.schema)
    trainer = Trainer(config, own_share(rows if whole else _regrouped(rows), team), settings, team)
    for _ in trainer.run():
        pass
    return trainer.finish()


def _is_list_of_rows(X: Any) -> bool:
    return isinstance(X, list) and bool(X) and not isinstance(X[0], tuple) and np.ndim(X[0]) < 2


def _as_arrays(chunk: Any) -> Chunk:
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


def _config(
    first: Chunk | None, settings: Settings, k: int | None, classes: Any, team: Team
) -> Config:
    """From every worker's first chunk."""
    task = learner_class(settings.learner).task

    def survey() -> tuple[list[str] | int | None, list[Any]]:
        if first is None:
            return None, []
        x, y = first
        labels = _distinct(y) if task is Task.CLASSIFY and classes is None else []
        if hasattr(x, "tocsr"):
            return x.shape[1], labels
        return list(map(str, getattr(x, "columns", range(1, x.shape[1] + 1)))), labels

    surveys = team.gather(team.together(survey))
    columns = next((columns for columns, _ in surveys if columns is not None), None)
    if columns is None:
        raise InputError("the stream has no rows")
    if classes is None:
        classes = [label for _, labels in surveys for label in labels]
    labels = tuple(_distinct(np.array(list(classes))))
    if task is Task.CLASSIFY and len(labels) < 2:
        raise InputError(
            "a classifier needs two labels: if the first chunk lacks one, give classes"
        )
    if isinstance(columns, int):
        width = min(max(columns, 2), MAX_HASH_WIDTH)
        schema = Schema((Column("features", Kind.SPARSE),), task, labels, width)
    else:
        schema = Schema(tuple(map(Column, columns)), task, labels)
    return Config("stream", schema, settings.saved_learner, k)


def _distinct(labels: Array | None) -> list[Any]:
    if labels is None:
        raise InputError("this learner needs labels: give y, or chunks of (X, y)")
    try:
        return np.unique(labels).tolist()
    except TypeError:
        raise InputError("the labels must be all numbers or all text, with no gaps") from None


def _encode(chunks: Iterable[Chunk], schema: Schema) -> Iterator[Rows]:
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


def _regrouped(chunks: Iterator[Rows]) -> Iterator[Rows]:
    """Copies, as the caller may reuse its buffer, joined so that tiny chunks cost little."""
    parts, count = [], 0
    for rows in chunks:
        parts.append(replace(rows, dense=rows.dense.copy()))
        count += len(rows)
        if count >= GROUP_ROWS:
            yield Rows.join(parts)
            parts, count = [], 0
    if parts:
        yield Rows.join(parts)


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
