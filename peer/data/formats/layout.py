"""How a delimited file is laid out, judged from its head: separator, titles and header."""

import csv
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from peer.data.formats.fields import Record, records_of, split
from peer.data.formats.headers import Body, is_further_header, is_header, is_typed
from peer.data.options import Reading
from peer.errors import InputError
from peer.schema.columns import MAX_COLUMNS, Kind
from peer.schema.labels import label_key, listing, rough
from peer.schema.numbers import is_number
from peer.schema.schema import Schema
from peer.schema.values import fold, to_text

NO_SEPARATOR = "\x1f"
_SEPARATORS = "\t;,|"  # A tie goes to the earlier: decimal commas come with semicolons.
_SAMPLE = 200
_MOST_TITLES = 20


@dataclass(frozen=True)
class Layout:
    """What `find_layout` found."""

    separator: str
    width: int
    header: list[str] | None = None
    header_rows: Sequence[list[str]] = ()
    """As they were written, which is how joined files repeat them."""
    titles: int = 0
    """The number of lines with text above the table."""
    start: int = 0
    """The number of lines before the first row of data."""
    spare: int = 0
    integers: frozenset[int] = frozenset()
    """The columns whose head has nothing but digits."""


def find_layout(
    name: str, lines: Sequence[str], names: Collection[str], schema: Schema | None, told: Reading
) -> Layout:
    """The layout of the file that starts with these lines, whose header may have these names."""
    known = {fold(name) for name in names}
    judge = partial(is_header, known=known, guess=schema is None)
    separator, records, width = _separate(lines, told.separator)
    if schema and not told.separator and _is_one_column(records, schema):
        separator, records, width = NO_SEPARATOR, _sample(lines, NO_SEPARATOR), 1
    if not records:
        return Layout(separator, width)
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has {width:,} columns, more than the limit of {MAX_COLUMNS:,}")
    titles = _count_titles(records, width, judge) if told.skip_lines is None else 0
    rows = [fields for _, fields in records[titles:]]

    def below(count: int) -> Body:
        return [row[:width] for row in rows[count:] if _fills(row, width)]

    def open_question(row: int, what: str, options: str) -> InputError:
        line, fields = records[titles + row]
        return InputError(
            f"{name}, line {line + 1} may be {what} or a row: {listing(fields)}. "
            f"Say which with {options}"
        )

    count = told.header_rows
    if count is None:
        first, headed = _padded(rows[0], width, below(1)), told.header
        if headed is None:
            headed = len(first) == width and judge(first, below(1))
        if headed is None and len(rows[0]) == width:
            raise open_question(0, "a header", "--header or --no-header")
        count = int(headed is not False)  # A line that is cut unlike the rows is none of them.
        while 0 < count < len(rows) and _fills(rows[count], width):
            if (further := is_further_header(rows[count][:width], below(count + 1))) is None:
                raise open_question(count, "more of the header", "--header-rows N")
            if not further:
                break
            count += 1
    body = below(count)
    headers = [_padded(row, width, body) for row in rows[:count]]
    # Of several, the one with the names that the user or the config gives.
    header = max(headers, key=lambda row: len(known.intersection(map(fold, row))), default=None)
    if header and len(header) != width:
        raise InputError(f"{name}: the header has {len(header)} fields, but the rows have {width}")
    start = records[titles + count][0] if count < len(rows) else len(lines)
    spare = 0
    while spare < width - 1 and not any(
        fields[-1 - spare].strip() for fields in [header or [""] * width, *body]
    ):
        spare += 1
    columns = enumerate(zip(*body, strict=True))
    integers = frozenset(place for place, fields in columns if "".join(fields).isdecimal())
    return Layout(separator, width, header, rows[:count], titles, start, spare, integers)


def _fills(fields: list[str], width: int) -> bool:
    """Whether the row has this width, but for trailing separators."""
    return len(fields) >= width and not any(map(str.strip, fields[width:]))


def _padded(names: list[str], width: int, body: Body) -> list[str]:
    """R leaves its row names out of the header, and a trailing separator may be on either side."""
    if len(names) == width - 1 and body:
        return ["", *names] if any(fields[-1].strip() for fields in body) else [*names, ""]
    return names[:width] if _fills(names, width) else names


def _sample(lines: Sequence[str], separator: str) -> list[Record]:
    try:
        return records_of(lines[: _SAMPLE * 5], separator)[:_SAMPLE]
    except csv.Error as error:  # The sample may end inside quotes, or the file may be broken.
        before = records_of(lines[: error.args[-1]], separator)
        return (before or list(islice(split(lines, separator, quoted=False), _SAMPLE)))[:_SAMPLE]


def _is_one_column(records: Sequence[Record], schema: Schema) -> bool:
    """Whether rows are the schema's one feature alone, so that its commas separate nothing."""
    if records and tuple(map(schema.find, records[0][1])) == schema.features[:1] == schema.features:
        return True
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


def _separate(lines: Sequence[str], told: str | None) -> tuple[str, list[Record], int]:
    """The separator that gives most rows one width. Spaces count only if nothing else does."""
    for separators, least_share in [(told, 0.0)] if told else [(_SEPARATORS, 0.3), (" ", 0.6)]:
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
    return told or NO_SEPARATOR, _sample(lines, told or NO_SEPARATOR), 1


def _count_titles(records: Sequence[Record], width: int, judge: Callable[..., bool | None]) -> int:
    """Rows above the table: short or mostly empty, and either above a header or plain words."""
    rows = [fields for _, fields in records]
    filled = [sum(bool(field.strip()) for field in fields) for fields in rows]
    most = max((n for n, f in zip(filled, rows, strict=True) if len(f) == width), default=0)
    count = 0
    while count < min(_MOST_TITLES, len(rows) - 1):
        if _fills(rows[count], width) and filled[count] > most / 2:
            break
        count += 1
    body = [fields for fields in rows[count + 1 :] if len(fields) == width]
    if count and _fills(rows[count], width) and judge(rows[count][:width], body):
        return count
    words = 0
    while words < count and not any(map(is_typed, rows[words])):
        if len(rows[words]) >= width - 1 and (filled[words] > 1 or len(rows[words]) == 2):
            break  # A header that names all columns but one, or a row with gaps.
        words += 1
    return words
