"""A whole file as training and test rows, with the config inferred from it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from peer.data.columns import HASHED, Column
from peer.data.config import Config
from peer.data.reading import open_rows, open_table
from peer.data.schema import Schema
from peer.data.survey import Source, Survey
from peer.data.table import Cells, Table
from peer.errors import InputError
from peer.learners import Task
from peer.learners.rows import Array, Rows

IRIS = Path(__file__).parent / "bundled" / "iris.csv"
TEST_SHARE = 0.2


@dataclass(frozen=True)
class Originals:
    """The hashed columns as they were read, for writing nodes' files: a hash cannot be undone."""

    cells: dict[Column, list[Cells]]
    rows: Array
    """For each row, its place in those cells."""


@dataclass(frozen=True)
class Dataset:
    """What `load` gives."""

    config: Config
    train: Rows
    test: Rows
    notes: list[str] = field(default_factory=list)
    """What was inferred, in sentences for the user."""
    originals: tuple[Originals, Originals] | None = None
    """Of the training rows and of the test rows."""


def load(
    path: str | Path | None = None,
    *,
    label: str | None = None,
    ignore: Sequence[str] = (),
    text: Sequence[str] = (),
    category: Sequence[str] = (),
    test: str | Path | None = None,
    learner: str = "svm",
    k: int | None = None,
    merge: str | None = None,
    seed: int = 0,
) -> Dataset:
    """Read a file, or the bundled Iris. With no `test` file, a fifth of each class is held out."""
    if path is None and label is None and learner == "kmeans":
        label = "species"
    source = Source(IRIS if path is None else path, label, ignore, text, category)
    with open_table(source.path, source.named) as (form, pieces):
        survey = Survey(source, form, learner, k, merge)
        tables = [table for table in map(survey.add, pieces) if table.size]
    if test is not None:
        survey.make_room_for(test)
    config = survey.config()
    schema = config.schema
    notes = survey.notes if path is not None else ["Using the bundled Iris flowers (Fisher, 1936)."]
    rows, originals = _encode(schema, (survey.arrange(table, schema) for table in _drain(tables)))
    if test is None:
        if len(rows) < 2:
            raise InputError(f"{form.name} has one row, too few to hold any out: give --test")
        held = np.zeros(len(rows), bool)
        order = stratified_order(rows, schema.task, np.random.default_rng(seed))
        held[order[: max(round(len(rows) * TEST_SHARE), 1)]] = True
        kept, out = np.flatnonzero(~held), np.flatnonzero(held)
        parts = replace(originals, rows=kept), replace(originals, rows=out)
        return Dataset(config, rows[kept], rows[out], notes, parts)
    with open_rows(test, schema) as (decode, pieces):
        test_rows, test_originals = _encode(schema, map(decode.table, pieces))
    if not test_rows:
        raise InputError(f"{decode.format.name} has no rows")
    return Dataset(
        config, rows, test_rows, notes + decode.format.notes, (originals, test_originals)
    )


def _drain(tables: list[Table]) -> Iterator[Table]:
    """The tables in order, each let go of once used, so that the file is never in memory twice."""
    tables.reverse()
    while tables:
        yield tables.pop()


def _encode(schema: Schema, tables: Iterable[Table]) -> tuple[Rows, Originals]:
    chunks = [schema.encode([], [])]
    hashed: dict[Column, list[Cells]] = {c: [] for c in schema.features if c.kind in HASHED}
    for table in tables:
        chunks.append(schema.encode_table(table))
        for column, cells in zip(schema.features, table.columns, strict=True):
            if column in hashed:
                hashed[column].append(cells)
    rows = Rows.join(chunks)
    return rows, Originals(hashed, np.arange(len(rows)))


def stratified_order(rows: Rows, task: Task, rng: np.random.Generator) -> Array:
    """A random order of the rows in which every prefix has the classes in their proportions."""
    order = rng.permutation(len(rows))
    if task is not Task.CLASSIFY:
        return order
    classes = rows.y[order].astype(np.int16)
    sizes = np.bincount(classes)
    progress = np.empty(len(rows))
    progress[np.argsort(classes, kind="stable")] = np.concatenate(
        [(np.arange(size) + 0.5) / max(size, 1) for size in sizes]
    )
    return order[np.argsort(progress, kind="stable")]
