"""A whole file as training and test rows, with the config inferred from it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from peer.config import Config
from peer.data.formats.frames import Frame
from peer.data.inference import Inference
from peer.data.notes import too_few_rows
from peer.data.opening import open_table
from peer.data.options import Reading, Source
from peer.data.reading import Decoder, open_rows
from peer.errors import InputError
from peer.rows import Array, Rows, Task, bounds_of, spans
from peer.schema.columns import HASHED, Column
from peer.schema.table import Cells, Table, occurrences

T = TypeVar("T")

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
    path: str | Path | Frame | None = None,
    *,
    label: str | None = None,
    ignore: Sequence[str] = (),
    text: Sequence[str] = (),
    category: Sequence[str] = (),
    date: Sequence[str] = (),
    classes: Sequence[Any] = (),
    shared: bool = False,
    test: str | Path | Frame | None = None,
    learner: str = "svm",
    k: int | None = None,
    merge: str | None = None,
    hidden: Sequence[int] | None = None,
    seed: int = 0,
    **options: Any,
) -> Dataset:
    """Read a file, or the bundled Iris. With no `test` file, a fifth of each class is held out.

    The `options` are the fields of `Reading`.
    """
    if path is None and label is None and learner == "kmeans":
        label = "species"
    reading, path = Reading(**options), IRIS if path is None else path
    source = Source(path, label, ignore, text, category, date, classes, reading, shared)
    with open_table(path, reading, source.named) as (form, pieces):
        inference = Inference(source, form, learner, k, merge)
        tables = [_copied(table) for table in map(inference.add, pieces) if table.size]
        config = replace(inference.config(), hidden=hidden)
    schema, decode = config.schema, Decoder(form, config.schema, reading=reading)
    notes = ["Using the bundled Iris flowers (Fisher, 1936)."] if path is IRIS else inference.notes
    chunks, cells = _encode(decode, (inference.arrange(table, schema) for table in _drain(tables)))
    notes += too_few_rows(chunks, k)
    if test is None:
        if inference.rows < 2:
            raise InputError(f"{form.name} has one row, too few to hold any out: give --test")
        y = np.concatenate([chunk.y for chunk in chunks])
        count = max(round(len(y) * TEST_SHARE), 1)
        held = np.zeros(len(y), bool)
        held[stratified_choice(y, count, schema.task, np.random.default_rng(seed))] = True
        parts = Originals(cells, np.flatnonzero(~held)), Originals(cells, np.flatnonzero(held))
        return Dataset(config, *_split(chunks, held), notes, parts)
    with open_rows(test, schema, reading=reading.for_test) as (decode, pieces):
        test_chunks, test_cells = _encode(decode, map(decode.table, pieces))
    rows, test_rows = Rows.join(chunks), Rows.join(test_chunks)
    if not test_rows:
        raise InputError(f"{decode.format.name} has no rows")
    parts = Originals(cells, np.arange(len(rows))), Originals(test_cells, np.arange(len(test_rows)))
    return Dataset(config, rows, test_rows, notes + decode.format.notes, parts)


def _copied(table: Table) -> Table:
    """With its floats out of Polars' memory, which numpy could not reuse once they are encoded."""
    columns = [cells.copy() if isinstance(cells, np.ndarray) else cells for cells in table.columns]
    return replace(table, columns=columns)


def _drain(parts: list[T]) -> Iterator[T]:
    """The parts in order, each let go of once used, so that the next step reuses its memory."""
    parts.reverse()
    while parts:
        yield parts.pop()


def _encode(
    decode: Decoder, tables: Iterable[Table]
) -> tuple[list[Rows], dict[Column, list[Cells]]]:
    """Chunks of rows, and the hashed columns as they were read."""
    schema = decode.schema
    chunks = [schema.encode([], [])]
    hashed: dict[Column, list[Cells]] = {c: [] for c in schema.features if c.kind in HASHED}
    for table in tables:
        chunks.append(decode.local.encode_table(table))
        for column, cells in zip(schema.features, table.columns, strict=True):
            if column in hashed:
                hashed[column].append(cells)
    return chunks, hashed


def _split(chunks: list[Rows], held: Array) -> tuple[Rows, Rows]:
    """The rows that are not held out, and those that are. A chunk at a time fits the cache."""
    masks = np.split(held, np.cumsum([len(chunk) for chunk in chunks[:-1]]))
    train, test = [], []
    for chunk, mask in zip(_drain(chunks), masks, strict=True):
        train.append(chunk[np.flatnonzero(~mask)])
        test.append(chunk[np.flatnonzero(mask)])
    return Rows.join(train), Rows.join(test)


def stratified_choice(y: Array, count: int, task: Task, rng: np.random.Generator) -> Array:
    """So many of the rows with these targets, at random, with the classes in their proportions."""
    order = rng.permutation(len(y))
    if task is not Task.CLASSIFY:
        return order[:count]
    classes = y.astype(np.int16).take(order)
    sizes = np.array(occurrences(classes, classes.max() + 1))
    # Each class's rows are spread evenly from 0 to 1, and the earliest of all are chosen.
    enough = np.minimum(sizes, sizes * (count + len(sizes)) // len(y) + 1)
    early = np.argsort(classes, kind="stable")[spans(bounds_of(sizes)[:-1], enough)]
    progress = (spans(np.zeros_like(enough), enough) + 0.5) / np.repeat(sizes, enough)
    return order[early[np.lexsort((early, progress))[:count]]]
