"""An input whose schema is known, as rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from peer.config import Config
from peer.data import conventions
from peer.data.formats.base import Format, Places
from peer.data.opening import open_table
from peer.data.options import Reading, find_column
from peer.data.pieces import Piece
from peer.errors import InputError
from peer.files import is_file
from peer.rows import Rows, Sparse, Task
from peer.schema.columns import Column, Kind
from peer.schema.numbers import PERCENT
from peer.schema.schema import Schema, own_width
from peer.schema.table import Cells, Table, convert_to_array, distinct
from peer.schema.values import GAPS, MISSING, is_gap, show

_NEARLY_ALL, _ENOUGH_ROWS = 0.8, 5
_POLARS_BYTES = 40 << 20


@dataclass(frozen=True)
class Decoder:
    """Turns an input's pieces into rows. It can be pickled, as can the pieces."""

    format: Format
    schema: Schema
    labelled: bool = True
    """Whether the rows must have labels. Otherwise any that they have are passed over."""
    reading: Reading = field(default_factory=Reading)

    @cached_property
    def places(self) -> Places:
        """Where the input has the schema's columns."""
        return self.format.places(self.schema, self.labelled)

    @cached_property
    def local(self) -> Schema:
        """The schema with this input's own conventions."""
        reading, shown = self.reading, self._shown
        columns = list(self.schema.columns)
        columns += [self.schema.label] * (self.schema.label not in columns)
        for name in reading.number:
            column = columns[find_column(name, [c.name for c in columns], "--number")]
            if column.kind not in (Kind.NUMBER, Kind.LABEL):
                raise InputError(f"--number {show(name)}: in the config its kind is {column.kind}")
        told = dict(zip(columns, conventions.as_told(columns, reading), strict=True))
        numbers = [(c, values) for c, values in shown.items() if c.kind is not Kind.DATE]
        marks = conventions.decimal_marks(numbers, self.format.separator, reading.decimal)
        for (column, values), mark in zip(numbers, marks, strict=True):
            if mark != column.decimal:
                told[column] = replace(told[column], decimal=mark)
            if (
                column.unit == PERCENT
                and not reading.unit
                and conventions.has_bare_fractions(values)
            ):
                self.format.fault(
                    f"{self.format.name}: {show(column.name)} is in percent, but has fractions "
                    f"with no sign. Pass --unit {column.name}=% if 0.5 is 0.5%, "
                    f"or --unit {column.name}= if it is 50%"
                )
        for column in shown.keys() - dict(numbers).keys():
            order = reading.date_order or conventions.date_order(shown[column], column.date_order)
            told[column] = replace(told[column], date_order=order)
        return replace(self.schema, columns=tuple(told.values()))

    @cached_property
    def _head(self) -> Table:
        return self.format.arranged(self.format.head, self.schema, self.places, raw=True)

    @cached_property
    def _shown(self) -> dict[Column, conventions.Values]:
        """The head's values in each column of numbers or dates."""
        schema, head = self.schema, self._head
        pairs = zip(schema.features, head.columns, strict=True)
        cells = {column: c for column, c in pairs if column.kind in (Kind.NUMBER, Kind.DATE)}
        if schema.task is Task.REGRESS and self.labelled and head.labels is not None:
            cells[schema.label] = head.labels
        return {column: telling_values(c, column) for column, c in cells.items()}

    def remark(self) -> None:
        """Tell the user of what the head leaves to the config, and of what looks wrong in it."""
        for known, used in zip(self.schema.features, self.local.features, strict=True):
            for remark in conventions.remarks(known, used, self._shown.get(known, ())):
                self.format.warn(f"{self.format.name}: {remark}")
        pairs = zip(self.local.features, self._head.columns, strict=True)
        if cells := {column: cells for column, cells in pairs if column.spare}:
            alone = Schema(tuple(cells), hash_width=own_width(list(cells)))
            with suppress(InputError):  # A bad row has its turn.
                rows = alone.encode_table(Table(self._head.size, list(cells.values()), str))
                for remark in strangers(alone, rows):
                    self.format.warn(f"{self.format.name}: {remark}")

    def table(self, piece: Any) -> Table:
        """The piece as the schema's features."""
        table = self.format.arranged(piece, self.local, self.places)
        if not self.labelled or self.schema.task is Task.CLUSTER:
            return replace(table, labels=None)
        if self.reading.skip_unlabelled and (table.labels is not None or self.places == Places()):
            return labelled_rows(
                table, table.labels, self.local.label, self.schema.task, self.format
            )
        if table.size and table.labels is None:
            label = self.schema.label
            raise InputError(
                f"{table.place(0)} has no label ({show(label.local_name or label.name)})"
            )
        return table

    def cells(self, piece: Any, names: Sequence[str]) -> list[Sequence[Any]]:
        """Any of the input's columns as they are written, by name or by number from 1."""
        table, found = self.format.table(piece, {}), []
        by_place = {place: name for name, place in self.places.columns.items()}
        own = table.names or [by_place.get(place, "") for place in range(len(table.columns))]
        for name in names:
            if isinstance(cells := table.columns[find_column(name, own, "--keep")], Sparse):
                raise InputError(f"--keep: {self.format.name} has no columns but its indices")
            values, codes = distinct(cells)
            found.append(values if codes is None else [values[code] for code in codes.tolist()])
        return found

    def __call__(self, piece: Any) -> Rows:
        return self.local.encode_table(self.table(piece))


