"""Dates as days since 1970.

`datetime` reads them. This module only picks the format from a date's shape, because a parser that
guesses would swap the day and the month in silence wherever that gave a date.
"""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any

from peer.schema.values import LONGEST_VALUE, UNDECIDED, OpenError, fold, is_gap

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH, _DAY = _EPOCH.replace(tzinfo=None), timedelta(1)
_NO_DATE = "is not a date such as 2024-01-31"
# By POSIX's rule 69 is 1969 and 68 is 2068. But most years from 40 to 68 are years of birth.
_DOUBTFUL_YEARS = range(2040, 2069)

_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_CLOCK = re.compile(
    r"(?:,? | at |t)(\d\d?)[:.](\d\d)(?:[:.](\d\d(?:\.\d+)?))? ?(am|pm)? ?"
    r"(?:z|[a-z]{3,4})? ?(?:([-+])(\d\d):?(\d\d)?)?(?= |$)"
)
_PARTS = re.compile(
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/. ]) ?(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"(?:[.,]?\2 ?(\d{1,4}))?"
)
# A shape has Y for four digits, n for fewer, and b for a word. "" is the order of a fixed format.
_FORMATS = {
    "Ynn": {"": "%Y %m %d"},
    "Ybn": {"": "%Y %b %d"},
    "nbY": {"": "%d %b %Y"},
    "bnY": {"": "%b %d %Y"},
    "bnn": {"": "%b %d %y"},
    "Yn": {"": "%Y %m"},
    "nY": {"": "%m %Y"},
    "Yb": {"": "%Y %b"},
    "bY": {"": "%b %Y"},
    "bn": {"": "%b %y"},
    "nbn": {"dmy": "%d %b %y", "ymd": "%y %b %d"},
    "nnY": {"dmy": "%d %m %Y", "mdy": "%m %d %Y"},
    "nnn": {"dmy": "%d %m %y", "mdy": "%m %d %y", "ymd": "%y %m %d"},
}


def to_days(value: Any, order: str | None = None, years_from: int | None = None) -> float:
    """A date or a time as days since 1970, or NaN for a gap. A time with no offset is in UTC."""
    if is_gap(value):
        return math.nan
    if isinstance(value, date):
        value = value.isoformat()
    if not isinstance(value, str) or len(value) > LONGEST_VALUE:
        raise ValueError(_NO_DATE)
    try:
        moment = datetime.fromisoformat(value.strip())
    except ValueError:
        day, clock = _split(value)
        return (_midnight(day, order, years_from) - _NAIVE_EPOCH + clock) / _DAY
    return (moment - (_EPOCH if moment.tzinfo else _NAIVE_EPOCH)) / _DAY


def from_days(days: float) -> str:
    """The ISO 8601 text that `to_days` reads as this number."""
    return (_EPOCH + timedelta(days)).isoformat().removesuffix("T00:00:00+00:00")


def is_date(value: Any) -> bool:
    """Whether the value is a date in any order. A gap is none."""
    try:
        return not math.isnan(to_days(value))
    except ValueError as error:
        return isinstance(error, OpenError)


def readings(value: Any) -> dict[str, datetime]:
    """A date's midnight by each order in which it exists, or nothing if its shape has but one."""
    if not isinstance(value, str) or len(value) > LONGEST_VALUE:
        return {}
    found = _candidates(_split(value)[0])[0]
    return {} if "" in found else found


def _split(text: str) -> tuple[str, timedelta]:
    """The day's text, and the time since its midnight. A zone's name tells no certain offset."""
    text = _WEEKDAY.sub("", fold(text))
    if not (clock := _CLOCK.search(text)):
        return text, timedelta()
    hour, minute, second, half, sign, *offset = clock.groups("0")
    hours = int(hour) % 12 + 12 * (half == "pm") if clock[4] else int(hour)
    ahead = (int(offset[0]) * 60 + int(offset[1])) * (-1 if sign == "-" else 1)
    since = timedelta(0, (hours * 60 + int(minute) - ahead) * 60 + float(second))
    return text[: clock.start()] + text[clock.end() :], since


@lru_cache(maxsize=4096)
def _candidates(day: str) -> tuple[dict[str, datetime], str | None, bool]:
    """The readings, the order that the shape itself implies, and whether the year is short."""
    if not (found := _PARTS.fullmatch(day)):
        return {}, None, False
    mark, parts = found[2], list(filter(None, found.group(1, 3, 4)))
    shape = "".join("b" if p.isalpha() else "Y" if len(p) == 4 else "n" for p in parts)
    if (
        (shape == "nnn" and mark == "." and len(parts[1]) == 1)  # 1.2.10 is a version,
        or (shape in ("Yn", "nY") and mark not in "-/")  # 2020.01 is a number,
        or (shape == "bn" and mark != "-")  # and May 20 has no year, though May-20 has.
    ):
        return {}, None, False
    implied = "dmy" if mark == "." or "b" in shape else None
    text, dates = " ".join(parts).replace("sept ", "sep "), {}
    month = "%B" if re.search("[a-z]{4}", text) else "%b"
    for order, form in _FORMATS.get(shape, {}).items():
        if not (implied and order == "mdy"):
            with suppress(ValueError):
                dates[order] = datetime.strptime(text, form.replace("%b", month))
    if implied and shape == "nnY" and dates:
        dates = {"": dates["dmy"]}
    return dates, implied, "Y" not in shape


def _midnight(day: str, order: str | None, years_from: int | None) -> datetime:
    found, implied, short = _candidates(day)
    if not found:
        raise ValueError(_NO_DATE)
    if "" in found:
        order = ""
    elif order != UNDECIDED and not (order == "ymd" and short):
        order = implied or (None if order == "ymd" else order)
    if order is None or order == UNDECIDED:
        # The year comes first only if a file says so, or if nothing else gives a date.
        usual = {d for o, d in found.items() if o != "ymd" or order == UNDECIDED or len(found) == 1}
        if len(usual) > 1:
            doubt = "day or the year" if order and "ymd" in found else "day or the month"
            raise OpenError(
                f"may have the {doubt} first: write it as 2024-01-31", _order_options(found)
            )
        midnight = usual.pop()
    elif order in found:
        midnight = found[order]
    else:
        raise OpenError(
            f"is no date with the {ORDERS[order]}: write it as 2024-01-31", _order_options(found)
        )
    if not short:
        return midnight
    if years_from is not None:
        return midnight.replace(years_from + (midnight.year - years_from) % 100)
    if midnight.year in _DOUBTFUL_YEARS:
        raise OpenError(
            f"may be in {midnight.year - 100} or in {midnight.year}: write the whole year",
            "--years-from YEAR, the earliest that two digits can mean",
        )
    return midnight


def _order_options(found: dict[str, datetime]) -> str:
    return " or ".join(f"--date-order {order}" for order in found)
