"""Learning from a stream inside a Python program."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from peer.data import Config
from peer.data.arrays import Chunk, as_arrays, columns_of, distinct, encode, schema_of
from peer.errors import InputError
from peer.models import learner_class
from peer.rows import Rows, Task
from peer.stream.settings import Settings
from peer.stream.shares import own_share
from peer.stream.team import Team, team_of
from peer.stream.trainer import StreamModel, Trainer

if TYPE_CHECKING:
    from mpi4py import MPI

GROUP_ROWS = 2048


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
    chunks = map(as_arrays, [(X, y)] if whole else X)
    first = team.together(lambda: next(chunks, None))
    config = _config(first, settings, k, classes, team)
    rows = encode(chain([first] if first else [], chunks), config.schema)
    trainer = Trainer(config, settings, team)
    for _ in trainer.run(own_share(rows if whole else _regrouped(rows), team)):
        pass
    return trainer.finish()


def _is_list_of_rows(X: Any) -> bool:
    return isinstance(X, list) and bool(X) and not isinstance(X[0], tuple) and np.ndim(X[0]) < 2


def _config(
    first: Chunk | None, settings: Settings, k: int | None, classes: Any, team: Team
) -> Config:
    """From every worker's first chunk."""
    task = learner_class(settings.learner).task

    def survey() -> tuple[list[str] | int | None, list[Any]]:
        if first is None:
            return None, []
        x, y = first
        return columns_of(x), distinct(y) if task is Task.CLASSIFY and classes is None else []

    surveys = team.gather(team.together(survey))
    columns = next((columns for columns, _ in surveys if columns is not None), None)
    if columns is None:
        raise InputError("the stream has no rows")
    if classes is None:
        classes = [label for _, labels in surveys for label in labels]
    classes = list(classes)
    if task is Task.CLASSIFY and len(set(classes)) < 2:
        raise InputError(
            "a classifier needs two labels: if the first chunk lacks one, give classes"
        )
    schema = schema_of(columns, task, classes)
    return Config("stream", schema, settings.saved_learner, k, hidden=settings.hidden)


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
