"""How a delimited file is laid out, judged from its head: separator, title, header, decimals."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise

from peer.data.formats.base import made_up_name
from peer.data.formats.fields import Record, records_of, split
from peer.errors import InputError
from peer.schema.columns import MAX_COLUMNS, Kind
from peer.schema.labels import label_key, rough
from peer.schema.schema import Schema
from peer.schema.values import BOOLEANS, fold, is_date, is_gap, is_number, readings, tidy, to_text

NO_SEPARATOR = "\x1f"
_SEPARATORS = "\t;,|"  # A tie goes to the earlier: decimal commas come with semicolons.
_SAMPLE = 200
_MOST_TITLES = 20


@dataclass(frozen=True)
class Layout:
    """What `find_layout` found."""

    separator: str
    width: int
    names: list[str] | None
    titles: int
    """The number of lines with text above the table."""
    start: int
    """The number of lines before the first row of data."""
    spare: int
    decimal: str | None
    integers: frozenset[int] = frozenset()
    """The columns whose head has nothing but digits."""


def find_layout(lines: Sequence[str], names: Collection[str], schema: Schema | None) -> Layout:
    """The layout of the file that starts with these lines, whose header may have these names."""
    known = {fold(name) for name in names}
    is_header = partial(_is_header, known=known, guess=schema is None)
    separator, records, width = _separate(lines)
    if schema and _is_sentences(records, schema):
        separator, records, width = NO_SEPARATOR, _sample(lines, NO_SEPARATOR), 1
    if not records:
        return Layout(separator, width, None, 0, 0, 0, None)
    if width > MAX_COLUMNS:
        raise InputError(f"the file has {width:,} columns, more than the limit of {MAX_COLUMNS:,}")
    titles = _count_titles(records, width, is_header)
    rows = [fields for _, fields in records[titles:]]
    body = [fields for fields in rows[1:] if len(fields) == width]
    header = None
    if len(rows[0]) in (width, width - 1) and is_header(_padded(rows[0], body), body):
        header = _padded(rows[0], body)
    else:
        body = [fields for fields in rows if len(fields) == width]
    first = titles + (header is not None)
    start = records[first][0] if first < len(records) else len(lines)
    spare = 0
    while spare < width - 1 and not any(
        fields[-1 - spare].strip() for fields in [header or [""] * width, *body]
    ):
        spare += 1
    decimal = _decimal_mark(lines[start:], body, separator)
    columns = enumerate(zip(*body, strict=True))
    integers = frozenset(place for place, fields in columns if "".join(fields).isdecimal())
    header = header and _unique(header)
    return Layout(separator, width, header, titles, start, spare, decimal, integers)


def _sample(lines: Sequence[str], separator: str) -> list[Record]:
    try:
        return records_of(lines[: _SAMPLE * 5], separator)[:_SAMPLE]
    except csv.Error as error:  # The sample may end inside quotes, or the file may be broken.
        before = records_of(lines[: error.args[-1]], separator)
        return (before or list(islice(split(lines, separator, quoted=False), _SAMPLE)))[:_SAMPLE]


def _is_sentences(records: Sequence[Record], schema: Schema) -> bool:
    """Whether rows are the schema's one text column alone, whose commas separate nothing."""
    kinds = [column.kind for column in schema.columns if column.kind is not Kind.LABEL]
    if kinds != [Kind.TEXT] or not records:
        return False
    names = {fold(column.name) for column in schema.columns}
    if any(names.issubset(map(fold, fields)) for _, fields in records[:_MOST_TITLES]):
        return False
    rows = [fields for _, fields in records if len(fields) > 1]
    if rows and fold(schema.features[0].name) in map(fold, rows[0]):
        return False
    classes = {rough(label_key(label)) for label in schema.classes}
    is_label = (lambda field: rough(to_text(field)) in classes) if classes else is_number
    labelled = sum(len(fields) == 2 and any(map(is_label, fields)) for fields in rows)
    return labelled <= len(records) / 2


