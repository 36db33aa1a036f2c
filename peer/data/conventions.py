"""How one input writes its numbers and dates.

An option comes first, then what the input itself plainly shows, then the config. If two readings
are left, the convention is UNDECIDED, and the first value that depends on it is refused.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from peer.data.options import Reading, find_column
from peer.schema import dates
from peer.schema.columns import Column, Kind
from peer.schema.numbers import PERCENT, Written, parse, plain_number
from peer.schema.values import UNDECIDED, show, to_text

Values = Sequence[Any]
"""Some of a column's values, once each."""

MARKS = {".": "a decimal point", ",": "a decimal comma"}

_WITNESSES = 5  # Of a column's decimal mark.
_SENTINEL = re.compile(r"(-9{2,}|9{3,})([.,](0+|9+))?")


def as_told(columns: Sequence[Column], reading: Reading) -> list[Column]:
    """The columns with the gaps, units and century that the options give."""
    names = [column.name for column in columns]
    units = {find_column(name, names, "--unit"): unit for name, unit in reading.unit.items()}
    told = []
    for place, column in enumerate(columns):
        changes: dict[str, Any] = {}
        if reading.gap and column.kind not in (Kind.IGNORE, Kind.SPARSE):
            changes["gaps"] = tuple(dict.fromkeys([*column.gaps, *map(str, reading.gap)]))
        if place in units and column.kind in (Kind.NUMBER, Kind.LABEL):
            changes["unit"] = units[place] or None
        if reading.years_from and column.kind is Kind.DATE:
            changes["years_from"] = reading.years_from
        told.append(replace(column, **changes) if changes else column)
    return told


def decimal_marks(
    columns: Sequence[tuple[Column, Values]], separator: str | None, told: str | None
) -> list[str | None]:
    """The mark of each of these columns of numbers, or None where nothing speaks for one."""
    if told:
        return [told] * len(columns)
    own = [_shown_mark(values) for _, values in columns]
    # A column that shows just what the config has for it says nothing of the others.
    news = {mark for mark, (c, _) in zip(own, columns, strict=True) if mark and mark != c.decimal}
    shared = news.pop() if len(news) == 1 else None
    return [
        mark or shared or _usual_mark(column.decimal, values, separator)
        for mark, (column, values) in zip(own, columns, strict=True)
    ]


def _marked(values: Values) -> Iterator[Written]:
    texts = (value for value in values if isinstance(value, str) and ("." in value or "," in value))
    return filter(None, map(parse, texts))


def _shown_mark(values: Values) -> str | None:
    plain = (mark for w in _marked(values) if len(w.readings) == 1 for mark in w.readings)
    marks = set(islice(plain, _WITNESSES))
    return UNDECIDED if len(marks) > 1 else next(iter(marks), None)


def _usual_mark(known: str | None, values: Values, separator: str | None) -> str | None:
    """Commas between fields are no decimal marks, and semicolons stand in where commas are."""
    texts = [value for value in values if isinstance(value, str)]
    commas = any("," in text for text in texts)
    if separator == ";" and commas:
        return UNDECIDED if known == "." else ","
    if known or separator is None:
        return known
    if separator == ",":
        return "." if commas else None
    whole_beside = any("." in text for text in texts) and any(map(str.isdecimal, texts))
    return UNDECIDED if separator == ";" or whole_beside else None


def date_order(values: Values, known: str | None) -> str | None:
    """The order under which most of the dates exist."""
    readings = list(filter(None, map(dates.readings, values)))
    if not readings:
        return known
    found = {order: [r[order] for r in readings if order in r] for order in dates.ORDERS}
    best = [order for order in found if len(found[order]) == max(map(len, found.values()))]
    if known in best:
        return known
    if "ymd" in best and len(best) > 1:
        # 24-04-25 is a date either way, but days taken for years spread over decades.
        if min(best, key=lambda order: len({day.year for day in found[order]})) == "ymd":
            return UNDECIDED
        best.remove("ymd")
    return best[0] if len(best) == 1 else None


def sentinel(column: Column, values: Iterable[Any]) -> float | None:
    """A run of nines far outside the column's other values, as instruments write for a gap."""
    values = list(map(column.respell, values))
    suspects = [value for value in values if _SENTINEL.fullmatch(str(value).strip())]
    if not suspects or len(others := _numbers(column, set(values) - set(suspects))) < 3:
        return None
    low, high = min(others), max(others)
    for number in sorted(_numbers(column, suspects)):
        if number < 0 <= low or max(low - number, number - high) > 2 * (high - low):
            return number * 100 if column.unit == PERCENT else number
    return None


def _numbers(column: Column, values: Iterable[Any]) -> list[float]:
    numbers, read = [], column.read
    for value in values:
        with suppress(ValueError):
            numbers.append(read(value))
    return [number for number in numbers if number == number]


def sentinel_advice(column: Column, number: float) -> str:
    """What to say of a `sentinel`."""
    text = to_text(number)
    return (
        f"{text} is far from the other values of {show(column.name)}. "
        f"If it stands for a gap, pass --gap {text}"
    )


def has_bare_fractions(values: Values) -> bool:
    """Whether the numbers that lack a percent sign look like shares of 1."""
    texts = (str(value).replace(",", ".") for value in values if PERCENT not in str(value))
    bare = [number for number in map(plain_number, texts) if number is not None]
    return all(abs(number) <= 1 for number in bare) and any(number % 1 for number in bare)


def remarks(known: Column, used: Column, values: Values) -> Iterator[str]:
    """What the user should hear about a column of an input that is read against a config."""
    name = show(known.name)
    why = "as the config says" if used == known else "as the file or an option says"
    if used.date_order in dates.ORDERS and any(map(dates.readings, values)):
        yield f"Reading {name} with the {dates.ORDERS[used.date_order]}, {why} (--date-order)."
    if used.kind is not Kind.NUMBER:
        return
    doubtful = "," in (used.decimal, known.decimal) and any(w.ambiguous for w in _marked(values))
    if doubtful and used.decimal in MARKS:
        yield f"Reading {name} with {MARKS[used.decimal]}, {why} (--decimal)."
    if used.unit != PERCENT and any(isinstance(v, str) and PERCENT in v for v in values):
        yield f"Reading 10% in {name} as 0.1. The config's column has no percent signs."
    if (number := sentinel(used, values)) is not None:
        yield f"Warning: {sentinel_advice(used, number)}."
