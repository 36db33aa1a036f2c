"""CSV and its kin. Python's csv module defines how a file is read; Polars is the short cut.

Polars gets a piece only if it is large and has one full row on each line. Any other piece is read
row by row, so that a fault is named by its line, and a small file never pays for the import.
"""

import csv
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from peer.data.formats.base import Columnar, Numeric, unique_names
from peer.data.formats.fields import Record, records_of
from peer.data.formats.layout import Layout
from peer.data.formats.totals import find_total, is_called_total
from peer.data.options import SEPARATORS, Reading
from peer.data.pieces import Piece
from peer.errors import InputError
from peer.schema.table import Cells, Coded, Table


class Delimited(Columnar):
    """Rows of fields with one separator."""

    typed = False

    def __init__(self, head: Piece, layout: Layout, reading: Reading) -> None:
        super().__init__(head.name, head.below(layout.start))
        self.layout, self.separator = layout, layout.separator
        self.width, self.spare = layout.width, layout.spare
        header = list(reading.columns) or layout.header
        if header and not self.width - self.spare <= len(header) <= self.width:
            raise InputError(f"--columns has {len(header)} names, but {self.name} has {self.width}")
        self.names = header and unique_names(header + [""] * (self.width - len(header)))
        self._integers = layout.integers  # Until a piece proves the head wrong.
        habits = [
            SEPARATORS.get(layout.separator, "one column"),
            "a header" if layout.header else "no header",
            *[f"{layout.titles} title line(s) skipped (--skip-lines)"] * bool(layout.titles),
        ]
        self.notes.append(f"Read {self.name} as a table: {', '.join(habits)}.")
        if (rows := len(layout.header_rows)) > 1 and reading.header_rows is None:
            self.warn(f"{self.name}: Passing over {rows - 1} more header row(s) (--header-rows).")

    def table(self, piece: Piece, numeric: Numeric) -> Table:
        columns = self._quickly(piece, numeric)
        offsets: Sequence[int] = range(piece.lines)
        if columns is None:
            columns, offsets = self._row_by_row(piece, numeric)
        name, first = piece.name, piece.first_line
        return Table(
            len(offsets), columns, lambda row: f"{name}, line {first + offsets[row]}", self.names
        )

    def _quickly(self, piece: Piece, numeric: Numeric) -> list[Cells] | None:
        separator, data = self.layout.separator, piece.data
        if self.width == 1 or not piece.large:
            return None
        if b'"' in data and (separator == " " or f'{separator} "'.encode() in data):
            return None
        if separator == " ":
            data = b"\n".join(b" ".join(line.split()) for line in data.split(b"\n"))
        last_line = data[data.rfind(b"\n", 0, -1) + 1 :].decode()
        if is_called_total(last_line.partition(separator)[0]):
            return None
        from peer.data.formats.vectorised import read_plain_csv

        # The quickest way that works: integers parse sooner than floats, and floats than text.
        read = partial(read_plain_csv, data, piece.lines, self.layout, numeric)
        marks = {mark or "." for mark in numeric.values()}
        if marks != {"."} and (len(marks) != 1 or b"." in data):  # 1.234 may be no fraction.
            return read({})
        if not self._integers.isdisjoint(numeric):
            if columns := read({i: int if i in self._integers else float for i in numeric}):
                return columns
            self._integers = frozenset()
        return read(dict.fromkeys(numeric, float)) or read({})

    def _row_by_row(self, piece: Piece, numeric: Numeric) -> tuple[list[Cells], list[int]]:
        try:
            records = records_of(piece.texts(), self.layout.separator)
        except csv.Error as error:
            raise InputError(
                f"{piece.name}, line {piece.first_line + error.args[-1]}: a quote is not closed at "
                'the end of a field. Inside quotes, write a quote as ""'
            ) from None
        records = [
            (line, fields)
            for line, fields in self._without_headers(records)
            if len(fields) == self.width or self._fit(fields, piece, line)
        ]
        rows, whole = [fields for _, fields in records], piece.first_line == self.head.first_line
        if rows and (total := find_total(rows, self.width - self.spare, whole)) is not None:
            del rows[total]
            line = piece.first_line + records.pop(total)[0]
            self.fault(f"{piece.name}, line {line} looks like a row of totals: remove it")
        texts = list(zip(*rows, strict=True)) or [()] * self.width
        columns = [
            _floats(cells, numeric[place]) if place in numeric else Coded.of(cells)
            for place, cells in enumerate(texts)
        ]
        return columns, [line for line, _ in records]

    def _without_headers(self, records: list[Record]) -> list[Record]:
        """Files that were joined repeat their header, the first field with a byte-order mark."""
        headers = self.layout.header_rows
        ends = {header[-1] for header in headers}

        def repeats(fields: list[str]) -> bool:
            first = fields[0].removeprefix("\ufeff").strip('"')
            return [first, *fields[1:]] in headers

        kept = [r for r in records if r[1][-1] not in ends or not repeats(r[1])]
        if len(kept) < len(records):
            self.warn(f"{self.name}: Passing over lines that repeat the header.")
        return kept

    def _fit(self, fields: list[str], piece: Piece, line: int) -> bool:
        """Only trailing separators may come and go from row to row."""
        if len(fields) < self.width - self.spare or any(map(str.strip, fields[self.width :])):
            hint = ". A value with a separator in it needs quotes" * (len(fields) > self.width)
            by = SEPARATORS.get(self.layout.separator)
            self.fault(
                f"{piece.name}, line {piece.first_line + line} has {len(fields)} fields"
                f"{f' between {by}' if by else ''}, but the other rows have {self.width}{hint}"
            )
            return False
        fields[:] = (fields + [""] * self.spare)[: self.width]
        return True


def _floats(cells: Sequence[str], mark: str | None) -> Cells:
    text = "".join(cells)
    if "_" not in text and (mark in (None, ".") or "." not in text):
        with suppress(ValueError):
            return np.array(cells, np.float64)
    return Coded.of(cells)
