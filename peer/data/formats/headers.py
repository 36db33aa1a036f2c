"""Whether a row of a delimited file names the columns, judged against the rows below it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from peer.schema.dates import is_date
from peer.schema.numbers import is_number, plain_number
from peer.schema.values import BOOLEANS, fold, is_gap

Body = Sequence[list[str]]

_USUAL_NAMES = {"category", "class", "id", "kind", "label", "name", "target", "text", "type"}
_STYLES = [re.compile(style) for style in (r"^[A-Z]", r"[a-z]", r"\d", r"[ _]", r"\?$")]
_MOST_COLUMNS, _MOST_ROWS = 200, 50
_ENOUGH_ROWS = 30  # Among fewer, a row may well have values that no other has.


@dataclass
class _Signs:
    """How many of the row's fields speak for a name, and how many for a value."""

    words: int = 0
    """Words above numbers."""
    numbers: int = 0
    """Numbers like those below them."""
    odd: int = 0
    """Whole numbers above fractions of another size."""
    repeated: int = 0
    new: int = 0
    """Words that a column of few values never has again."""
    unlike: int = 0
    """Words written in another style than all below them, or usual as names."""


@lru_cache(maxsize=1024)
def is_typed(field: str) -> bool:
    """Whether the field is a number, a boolean or a date."""
    return is_number(field) or fold(field) in BOOLEANS or is_date(field)


def is_header(first: list[str], body: Body, known: Collection[str], guess: bool) -> bool | None:
    """None if the file leaves it open. Without `guess`, all that a header can have is `known`."""
    matches = [field for field in first if fold(field) in known]
    if len(matches) > min(len(known), len(first)) / 2 and not all(map(is_typed, matches)):
        return True
    if (
        not guess
        and len(set(matches)) == len(first) > 1
        and (len(known) == len(first) or _counting(first))
    ):
        return True  # Names that are numbers, all in their places.
    if body.count(first) <= len(body) / 4:  # Joined files repeat their header.
        body = [fields for fields in body if fields != first]
    if not body:
        return guess and not any(map(is_typed, first))
    signs = _signs(first, body)
    if signs.words > signs.numbers + signs.repeated:
        return True
    if signs.repeated or not guess:
        alone = not (signs.repeated or signs.numbers)
        return alone and signs.new > 1 and len(body) >= _ENOUGH_ROWS
    if signs.odd > max(signs.numbers, 2) and signs.numbers:
        return None
    if signs.numbers:  # Numbers may be names, if the label's field is none of the labels.
        labels = Counter(fields[-1] for fields in body)
        lone = not is_typed(first[-1]) and not is_gap(first[-1]) and min(labels.values()) > 2
        return (fold(first[-1]) in _USUAL_NAMES or None) if lone else False
    if signs.new:
        return bool(signs.unlike or signs.odd or not first[-1] or len(body) >= _ENOUGH_ROWS) or None
    if signs.odd > 2:
        return (_counting(first) and signs.odd > 3) or None
    return not _USUAL_NAMES.isdisjoint(map(fold, first)) or signs.unlike == len(first) > 1


def is_further_header(row: list[str], body: Body) -> bool | None:
    """Whether the row below a header has more names, units or questions. None if it may."""
    if len(body) < 5 or any(map(is_typed, row)):
        return False
    signs = _signs(row, body)
    # Units may stand above one column alone. A lone word beside other values is a slip.
    enough = 1 if len(row) > 2 and sum(not is_gap(field) for field in row) == signs.words else 2
    if not signs.repeated and signs.words + min(signs.new, signs.unlike) >= enough:
        return True
    return None if signs.new == len(row) > 2 else False


def _signs(row: list[str], body: Body) -> _Signs:
    signs, counting = _Signs(), _counting(row)
    for place, field in list(enumerate(map(str.strip, row)))[-_MOST_COLUMNS:]:
        column = [fields[place].strip() for fields in body]
        below = [value for value in column[:_MOST_ROWS] if not is_gap(value)]
        if is_gap(field) or not below:
            continue
        if sum(n for value, n in Counter(below).items() if is_typed(value)) > len(below) / 2:
            if not is_typed(field):
                signs.words += 1
            elif field.isdecimal() and (counting or _stands_out(int(field), below)):
                signs.odd += 1
            else:
                signs.numbers += 1
        elif field in column:
            signs.repeated += 1
        else:
            signs.new += len(set(column)) <= 0.7 * len(column)
            signs.unlike += fold(field) in _USUAL_NAMES or _style(field) not in map(_style, below)
    return signs


def _counting(row: list[str]) -> bool:
    """pandas names columns 0, 1, 2, and people name them by year."""
    numbers = [int(field) for field in row if field.strip().isdecimal() and len(field) < 6]
    steps = all(b == a + 1 for a, b in pairwise(numbers))
    return len(numbers) >= 2 and steps and not 0 < numbers[0] < 1900


def _stands_out(number: int, below: Sequence[str]) -> bool:
    sizes = (abs(plain_number(value.replace(",", ".")) or 0) for value in below)
    fractions = sum("." in value or "," in value for value in below) > len(below) / 2
    return fractions and all(number > 2 * size for size in sizes)


def _style(field: str) -> list[bool]:
    return [bool(style.search(field)) for style in _STYLES]
