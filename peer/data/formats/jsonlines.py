"""JSON Lines: {"x": …, "y": …} on each line, or a flat object whose keys are the columns."""

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import orjson

from peer.data.formats.base import Format, Numeric, Places
from peer.data.pieces import Piece
from peer.errors import InputError
from peer.rows import Rows, Task
from peer.schema.columns import MAX_COLUMNS, entries_of
from peer.schema.schema import Schema
from peer.schema.table import CellError, Place, Table

_LARGEST_ARRAY = 256 << 20
_ROWS_A_PIECE = 1000
_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN')
_AS_LINES = " (as JSON Lines)"
_SHAPE = 'a row is one object on one line, such as {"x": [5.1, 3.5], "y": "setosa"}'


def parse_rows(schema: Schema, lines: Iterable[bytes], first_line: int = 1) -> Rows:
    """Labelled rows from lines of {"x": …, "y": …}. Blank lines are passed over."""
    records, place = _parse(lines, first_line, "")
    for row, record in enumerate(records):
        if "x" not in record or ("y" not in record and schema.task is not Task.CLUSTER):
            raise InputError(f'{place(row)} has no "{"y" if "x" in record else "x"}": {_SHAPE}')
    return schema.encode([r["x"] for r in records], [r.get("y") for r in records], place)


def as_lines(pieces: Iterable[Piece], name: str) -> Iterator[Piece]:
    """One JSON array of rows, which has to be parsed whole, as JSON Lines."""
    data = bytearray()
    for piece in pieces:
        data += piece.data
        if len(data) > _LARGEST_ARRAY:
            raise InputError(
                f"{name} is an array of over {_LARGEST_ARRAY >> 20} MB: use JSON Lines"
            )
    try:
        records = _loads(bytes(data))
    except orjson.JSONDecodeError as error:
        raise InputError(f"{name} is not JSON ({error}): {_SHAPE}") from None
    for start in range(0, len(records), _ROWS_A_PIECE):
        try:
            lines = [orjson.dumps(row) + b"\n" for row in records[start : start + _ROWS_A_PIECE]]
        except orjson.JSONEncodeError:  # It writes fewer levels than it reads.
            raise InputError(f"{name} is nested too deeply: {_SHAPE}") from None
        yield Piece(b"".join(lines), start + 1, len(lines), name + _AS_LINES)


def _loads(data: bytes) -> Any:
    """Python's json module writes a gap as NaN, which JSON lacks."""
    try:
        return orjson.loads(data.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError:
        if b"NaN" not in data:
            raise
    return orjson.loads(_STRING_OR_NAN.sub(lambda found: found[1] or b"null", data))


def _parse(lines: Iterable[bytes], first_line: int, prefix: str) -> tuple[list[Any], Place]:
    records, numbers = [], []
    for number, line in enumerate(lines, first_line):
        if line.strip():
            try:
                record = _loads(line)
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

    def __init__(self, head: Piece) -> None:
        super().__init__(head.name.removesuffix(_AS_LINES), head)
        records, _ = _parse(head.data.split(b"\n"), head.first_line, f"{head.name}, ")
        self.label_is_a_column = bool(records) and not isinstance(records[0].get("x"), list | dict)
        xs = [record.get("x") for record in records]
        self._sparse = (
            all(isinstance(x, dict) and all(map(str.isdecimal, x)) for x in xs)
            and len(set(map(frozenset, xs))) > 1
        )

    def _rows(self, piece: Piece) -> tuple[list[Any], list[Any] | None, Place]:
        records, place = _parse(piece.data.split(b"\n"), piece.first_line, f"{piece.name}, ")
        if self.label_is_a_column:
            return records, None, place
        ys = [record.get("y") for record in records]
        labelled = any(y is not None for y in ys)
        return [record.get("x") for record in records], ys if labelled else None, place

    def table(self, piece: Piece, numeric: Numeric) -> Table:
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
        if self.label_is_a_column and names:  # The label is what most rows end with.
            ((last, _),) = Counter(next(reversed(x)) for x in xs if x).most_common(1)
            names.sort(key=last.__eq__)
        # Each key becomes a column, so keys that most rows lack would fill memory with gaps.
        if len(names) * len(xs) > max(50 * sum(map(len, xs)), 1 << 20):
            raise InputError(f"{self.name}: its rows have too few keys in common to be a table")
        if len(names) > MAX_COLUMNS:
            raise InputError(f"{self.name} has more keys than the limit of {MAX_COLUMNS:,} columns")
        return Table(len(xs), [[x.get(n) for x in xs] for n in names], place, names, labels=ys)

    def places(self, schema: Schema, labelled: bool) -> Places:
        """A row may leave a key out. But if all do, and have another, the key was renamed."""
        xs = self._rows(self.head)[0] if self.label_is_a_column else []
        keys = list(dict.fromkeys(key for x in xs for key in x))
        found = {schema.find(key) for key in keys if key != schema.label.name}
        if xs and not found - {None}:
            raise InputError(f"{self.name} has none of the columns: {_SHAPE}")
        if None in found and not schema.absent_is_zero:
            self.check_present([column for column in schema.features if column not in found], keys)
        return Places()

    def arranged(self, piece: Piece, schema: Schema, places: Places, raw: bool = False) -> Table:
        xs, ys, place = self._rows(piece)
        if self.label_is_a_column:
            # As in a CSV file, columns that the schema does not know are passed over.
            found = {key: schema.find(key) for key in set().union(*xs)}
            label = next((k for k, c in found.items() if c == schema.label), schema.label.name)
            ys = [x.get(label) for x in xs] if label in found else None
            xs = [{key: value for key, value in x.items() if found[key]} for x in xs]
        return schema.tabulate(xs, ys, place)
