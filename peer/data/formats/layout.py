"""How a delimited file is laid out, judged from its head: separator, title, header, decimals."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Literal

from peer.data.files import MAX_LINE
from peer.data.formats.base import made_up_name
from peer.data.values import BOOLEANS, fold, is_date, is_gap, is_number, readings, tidy

Record = tuple[int, list[str]]
"""The index of a row's first line, and its fields."""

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


def split(lines: Sequence[str], separator: str, quoted: bool = True) -> Iterator[Record]:
    """The rows that are not blank. A csv.Error has the index of the row's line as its last arg."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    csv.field_size_limit(MAX_LINE)
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(
        lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True
    )
    line = 0
    try:
        for fields in reader:
            # Separators alone are what a spreadsheet leaves of an empty row.
            if any(map(str.strip, fields)):
                yield line, fields
            line = reader.line_num
    except csv.Error as error:
        raise csv.Error(*error.args, line) from None


def records_of(lines: Sequence[str], separator: str) -> list[Record]:
    """The rows, with quotes taken as plain characters where they cannot be CSV's quoting.

    Tab-separated text is often written with no quoting, and there a stray quote must not swallow
    the rows that follow it.
    """
    try:
        records, error = list(split(lines, separator)), None
    except csv.Error as caught:
        records, error = [], caught
    if error or any("\n" in field for _, fields in records for field in fields):
        plain = list(split(lines, separator, quoted=False))
        if len({len(fields) for _, fields in plain}) == 1 and (error or len(plain[0][1]) > 1):
            return [(line, [_unquote(field) for field in fields]) for line, fields in plain]
    if error:
        raise error
    return records


def _unquote(field: str) -> str:
    inside = field.rstrip()[1:-1]
    whole = field.rstrip() == f'"{inside}"' and '"' not in inside.replace('""', "")
    return inside.replace('""', '"') if whole else field


def find_layout(lines: Sequence[str], known: Collection[str], lone_text: bool) -> Layout:
    """The layout of the file that starts with these lines.

    `known` has folded names that a header would have. With `lone_text` a row may be one sentence,
    whose spaces and commas separate nothing.
    """
    separator, records, width = _separate(lines, lone_text)
    if not records:
        return Layout(separator, width, None, 0, 0, 0, None)
    titles = _count_titles(records, width, known)
    rows = [fields for _, fields in records[titles:]]
    body = [fields for fields in rows[1:] if len(fields) == width]
    names = None
    if len(rows[0]) in (width, width - 1) and _is_header(_padded(rows[0], body), body, known):
        names = _padded(rows[0], body)
    else:
        body = [fields for fields in rows if len(fields) == width]
    first = titles + (names is not None)
    start = records[first][0] if first < len(records) else len(lines)
    spare = 0
    while spare < width - 1 and not any(
        fields[-1 - spare].strip() for fields in [names or [""] * width, *body]
    ):
        spare += 1
    decimal = _decimal_mark(lines[start:], body, separator)
    return Layout(separator, width, names and _unique(names), titles, start, spare, decimal)


def _sample(lines: Sequence[str], separator: str) -> list[Record]:
    try:
        return records_of(lines[: _SAMPLE * 5], separator)[:_SAMPLE]
    except csv.Error as error:  # The sample may end inside quotes, or the file may be broken.
        before = records_of(lines[: error.args[-1]], separator)
        return (before or list(islice(split(lines, separator, quoted=False), _SAMPLE)))[:_SAMPLE]


def _separate(lines: Sequence[str], lone_text: bool) -> tuple[str, list[Record], int]:
    """The separator that gives most rows one width. Spaces count only if nothing else does."""
    for separators in (_SEPARATORS, "" if lone_text else " "):
        best: tuple[str, list[Record], int] | None = None
        best_share = 0.7 if lone_text else 0.3 if separators == _SEPARATORS else 0.6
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


def _count_titles(records: Sequence[Record], width: int, known: Collection[str]) -> int:
    """Rows above the table: short or mostly empty, and either above a header or plain words."""
    rows = [fields for _, fields in records]
    filled = [sum(bool(field.strip()) for field in fields) for fields in rows]
    most = max((n for n, f in zip(filled, rows, strict=True) if len(f) == width), default=0)
    count = 0
    while count < min(_MOST_TITLES, len(rows) - 1):
        fields = rows[count]
        comment = fields[0].startswith(("#", "sep=")) and len(fields) != width
        if not (comment or len(fields) != width or filled[count] <= most / 2):
            break
        count += 1
    body = [fields for fields in rows[count + 1 :] if len(fields) == width]
    if count and len(rows[count]) == width and _is_header(rows[count], body, known):
        return count
    words = 0
    while words < count and not any(map(_is_typed, rows[words])):
        if len(rows[words]) == width - 1 > 1 or (width == 2 and len(rows[words]) == 2):
            break  # A header that names all columns but one, or a row with a gap.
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


def _is_header(first: list[str], body: Sequence[list[str]], known: Collection[str]) -> bool:
    """Each column votes: a word above numbers, or above repeated other words, is a name."""
    folded = [fold(field) for field in first]
    if any(name in known and not _is_typed(name) for name in folded):
        return True
    if not body:
        return not known and not any(map(_is_typed, first))
    counting = [int(name) for name in folded if name.isdecimal() and len(name) < 5]
    if len(counting) >= 3 and all(b == a + 1 for a, b in pairwise(counting)):
        # pandas names columns 0, 1, 2 and people name them by year. Data may count too, though.
        others = [name for name in folded if not name.isdecimal()]
        if not any(map(_is_typed, others)) and not all(
            field.strip().isdecimal() or not _is_typed(field) for row in body for field in row
        ):
            return True
    votes = 0.0
    for place, field in enumerate(first):
        below = [fields[place].strip() for fields in body[:50] if not is_gap(fields[place])]
        if is_gap(field) or not below:
            continue
        if sum(map(_is_typed, below)) > len(below) / 2:
            votes += -1 if _is_typed(field) else 1
        elif any(field.strip() == fields[place].strip() for fields in body):
            votes -= 1
        elif len(set(below)) < len(below):
            # A rare category is no name, so it takes less than any other evidence to outvote this.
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
        for field in fields:
            if "," in field or (separator != "," and "." in field):
                found = readings(field)
                marks.update(found.keys() if len(found) == 1 else ())
    if marks:
        return marks.most_common(1)[0][0]
    if separator == ";" and any(re.search(r"\d,\d", line) for line in lines):
        return ","
    return "." if separator == "," else None
