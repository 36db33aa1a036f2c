"""The kinds of column, and how the cells of each become numbers."""

import struct
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from peer.rows import MAX_MAGNITUDE, Array, Sparse, bounds_of
from peer.schema.table import CellError, Cells, convert, convert_to_array
from peer.schema.values import to_boolean, to_days, to_number

MAX_COLUMNS = 20_000
MAX_INDEX = 2**32 - 1
TOO_LARGE = f"is too large: numbers must be finite and within ±{MAX_MAGNITUDE:g}"


class Kind(StrEnum):
    """What a column holds, by its name in cluster.toml."""

    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    CATEGORY = "category"
    TEXT = "text"
    SPARSE = "sparse"
    LABEL = "label"
    IGNORE = "ignore"


DENSE = frozenset({Kind.NUMBER, Kind.BOOLEAN, Kind.DATE})
HASHED = frozenset({Kind.CATEGORY, Kind.TEXT, Kind.SPARSE})


@dataclass(frozen=True)
class Column:
    """One column of the user's table."""

    name: str
    kind: Kind = Kind.NUMBER
    day_first: bool | None = None
    """How to read a date such as 01/02/2024, which is refused if this is not known."""
    bounds: tuple[float, float] | None = None
    """The public range of the values, which differential privacy needs."""
    zero_based: bool = False
    """Whether a sparse column's indices start at 0, which a list or a matrix cannot tell."""

    def numbers(self, cells: Cells, decimal: str | None) -> Array:
        """A float for each cell of a dense column or a numeric label, NaN for a gap."""
        if self.kind is Kind.BOOLEAN:
            return convert_to_array(cells, to_boolean)
        if self.kind is Kind.DATE:
            return convert_to_array(cells, partial(to_days, day_first=self.day_first))
        if isinstance(cells, list | tuple):
            with suppress(struct.error):  # JSON's numbers, with no gap or text among them.
                cells = np.frombuffer(bytearray(struct.pack(f"{len(cells)}d", *cells)))
        if not isinstance(cells, np.ndarray):
            cells = convert_to_array(cells, partial(to_number, decimal=decimal))
        if not in_range(cells):
            row = int(np.argmax(np.abs(cells) > MAX_MAGNITUDE))
            raise CellError(row, float(cells[row]), TOO_LARGE)
        return cells


def in_range(numbers: Array) -> bool:
    """Whether learners can take all of these. Gaps pass."""
    surely = np.vdot(numbers, numbers) < MAX_MAGNITUDE  # Three times as quick as a look at each.
    return bool(surely) or not np.count_nonzero(np.abs(numbers) > MAX_MAGNITUDE)


def entries_of(cells: Cells, zero_based: bool = False) -> Sparse:
    """A sparse column's entries, by the user's own indices."""
    if isinstance(cells, Sparse):
        return cells
    rows, codes = convert(cells, partial(_entries, first=0 if zero_based else 1))
    entries = Sparse(
        bounds_of(np.array([len(row) for row in rows], np.int64)),
        np.fromiter(chain.from_iterable(rows), np.int64),
        np.fromiter(chain.from_iterable(row.values() for row in rows), np.float64),
    )
    return entries if codes is None else entries.take(codes)


def _entries(value: Any, first: int) -> dict[int, float]:
    """From {"6": 0.5}, or from a list of all the values, whose indices count from `first`."""
    try:
        pairs = enumerate(value, first) if isinstance(value, list) else (value or {}).items()
        entries = {int(index): float(number) for index, number in pairs if number}
    except (AttributeError, TypeError, ValueError, OverflowError):
        raise ValueError('is not indices and values such as {"6": 0.5, "15": 1}') from None
    if not all(0 <= index <= MAX_INDEX for index in entries):
        raise ValueError(f"has an index outside 0 to {MAX_INDEX}")
    if not all(abs(number) <= MAX_MAGNITUDE for number in entries.values()):
        raise ValueError(TOO_LARGE)
    return entries