def telling_values(cells: Cells, column: Column) -> conventions.Values:
    """A column's values once each, or none if they are floats that can raise no doubt."""
    if isinstance(cells, np.ndarray) and column.unit != PERCENT and not (cells <= -99).any():
        return ()
    values = distinct(cells)[0]
    return list(dict.fromkeys(value for value in values if isinstance(value, str | int | float)))


def labelled_rows(
    table: Table, labels: Cells | None, label: Column, task: Task, form: Format
) -> Table:
    """The table without the rows that have no label, which the format counts."""
    words = MISSING if task is Task.CLASSIFY else GAPS
    cells = [None] * table.size if labels is None else label.respelt(labels)
    gaps = convert_to_array(cells, lambda value: is_gap(value, words), bool)
    if not gaps.any():
        return table
    form.skipped[table.place(0)] = int(gaps.sum())
    return table.take(np.flatnonzero(~gaps))


def strangers(schema: Schema, rows: Rows) -> list[str]:
    """A warning for each category column in which nearly all values are unlisted."""
    enough = schema.own_slots and len(rows) >= _ENOUGH_ROWS
    return [
        f"Warning: nearly all values of {show(name)} are unknown to the shared config, so what "
        "other sites have learnt does not apply to them. If they are spelt otherwise there, "
        "give the column `spellings` under [site.columns]."
        for name, share in (schema.unlisted(rows) if enough else {}).items()
        if share >= _NEARLY_ALL
    ]


@contextmanager
def open_decoder(
    path: Any, schema: Schema, labelled: bool, reading: Reading
) -> Iterator[tuple[Decoder, Iterator[Any]]]:
    """As `open_rows`, before the input is matched to the schema."""
    names = [column.local_name or column.name for column in schema.columns if not column.absent]
    with open_table(path, reading, names, schema) as (form, pieces):
        yield Decoder(form, schema, labelled, reading), pieces


@contextmanager
def open_rows(
    path: Any, schema: Schema, labelled: bool = True, reading: Reading | None = None
) -> Iterator[tuple[Decoder, Iterator[Any]]]:
    """A decoder for an input whose schema is known, and the input's pieces."""
    with open_decoder(path, schema, labelled, reading or Reading()) as (decode, pieces):
        decode.remark()
        yield decode, pieces


def read_chunks(
    path: Any,
    config: Config,
    *,
    labelled: bool = True,
    rank: int = 0,
    ranks: int = 1,
    reading: Reading | None = None,
) -> Iterator[Rows]:
    """A file or standard input ("-") in constant memory, in order.

    Of `ranks` workers that all read the same file, each parses its own share of the pieces.
    """
    with open_rows(path, config.schema, labelled, reading) as (decode, pieces):
        yield from filter(len, map(decode, islice(pieces, rank, None, ranks)))


def read_rows(path: Any, config: Config, reading: Reading | None = None) -> Rows:
    """All the labelled rows of a node's file, of which there may be none.

    A node lives long, and Polars would stay in its memory. That is worth it only for a file whose
    rows take as much.
    """
    frugal = is_file(path) and Path(path).stat().st_size < _POLARS_BYTES
    with open_rows(path, config.schema, reading=reading) as (decode, pieces):
        pieces = (replace(p, frugal=frugal) if isinstance(p, Piece) else p for p in pieces)
        return Rows.join([config.schema.encode([], []), *map(decode, pieces)])
