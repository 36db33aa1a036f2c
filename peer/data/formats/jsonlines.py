"""JSON Lines: {"x": …, "y": …} on each line, or a flat object whose keys are the columns."""

import codecs
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import orjson

from peer.data.formats.base import Format
from peer.errors import InputError
from peer.files import Piece
from peer.rows import Rows, Task
from peer.schema.columns import MAX_COLUMNS, entries_of
from peer.schema.schema import Schema
from peer.schema.table import CellError, Place, Table

_SHAPE = 'a row is one object on one line, such as {"x": [5.1, 3.5], "y": "setosa"}'


def parse_rows(schema: Schema, lines: Iterable[bytes], first_line: int = 1) -> Rows:
    """Labelled rows from lines of {"x": …, "y": …}. Blank lines are passed over."""
    records, place = _parse(lines, first_line, "")
    for row, record in enumerate(records):
        if "x" not in record or ("y" not in record and schema.task is not Task.CLUSTER):
            raise InputError(f'{place(row)} has no "{"y" if "x" in record else "x"}": {_SHAPE}')
    return schema.encode([r["x"] for r in records], [r.get("y") for r in records], place)


def _parse(lines: Iterable[bytes], first_line: int, prefix: str) -> tuple[list[Any], Place]:
    records, numbers = [], []
    for number, line in enumerate(lines, first_line):
        if line.strip():
            try:
                record = orjson.loads(line.removeprefix(codecs.BOM_UTF8))
            except orjson.JSONDecodeError as error:
                raise InputError(
                    f"{prefix}line {number} is not JSON ({error.msg} at character "
                    f"{error.colno}): {_SHAPE}"
                ) from None
            if not isinstance(record, dict):
                raise InputError(f"{prefix}line {number} is not an object: {_SHAPE}")
            records.append(record)
            numbers.append(number)
    return records, lambda row: f"{prefix}line {numbers[row]}"


class JsonLines(Format):
    """The head says whether rows are flat, with the label among their columns, or sparse."""

    def __init__(self, name: str, head: bytes) -> None:
        super().__init__(name)
        records, _ = _parse(head.split(b"\n"), 1, f"{name}, ")
        self.label_is_a_column = bool(records) and not isinstance(records[0].get("x"), list | dict)
        xs = [record.get("x") for record in records]
        self._sparse = (
            all(isinstance(x, dict) and all(map(str.isdecimal, x)) for x in xs)
            and len(set(map(frozenset, xs))) > 1
        )

    def _rows(self, piece: Piece) -> tuple[list[Any], list[Any] | None, Place]:
        records, place = _parse(piece.data.split(b"\n"), piece.first_line, f"{self.name}, ")
        if self.label_is_a_column:
            return records, None, place
        ys = [record.get("y") for record in records]
        labelled = any(y is not None for y in ys)
        return [record.get("x") for record in records], ys if labelled else None, place

    def table(self, piece: Piece, numeric: Collection[int] = ()) -> Table:
        xs, ys, place = self._rows(piece)
        if self._sparse:
            table = Table(len(xs), [xs], place, labels=ys)
            try:
                return replace(table, columns=[entries_of(xs)])
            except CellError as error:
                raise table.blame("x", error) from None
        for row, x in enumerate(xs):
            alike = isinstance(x, list | dict) and type(x) is type(xs[0])
            if not alike or (isinstance(x, list) and len(x) != len(xs[0])):
                raise InputError(f"{place(row)}: x must be like that of the rows before it")
        if xs and isinstance(xs[0], list):
            return Table(len(xs), list(zip(*xs, strict=True)), place, labels=ys)
        names = list(dict.fromkeys(name for x in xs for name in x))
        # Each key becomes a column, so keys that most rows lack would fill memory with gaps.
        if len(names) * len(xs) > max(50 * sum(map(len, xs)), 1 << 20):
            raise InputError(f"{self.name}: its rows have too few keys in common to be a table")
        if len(names) > MAX_COLUMNS:
            raise InputError(f"{self.name} has more keys than the limit of {MAX_COLUMNS:,} columns")
        return Table(len(xs), [[x.get(n) for x in xs] for n in names], place, names, labels=ys)

    def arranged(self, piece: Piece, schema: Schema) -> Table:
        xs, ys, place = self._rows(piece)
        if self.label_is_a_column:
            label = schema.label.name
            ys = [x.get(label) for x in xs] if any(label in x for x in xs) else None
            # As in a CSV file, columns that the schema does not know are passed over.
            known = {name for name in set().union(*xs) if schema.find(name)}
            if xs and not known - {label}:
                raise InputError(f"{place(0)} has none of the columns: {_SHAPE}")
            xs = [{name: value for name, value in x.items() if name in known} for x in xs]
        return schema.tabulate(xs, ys, place)
