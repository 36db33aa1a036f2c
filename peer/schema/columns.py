"""The kinds of column, and how the cells of each become numbers."""

import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from peer.rows import MAX_MAGNITUDE, Array, Sparse, bounds_of
from peer.schema.dates import to_days
from peer.schema.hashing import category_hash
from peer.schema.numbers import PERCENT, plain_number, to_number
from peer.schema.table import CellError, Cells, Coded, convert, convert_to_array, distinct
from peer.schema.values import to_boolean, to_text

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
    """One column of the user's table. docs/configuration.md describes each field."""

    name: str
    kind: Kind = Kind.NUMBER
    _: KW_ONLY
    # What a model's weights stand for, on which all sites must agree.
    values: tuple[Any, ...] = ()
    hashes: tuple[int, ...] = ()
    spare: int = 0
    """With any spare slots, a category column has slots of its own: see `listed`."""
    max_index: int | None = None
    # How values are written, in which sites may differ.
    decimal: str | None = None
    unit: str | None = None
    date_order: str | None = None
    years_from: int | None = None
    zero_based: bool = False
    gaps: tuple[str, ...] = ()
    spellings: tuple[tuple[str, Any], ...] = ()
    local_name: str | None = None
    absent: bool = False
    bounds: tuple[float, float] | None = None

    @cached_property
    def listed(self) -> dict[int, int]:
        """By its hash, the slot of the gap and of each listed category. Others share the spare."""
        hashes = {category_hash(None), *self.hashes, *map(category_hash, self.values)}
        return {hashed: slot for slot, hashed in enumerate(sorted(hashes))} if self.spare else {}

    @property
    def plain(self) -> bool:
        """Whether it takes a float as it is."""
        changes = self.unit == PERCENT or self.gaps or self.spellings
        return self.kind is Kind.NUMBER and not changes

    def respelt(self, cells: Cells) -> Cells:
        """The cells with None for its gap words, and with the shared spellings for a site's."""
        if not self._respellings or isinstance(cells, Sparse):
            return cells
        if isinstance(cells, np.ndarray) and not self.spellings:
            return np.where(np.isin(cells, self.gap_numbers), np.nan, cells)
        values, codes = distinct(cells)
        values = list(map(self.respell, values))
        return values if codes is None else Coded(lambda: (values, codes))

    def respell(self, value: Any) -> Any:
        """As `respelt`, for one value."""
        if not self._respellings or value is None or isinstance(value, list | dict):
            return value
        text = to_text(value)
        return self._respellings.get(text, self._respellings.get(text.casefold(), value))

    @cached_property
    def _respellings(self) -> dict[str, Any]:
        exact = dict.fromkeys(map(to_text, self.gaps)) | {to_text(k): v for k, v in self.spellings}
        return {text.casefold(): value for text, value in exact.items()} | exact

    @cached_property
    def gap_numbers(self) -> list[float]:
        """The numbers that stand for a gap."""
        return [number for number in map(plain_number, self.gaps) if number is not None]

    @property
    def read(self) -> Callable[[Any], float]:
        """From a respelt cell of a dense column or a numeric label to its number, NaN for a gap."""
        if self.kind is Kind.BOOLEAN:
            return to_boolean
        if self.kind is Kind.DATE:
            return partial(to_days, order=self.date_order, years_from=self.years_from)
        return partial(to_number, decimal=self.decimal, unit=self.unit)

    def numbers(self, cells: Cells) -> Array:
        """What `read` gives for each of these respelt cells."""
        if self.kind in (Kind.BOOLEAN, Kind.DATE):
            return convert_to_array(cells, self.read)
        if isinstance(cells, list | tuple):
            with suppress(struct.error):  # JSON's numbers, with no gap or text among them.
                cells = np.frombuffer(bytearray(struct.pack(f"{len(cells)}d", *cells)))
        if not isinstance(cells, np.ndarray):
            cells = convert_to_array(cells, self.read)
            if self.gaps:  # Spelt in another way, such as -999,0.
                cells[np.isin(cells, self.gap_numbers)] = np.nan
        elif self.unit == PERCENT:
            cells = cells / 100
        if not in_range(cells):
            row = int(np.argmax(np.abs(cells) > MAX_MAGNITUDE))
            raise CellError(row, float(cells[row]), TOO_LARGE)
        return cells

    def entries(self, cells: Cells) -> Sparse:
        """A sparse column's entries, without gaps or indices that have no weight."""
        entries = entries_of(cells, self.zero_based)
        kept = ~np.isnan(entries.values)
        if self.max_index is not None:
            kept &= (entries.indices <= self.max_index) & (entries.indices >= 1 - self.zero_based)
        if kept.all():
            return entries
        return Sparse(bounds_of(kept)[entries.bounds], entries.indices[kept], entries.values[kept])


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
    if any(abs(number) > MAX_MAGNITUDE for number in entries.values()):
        raise ValueError(TOO_LARGE)
    return entries