def _separate(lines: Sequence[str]) -> tuple[str, list[Record], int]:
    """The separator that gives most rows one width. Spaces count only if nothing else does."""
    for separators, least_share in ((_SEPARATORS, 0.3), (" ", 0.6)):
        best: tuple[str, list[Record], int] | None = None
        best_share = least_share
        for separator in separators:
            records = _sample(lines, separator)
            # Titles come first, so later rows weigh more.
            weights = Counter[int]()
            for place, (_, fields) in enumerate(records):
                weights[len(fields)] += min(place + 1, _MOST_TITLES)
            for width, weight in weights.most_common(1):
                if width > 1 and weight / weights.total() > best_share:
                    best, best_share = (separator, records, width), weight / weights.total()
        if best:
            return best
    return NO_SEPARATOR, _sample(lines, NO_SEPARATOR), 1


def _count_titles(records: Sequence[Record], width: int, is_header: Callable[..., bool]) -> int:
    """Rows above the table: short or mostly empty, and either above a header or plain words."""
    rows = [fields for _, fields in records]
    filled = [sum(bool(field.strip()) for field in fields) for fields in rows]
    most = max((n for n, f in zip(filled, rows, strict=True) if len(f) == width), default=0)
    count = 0
    while count < min(_MOST_TITLES, len(rows) - 1):
        if len(rows[count]) == width and filled[count] > most / 2:
            break
        count += 1
    body = [fields for fields in rows[count + 1 :] if len(fields) == width]
    if count and len(rows[count]) == width and is_header(rows[count], body):
        return count
    words = 0
    while words < count and not any(map(_is_typed, rows[words])):
        if len(rows[words]) >= width - 1 and (filled[words] > 1 or len(rows[words]) == 2):
            break  # A header that names all columns but one, or a row with gaps.
        words += 1
    return words


def _padded(names: list[str], body: Sequence[list[str]]) -> list[str]:
    """R leaves its row names out of the header, and a trailing separator may be in rows alone."""
    if not body or len(names) == len(body[0]):
        return names
    return ["", *names] if any(fields[-1].strip() for fields in body) else [*names, ""]


def _is_typed(field: str) -> bool:
    """Whether the field is a number, a boolean or a date."""
    return is_number(field) or fold(field) in BOOLEANS or is_date(field)


def _is_header(
    first: list[str], body: Sequence[list[str]], known: Collection[str], guess: bool
) -> bool:
    """Each column votes: a word above numbers is a name, a number or a repeated word is data.

    With `guess`, a word that is not among the repeated ones below it counts a little too.
    """
    matches = [field for field in first if fold(field) in known]
    if len(matches) > min(len(known), len(first)) / 2 and not all(map(_is_typed, matches)):
        return True
    if not body:
        return guess and not any(map(_is_typed, first))
    # pandas names columns 0, 1, 2, and people name them by year.
    numbers = [int(field) for field in first if field.strip().isdecimal() and len(field) < 6]
    counting = len(numbers) >= 2 and all(b == a + 1 for a, b in pairwise(numbers))
    votes = 0.5 * (counting and guess and len(numbers) > 3 and not 0 < numbers[0] < 1900)
    for place, field in list(enumerate(first))[-_SAMPLE:]:
        below = [fields[place].strip() for fields in body[:50] if not is_gap(fields[place])]
        if is_gap(field) or not below or (counting and field.strip().isdecimal()):
            continue
        if sum(n for value, n in Counter(below).items() if _is_typed(value)) > len(below) / 2:
            votes += -1 if _is_typed(field) else 1
        elif any(field.strip() == fields[place].strip() for fields in body):
            votes -= 1
        elif guess and len(set(below)) < len(below):
            votes += 0.1
    return votes > 0


def _unique(names: list[str]) -> list[str]:
    """Names for all columns, no two alike."""
    taken: dict[str, str] = {}
    for place, written in enumerate(names):
        name = tidy(written.removeprefix("# ") if place == 0 else written) or made_up_name(place)
        while fold(name) in taken:
            name = f"{name}_{place + 1}"
        taken[fold(name)] = name
    return list(taken.values())


def _decimal_mark(lines: Sequence[str], body: Sequence[list[str]], separator: str) -> str | None:
    """The mark of the numbers that can be read in one way only, else the separator's usual one."""
    marks = Counter[str]()
    for fields in body:
        for field in fields[:_SAMPLE]:
            if "," in field or (separator != "," and "." in field):
                found = readings(field)
                marks.update(found.keys() if len(found) == 1 else ())
    if marks:
        return marks.most_common(1)[0][0]
    if separator == ";" and any(re.search(r"\d,\d", line) for line in lines):
        return ","
    return "." if separator == "," else None
