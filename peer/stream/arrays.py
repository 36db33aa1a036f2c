"""Learning from a stream inside a Python program."""

from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from peer.arguments import check_counts, check_names, check_numbers
from peer.data import Config, Reading, Source, encode_frame, is_frame, open_feed
from peer.data.arrays import Chunk, as_arrays, columns_of, distinct, encode, schema_of
from peer.data.formats.frames import Frame
from peer.data.options import DATA_OPTIONS, as_lists
from peer.errors import InputError
from peer.models import learner_class, learner_name
from peer.rows import Rows, Task
from peer.stream.settings import Settings
from peer.stream.shares import own_share
from peer.stream.team import Team, team_of
from peer.stream.trainer import StreamModel, Trainer

if TYPE_CHECKING:
    from mpi4py import MPI

GROUP_ROWS = 2048
_SETTINGS = [about.name for about in fields(Settings)]
_COUNTS = ("window", "slide", "passes", "sync_every")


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

    X is a data frame, which is read as a file is, or an array or a SciPy matrix of numbers with NaN
    for a gap. `classes` lists the labels, and is needed only if the first chunk lacks some. With an
    mpi4py `comm`, each rank passes its own rows and all get the same model. `options` are the
    fields of `Settings`, and for frames those that say how to read a file, such as `label`.

    >>> x = np.random.default_rng(0).normal(size=(5000, 2))
    >>> model = learn_stream(x, np.where(x[:, 0] > x[:, 1], "left", "right"), window=10)
    >>> model.predict([[2.0, 0.0]]).tolist(), model.report.windows
    (['left'], 500)
    """
    check_names("learn_stream", options, ["k", "comm", *_SETTINGS, *DATA_OPTIONS])
    check_counts(0, k=k, seed=options.get("seed"), **{n: options.get(n) for n in _COUNTS})
    check_numbers(alpha=options.get("alpha"), cost=options.get("cost"))
    if isinstance(X, str) or not (isinstance(X, Iterable) or hasattr(X, "shape")):
        raise InputError(f"X must be a frame, an array or chunks of them, not {type(X).__name__}")
    told = as_lists({name: options.pop(name) for name in DATA_OPTIONS if name in options})
    options["learner"] = learner_name(options.get("learner", Settings.learner))
    settings, team = Settings(**options), team_of(comm)
    whole = y is not None or hasattr(X, "shape") or _is_list_of_rows(X)
    chunks: Iterator[Chunk] = map(as_arrays, [(X, y)] if whole else X)
    first = team.together(lambda: next(chunks, None))
    chunks = chain([first] if first else [], chunks)
    if any(team.gather(first is not None and is_frame(first[0]))):
        reading = Reading(**{f.name: told.pop(f.name) for f in fields(Reading) if f.name in told})
        source = Source(None, reading=reading, **told)
        config = _config_of_frames(first, source, settings, k, classes, team)
        rows = _of_frames(chunks, config, reading)
    elif told:
        raise InputError(f"{min(told)} is for data frames, and X is none")
    else:
        config = _config(first, settings, k, classes, team)
        rows = encode(chunks, config.schema)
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
    return settings.saved_config(Config("stream", schema, settings.saved_learner, k))


def _config_of_frames(
    first: Chunk | None, source: Source, settings: Settings, k: int | None, classes: Any, team: Team
) -> Config:
    """The columns of one worker's first chunk, and the labels of every worker's."""
    task = learner_class(settings.learner).task

    def labels() -> list[Any]:
        if first and first[1] is None and task is not Task.CLUSTER and not source.label:
            raise InputError("this learner needs labels: give y, or name their column as label")
        if not first or first[1] is None or task is not Task.CLASSIFY or team.size == 1:
            return []
        return distinct(first[1])

    def survey() -> Config | None:
        if not first:
            return None
        told = replace(source, path=Frame(*first), classes=known)
        with open_feed(told, settings.saved_learner, k) as feed:
            return settings.saved_config(replace(feed.config, name="stream"))

    found = [*chain.from_iterable(team.gather(team.together(labels)))]
    known = found if classes is None else list(classes)
    return next(filter(None, team.gather(team.together(survey))))


def _of_frames(chunks: Iterable[Chunk], config: Config, reading: Reading) -> Iterator[Rows]:
    labelled = config.schema.task is not Task.CLUSTER
    for x, y in chunks:
        if len(x):
            yield encode_frame(x, config.schema, y, labelled=labelled, **vars(reading.for_test))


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
