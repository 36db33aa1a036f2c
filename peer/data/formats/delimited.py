"""CSV and its kin. Python's csv module defines how a file is read; Polars is the short cut.

Polars gets a piece only if it is large and has one full row on each line. Any other piece is read
row by row, so that a fault is named by its line, and a small file never pays for the import.
"""

import csv
import io
import re
from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from peer.data.formats.base import Columnar
from peer.data.formats.fields import records_of
from peer.data.formats.layout import NO_SEPARATOR, Layout
from peer.errors import InputError
from peer.files import Piece
from peer.schema.table import Cells, Table

_SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?", re.IGNORECASE)


def lines_of(data: bytes) -> list[str]:
    """Lines that end at line feeds alone, unlike those of str.splitlines."""
    return io.StringIO(data.decode()).readlines()


class Delimited(Columnar):
    """Rows of fields with one separator."""

    typed = False

    def __init__(self, name: str, layout: Layout) -> None:
        super().__init__(name)
        self.layout = layout
        self.names, self.width, self.spare = layout.names, layout.width, layout.spare
        self._integers = layout.integers  # Until a piece proves the head wrong.
        habits = [
            _SEPARATOR_NAMES.get(layout.separator, "one column"),
            "a header" if layout.names else "no header",
            *["decimal commas"] * (layout.decimal == ","),
            *[f"{layout.titles} title line(s) skipped"] * bool(layout.titles),
        ]
        self.notes.append(f"Read {name} as a table: {', '.join(habits)}.")

    def table(self, piece: Piece, numeric: Collection[int] = ()) -> Table:
        columns = self._quickly(piece, numeric)
        offsets: Sequence[int] = range(piece.lines)
        if columns is None:
            columns, offsets = self._row_by_row(piece, numeric)
        first = piece.first_line
        return Table(
            len(offsets),
            columns,
            lambda row: f"{self.name}, line {first + offsets[row]}",
            self.names,
            decimal=self.layout.decimal,
        )

    def _quickly(self, piece: Piece, numeric: Collection[int]) -> list[Cells] | None:
        separator, data = self.layout.separator, piece.data
        if not piece.large or piece.first_line <= self.layout.start or self.width == 1:
            return None
        if b'"' in data and (separator == " " or f'{separator} "'.encode() in data):
            return None
        if separator == " ":
            data = b"\n".join(b" ".join(line.split()) for line in data.split(b"\n"))
        last_line = data[data.rfind(b"\n", 0, -1) + 1 :].decode()
        if _TOTAL.match(last_line.lstrip('"')):
            return None
        return self._by_polars(data, piece.lines, numeric)

    def _by_polars(self, data: bytes, lines: int, numeric: Collection[int]) -> list[Cells] | None:
        """The quickest way that works: integers parse sooner than floats, and floats than text."""
        from peer.data.formats.frames import read_plain_csv

        read = partial(read_plain_csv, data, lines, self.layout, numeric)
        if self.layout.decimal == "," and b"." in data:  # Polars would read 1.234 as a fraction.
            return read({})
        if not self._integers.isdisjoint(numeric):
            if columns := read({i: int if i in self._integers else float for i in numeric}):
                return columns
            self._integers = frozenset()
        return read(dict.fromkeys(numeric, float)) or read({})

    def _row_by_row(self, piece: Piece, numeric: Collection[int]) -> tuple[list[Cells], list[int]]:
        lines = lines_of(piece.data)
        above = min(max(self.layout.start - piece.first_line + 1, 0), len(lines))
        lines[:above] = ["\n"] * above
        try:
            records = records_of(lines, self.layout.separator)
        except csv.Error as error:
            raise InputError(
                f"{self.name}, line {piece.first_line + error.args[-1]}: a quote is not closed at "
                'the end of a field. Inside quotes, write a quote as ""'
            ) from None
        for line, fields in records:
            if len(fields) != self.width:
                self._fit(fields, piece.first_line + line)
        if records and self._is_total(records[-1][1]):
            line = piece.first_line + records[-1][0]
            raise InputError(f"{self.name}, line {line} looks like a row of totals: remove it")
        rows = [fields for _, fields in records]
        columns: list[Cells] = list(zip(*rows, strict=True)) or [()] * self.width
        if self.layout.decimal != ",":
            for place in numeric:
                columns[place] = _floats(columns[place])
        return columns, [line for line, _ in records]

    def _fit(self, fields: list[str], line: int) -> None:
        """Only trailing separators may come and go from row to row."""
        if len(fields) < self.width - self.spare or any(map(str.strip, fields[self.width :])):
            separator = self.layout.separator
            hint = ". A value with a separator in it needs quotes" * (len(fields) > self.width)
            by = "" if separator == NO_SEPARATOR else f" between {_SEPARATOR_NAMES[separator]}"
            raise InputError(
                f"{self.name}, line {line} has {len(fields)} fields{by}, "
                f"but the other rows have {self.width}{hint}"
            )
        fields[:] = (fields + [""] * self.spare)[: self.width]

    def _is_total(self, fields: list[str]) -> bool:
        used = fields[: self.width - self.spare]
        return bool(_TOTAL.fullmatch(used[0].strip())) and not all(map(str.strip, used))


def _floats(cells: Cells) -> Cells:
    assert isinstance(cells, tuple)
    try:
        return cells if "_" in "".join(cells) else np.array(cells, np.float64)
    except ValueError:
        return cells
