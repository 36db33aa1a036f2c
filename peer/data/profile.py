"""What one column has shown so far, in bounded memory, and the kind that it therefore is."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise
from typing import Any

import numpy as np

from peer.schema.columns import Column, Kind
from peer.schema.dates import is_date
from peer.schema.hashing import UNSPACED, category_hash
from peer.schema.numbers import FACTORS, MAGNITUDES, fits, is_number, parse, to_number, unit_key
from peer.schema.table import Cells, distinct, occurrences
from peer.schema.values import BOOLEANS, fold, is_gap

FEWEST_SHARED = 5
"""A category with fewer rows may point to a person, so a config for others does not list it."""

_MOST_VALUES = 5000
_HEAD = 1000
_MOST_SPARE = 4096
_ID_NAME = re.compile(r"(^|[ _.-])(id|uuid|guid)$|^id[ _.-]|^(index|idx|no\.?|#|row)$")
_INDEX_NAME = re.compile(r"unnamed: 0(\.\d+)?|__index_level_\d+__")
_YEAR_NAME = re.compile(r"year|^yr$|jahr|année|año")
_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")


@dataclass(frozen=True)
class Choice:
    """A column as inferred, with the reason if that may surprise."""

    column: Column
    reason: str = ""


class Profile:
    """Counts a column's values until it has seen enough different ones."""

    def __init__(self, gaps: tuple[str, ...] = ()) -> None:
        self.counts = Counter[Any]()
        self.lows: set[float] = set()
        """The least of each piece that came already parsed, and so is not in `counts`."""
        self.head: list[Any] = []
        self.nested = False
        self._gaps = Column("", gaps=gaps)

    def add(self, cells: Cells) -> None:
        """Take in the next cells of the column."""
        room = _HEAD - len(self.head)
        if isinstance(cells, np.ndarray):
            self.head += cells[:room].tolist()
            if (low := float(np.fmin.reduce(cells))) == low and len(self.lows) < _HEAD:
                self.lows.add(low)
        elif len(self.counts) < _MOST_VALUES and not self.nested:
            values, codes = distinct(cells)
            self.head += (
                values[:room] if codes is None else [values[c] for c in codes[:room].tolist()]
            )
            try:
                if codes is None:
                    self.counts.update(values)
                else:
                    self.counts.update(
                        dict(zip(values, occurrences(codes, len(values)), strict=True))
                    )
            except TypeError:
                self.nested = True

    def values(self) -> Counter[Any]:
        """The counts of all but the gaps."""
        respell = self._gaps.respell
        return Counter({v: n for v, n in self.counts.items() if not is_gap(respell(v))})

    @property
    def empty(self) -> bool:
        """Whether the column has had nothing but gaps."""
        return not (self.lows or self.nested) and all(map(is_gap, self.counts))

    def choose(self, name: str, unnamed: bool = False) -> Choice:
        """The kind of the column. `unnamed` is for the first, if the header has no name for it."""
        counts, key = self.values(), fold(re.sub("([a-z])(I[dD])$", r"\1_\2", name))
        ignored = partial(Choice, Column(name, Kind.IGNORE))
        if self.nested:
            return ignored("it holds lists or objects")
        if not (counts or self.lows):
            return ignored("it is empty")
        if not self.lows and _are_booleans(counts):
            return Choice(Column(name, Kind.BOOLEAN))
        index, named_id = unnamed or bool(_INDEX_NAME.fullmatch(key)), bool(_ID_NAME.search(key))
        unit = unit_of(counts)
        if self.lows or _mostly(partial(_is_plain, unit=unit), counts) or _measures(counts):
            if index and all(re.fullmatch(r"\d+(\.0)?", str(value).strip()) for value in counts):
                return ignored("it looks like an ID, as an index that pandas or R wrote")
            if self._counts_rows() and not _YEAR_NAME.search(key):
                return ignored("it looks like an ID, as it counts the rows")
            if named_id and len(set(self.head)) > 0.9 * len(self.head):
                return ignored("it looks like an ID, by its name and as its values differ")
            if self.lows or not _are_codes(counts):
                return Choice(Column(name, unit=unit))
            return Choice(Column(name, Kind.CATEGORY), "it has codes with leading zeros")
        if _mostly(is_date, counts):
            return Choice(Column(name, Kind.DATE))
        words = sum(len(_WORD.findall(str(value))) for value in counts) / len(counts)
        variety = len(counts) / counts.total()
        if (words >= 1.5 and variety > 0.5 and not index) or (words >= 4 and len(counts) > 50):
            return Choice(Column(name, Kind.TEXT))
        if variety > 0.9 and (index or named_id or len(counts) >= 20):
            return ignored("it looks like an ID, as hardly any of its values repeats")
        return Choice(Column(name, Kind.CATEGORY))

    def with_slots(self, column: Column, fewest: int, least_spare: int) -> Column:
        """The category column with a slot for each value that has so many rows, and spare ones."""
        counts = Counter[int]()
        for value, count in self.counts.items():
            counts[category_hash(self._gaps.respell(value))] += count
        del counts[category_hash(None)]
        listed = sorted(hashed for hashed, n in counts.most_common(_MOST_VALUES) if n >= fewest)
        # Other rows will bring other values, and these should seldom meet. A power of two says
        # little about how many were left out.
        wanted = max(least_spare, len(listed) // 2, 8 * (len(counts) - len(listed)))
        spare = min(1 << (wanted - 1).bit_length(), _MOST_SPARE)
        return replace(column, hashes=tuple(listed), spare=spare)

    def _counts_rows(self) -> bool:
        """Whether it goes 7, 8, 9. In a sorted file such a column gives the label away."""
        try:
            numbers = map(to_number, self.head)
            return len(self.head) >= 10 and all(b == a + 1 == int(b) for a, b in pairwise(numbers))
        except (ValueError, OverflowError):
            return False


def unit_of(counts: Counter[Any]) -> str | None:
    """The unit that the column's numbers are written with."""
    texts = [v for v in islice(counts, _HEAD) if isinstance(v, str) and not _is_bare(v)]
    units = Counter(written.unit for written in map(parse, texts) if written and written.unit)
    if symbols := [unit for unit, _ in units.most_common() if fits(unit, None)]:
        return symbols[0]
    # A few values with a letter after them, such as 3G and 4G, are names.
    if not units or (len(counts) <= 5 and not any(re.search(r"\d[ :]", text) for text in texts)):
        return None
    seen, unit = min(len(counts), _HEAD), units.most_common(1)[0][0]
    if all(u.lower() in FACTORS for u in units) and units.total() > 2 and units[unit] < seen:
        return MAGNITUDES
    alike = sum(n for other, n in units.items() if unit_key(other) == unit_key(unit))
    return unit if alike > seen / 2 or alike == units.total() > 2 else None


def _is_bare(text: str) -> bool:
    return text.strip("0123456789.,- ") == ""


def _is_plain(value: Any, unit: str | None) -> bool:
    """Whether it is a number in this unit. Limits are not, as a few of them name ranges."""
    if isinstance(value, str) and not _is_bare(value) and (written := parse(value)):
        return fits(written.unit, unit) and not written.limit
    return is_number(value)


def _are_booleans(counts: Counter[Any]) -> bool:
    """A lone F is more likely to be a sex."""
    words = {fold(str(value)) for value in islice(counts, 30)}
    return words <= {*BOOLEANS, "y", "n"} or words == {"t", "f"}


def _are_codes(counts: Counter[Any]) -> bool:
    """Postal codes and the like, which keep their leading zeros."""
    texts = [value.strip() if isinstance(value, str) else "" for value in counts]
    return all(map(str.isdecimal, texts)) and any(t[0] == "0" and len(t) > 3 for t in texts)


def _mostly(test: Callable[[Any], bool], counts: Counter[Any]) -> bool:
    """A few cells that fail are slips, to be reported by their lines. More make it another kind."""
    total, failed = counts.total(), 0
    for value, count in counts.items():
        failed += 0 if test(value) else count
        if failed > max(total / 20, 2) or failed >= total / 2:
            return False
    return True


def _measures(counts: Counter[Any]) -> bool:
    """Many numbers beside a few words or in a few units, however common, are no categories."""
    words, units = 0, set()
    for value in counts:
        written = parse(str(value))
        words += not written
        units.add(written and unit_key(written.unit))
        if words > 5 or len(units - {None, ""}) > 2:
            return False
    fractions = any(isinstance(value, float) or "." in str(value) for value in counts)
    return len(counts) > max(12 if fractions else 25, 5 * words)
