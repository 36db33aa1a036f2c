"""What one column has shown so far, in bounded memory, and the kind that it therefore is."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse, islice, pairwise
from typing import Any

import numpy as np

from peer.schema.columns import Column, Kind
from peer.schema.hashing import UNSPACED, category_hash, mix
from peer.schema.table import Cells, distinct, occurrences
from peer.schema.values import BOOLEANS, fold, is_date, is_gap, is_number, to_days, to_number

_MOST_VALUES = 5000
_HEAD = 1000
_MOST_CATEGORY_SLOTS = 8192
_ID_NAME = re.compile(r"(^|[ _.-])(id|uuid|guid)$|^id[ _.-]|^(index|idx|no\.?|#|row|unnamed: 0)$")
_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")


@dataclass(frozen=True)
class Choice:
    """A column as inferred, with the reason if it is left out."""

    column: Column
    reason: str = ""


class Tally:
    """Counts a column's values until it has seen enough different ones."""

    def __init__(self) -> None:
        self.counts = Counter[Any]()
        self.floats = 0
        """The number of cells that came already parsed, and so are not in `counts`."""
        self.head: list[Any] = []
        self.nested = False

    def add(self, cells: Cells) -> None:
        """Take in the next cells of the column."""
        if isinstance(cells, np.ndarray):
            self.head += cells[: _HEAD - len(self.head)].tolist()
            self.floats += len(cells) - int(np.count_nonzero(np.isnan(cells)))
        elif len(self.counts) < _MOST_VALUES and not self.nested:
            values, codes = distinct(cells)
            room = _HEAD - len(self.head)
            if codes is None:
                self.head += values[:room]
            else:
                self.head += [values[code] for code in codes[:room].tolist()]
            try:
                counts = (
                    values
                    if codes is None
                    else dict(zip(values, occurrences(codes, len(values)), strict=True))
                )
                self.counts.update(counts)
            except TypeError:
                self.nested = True

    @property
    def empty(self) -> bool:
        """Whether the column has had nothing but gaps."""
        return not (self.floats or self.nested) and all(map(is_gap, self.counts))

    def choose(self, name: str) -> Choice:
        """The kind of the column, if it has this name."""
        counts = Counter({value: n for value, n in self.counts.items() if not is_gap(value)})
        if self.nested:
            return Choice(Column(name, Kind.IGNORE), "it holds lists or objects")
        if self.empty:
            return Choice(Column(name, Kind.IGNORE), "it is empty")
        if not self.floats and all(map(_is_boolean, counts)):
            return Choice(Column(name, Kind.BOOLEAN))
        named_id = bool(_ID_NAME.search(fold(re.sub("([a-z])(I[dD])$", r"\1_\2", name))))
        if _mostly(is_number, counts, self.floats) or _measures(counts):
            if self._counts_rows() or (named_id and self._all_differ()):
                return Choice(Column(name, Kind.IGNORE), "it looks like an ID")
            return Choice(Column(name, Kind.NUMBER))
        if _mostly(is_date, counts):
            return Choice(Column(name, Kind.DATE, _day_first(counts)))
        words = sum(len(_WORD.findall(str(value))) for value in counts) / len(counts)
        variety = len(counts) / counts.total()
        if (words >= 1.5 and variety > 0.5) or (words >= 4 and len(counts) > 50):
            return Choice(Column(name, Kind.TEXT))
        if variety > 0.9 and (named_id or len(counts) >= 20):
            return Choice(Column(name, Kind.IGNORE), "it looks like an ID")
        return Choice(Column(name, Kind.CATEGORY))

    def _all_differ(self) -> bool:
        return len(set(self.head)) > 0.9 * len(self.head)

    def _counts_rows(self) -> bool:
        """Whether it goes 1, 2, 3. In a sorted file such a column gives the label away."""
        try:
            steps = (b - a == 1 for a, b in pairwise(map(to_number, self.head)))
            return len(self.head) >= 10 and to_number(self.head[0]) in (0, 1) and all(steps)
        except ValueError:
            return False


def _is_boolean(value: Any) -> bool:
    return isinstance(value, bool) or (isinstance(value, str) and fold(value) in BOOLEANS)


def _mostly(test: Callable[[Any], bool], counts: Counter[Any], passed: int = 0) -> bool:
    """A few cells that fail are slips, to be reported by their lines. More make it another kind."""
    total, failed = counts.total() + passed, 0
    for value, count in counts.items():
        failed += 0 if test(value) else count
        if failed > max(total / 20, 2) or failed >= total / 2:
            return False
    return True


def _measures(counts: Counter[Any]) -> bool:
    """Many numbers beside a few words, however common, such as "<0.5", are still no categories."""
    words = filterfalse(is_number, counts)
    return len(counts) > 25 and len(list(islice(words, 4))) < 4


def _day_first(counts: Counter[Any]) -> bool | None:
    """The order under which more of the dates exist. With no evidence, nothing is guessed."""
    days, months = (sum(map(partial(_exists, day_first=o), counts)) for o in (True, False))
    return None if days == months else days > months


def _exists(value: Any, day_first: bool) -> bool:
    try:
        to_days(value, day_first)
    except ValueError:
        return False
    return True


def width_for(categories: dict[str, Counter[Any]]) -> int:
    """A small width at which hardly any cell shares its slot with a more common category."""
    if not categories:
        return 0
    merged = {name: Counter[int]() for name in categories}
    for name, counts in categories.items():
        for value, count in counts.items():
            merged[name][category_hash(value)] += count
    mixed = np.concatenate([mix(np.fromiter(c, np.uint32), name) for name, c in merged.items()])
    shares = np.array([n / c.total() for c in merged.values() for n in c.values()])

    def loss(width: int) -> float:
        kept = np.zeros(width)
        np.maximum.at(kept, mixed % np.uint64(width), shares)
        return max(float(shares.sum() - kept.sum()) / len(merged), 0.001)

    # Even the narrowest leaves most slots free, for categories that the file does not have.
    narrowest = min(max(3 * len(shares), 32), _MOST_CATEGORY_SLOTS)
    return min(range(narrowest, 2 * narrowest, max(narrowest // 256, 1)), key=loss)
