"""Rows of totals, which a spreadsheet keeps among its data and nobody means to learn from."""

import math
import re
from collections.abc import Iterator, Sequence

from peer.schema.numbers import plain_number

_NAME = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt)( ?\(.*\))?:?", re.IGNORECASE)
_FEWEST_ADDED = 3  # Fewer numbers add up to another by chance.

Fields = Sequence[str]


def is_called_total(field: str) -> bool:
    """Whether the field is a word for a total."""
    return bool(_NAME.fullmatch(field.strip().strip('"')))


def find_total(rows: Sequence[Fields], width: int, whole: bool) -> int | None:
    """The place of a row of totals. Sums can be checked if the rows start the table (`whole`)."""
    *above, last = rows
    if is_called_total(last[0]):
        new = all(row[0].strip() != last[0].strip() for row in above)
        largest = any(total > max(column) for total, column in _columns(last, above))
        if not all(map(str.strip, last[:width])) or (new and largest and len(above) > 1):
            return len(above)
    # A table's totals stand first or last, or above a few other summaries.
    for place in sorted({0, *range(len(rows))[-5:]}) if whole else ():
        others = rows[:place] or rows[1:]
        sums = (
            math.isclose(total, sum(column), rel_tol=1e-6)
            and sum(map(bool, column)) >= _FEWEST_ADDED
            for total, column in _columns(rows[place], others)
        )
        if any(map(is_called_total, rows[place])):
            if any(sums):
                return place
        elif len(others) >= 5 and next(sums, False) and all(sums):
            return place
    return None


def _columns(row: Fields, others: Sequence[Fields]) -> Iterator[tuple[float, list[float]]]:
    """Each of the row's numbers but 0, with the rest of its column."""
    for place, field in enumerate(row):
        if others and (total := _number(field)):
            yield total, [_number(other[place]) for other in others]


def _number(field: str) -> float:
    try:
        return float(field)
    except ValueError:
        return plain_number(field) or plain_number(field.replace(".", "").replace(",", ".")) or 0
