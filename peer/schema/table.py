"""A block of rows as a reader found them, column by column, before a schema gives them meaning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from peer.errors import InputError
from peer.rows import Array, Sparse
from peer.schema.values import OpenError, show


class Coded:
    """A column as its distinct values and each row's place among them, worked out on first use.

    A million cells of ten categories are then ten conversions, and an ignored column is none.
    """

    def __init__(self, code: Callable[[], tuple[Sequence[Any], Array | None]]) -> None:
        self._code = code

    @staticmethod
    def of(cells: Sequence[str | None]) -> "Coded":
        """Texts that a reader has in a list."""

        def code() -> tuple[Sequence[Any], Array]:
            places = {text: place for place, text in enumerate(dict.fromkeys(cells))}
            return list(places), np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))

        return Coded(code)

    @cached_property
    def parts(self) -> tuple[Sequence[Any], Array | None]:
        """The distinct values, and each row's index into them."""
        parts = self._code()
        self._code = lambda: parts  # The first held every cell. Another thread may still call it.
        return parts


Cells = Array | Sequence[Any] | Coded | Sparse
"""A column: floats that the reader has parsed, plain values, coded values, or svmlight entries."""

Place = Callable[[int], str]
"""Names a row for a message, such as "iris.csv, line 7"."""


class CellError(Exception):
    """A cell that its column cannot hold. Whoever knows the column's name reports it."""

    def __init__(self, row: int, value: Any, reason: object) -> None:
        super().__init__(f"{show(value)} {reason}")
        self.row = row
        self.option = reason.option if isinstance(reason, OpenError) else ""


def distinct(cells: Cells) -> tuple[Sequence[Any], Array | None]:
    """The values to look at, and each row's index into them unless there is one for each row."""
    if isinstance(cells, Coded):
        return cells.parts
    if isinstance(cells, np.ndarray):
        values, codes = np.unique(cells, return_inverse=True)
        return values.tolist(), codes
    assert not isinstance(cells, Sparse)
    return cells, None


def take(cells: Cells, rows: Array) -> Cells:
    """The cells of the rows with these numbers."""
    if isinstance(cells, np.ndarray | Sparse):
        return cells.take(rows)
    values, codes = distinct(cells)
    if codes is None:
        return [values[row] for row in rows.tolist()]
    used, codes = np.unique(codes.take(rows), return_inverse=True)
    return Coded(lambda: ([values[code] for code in used.tolist()], codes))


def occurrences(codes: Array, values: int) -> list[int]:
    """How many rows have each of so many values."""
    if values > 32 or len(codes) < 10_000:
        return np.bincount(codes).tolist()
    return [int(np.count_nonzero(codes == code)) for code in range(values)]  # Quicker for a few.


def convert(cells: Cells, function: Callable[[Any], Any]) -> tuple[list[Any], Array | None]:
    """The function's results for `distinct(cells)`. Its ValueError becomes a CellError."""
    values, codes = distinct(cells)
    results: list[Any] = []
    try:
        for value in values:
            results.append(function(value))
    except ValueError as error:
        index = len(results)
        row = index if codes is None else int(np.argmax(codes == index))
        raise CellError(row, values[index], error) from None
    return results, codes


def convert_to_array(cells: Cells, function: Callable[[Any], Any], dtype: Any = float) -> Array:
    """The function's result for each row."""
    results, codes = convert(cells, function)
    array = np.array(results, dtype)
    return array if codes is None else array.take(codes)


@dataclass(frozen=True)
class Table:
    """Some consecutive rows of a file or a request."""

    size: int
    columns: Sequence[Cells]
    place: Place
    names: Sequence[str] | None = None
    labels: Cells | None = field(default=None, kw_only=True)
    """The labels, in a format that keeps them apart from the columns."""
    from_file: bool = field(default=True, kw_only=True)
    """Whether there are options that a message can name, as there are none in a request."""
    advice: str = field(default="", kw_only=True)
    """What else to do about a feature that does not fit its column, if its kind was inferred."""

    def blame(self, column: str, error: CellError, advice: str = "") -> InputError:
        """The error with its row and column named."""
        option = f". To settle it, pass {error.option}" if error.option and self.from_file else ""
        where = f"{self.place(error.row)}, column {show(column)}"
        return InputError(f"{where}: {error}{option}{advice}")

    def take(self, rows: Array) -> "Table":
        """The rows with these numbers, under their old names."""
        return replace(
            self,
            size=len(rows),
            columns=[take(cells, rows) for cells in self.columns],
            place=lambda row: self.place(int(rows[row])),
            labels=None if self.labels is None else take(self.labels, rows),
        )
