"""What one cell means. Each function raises ValueError with the reason if it means no such thing.

A value is what a reader found: text from a CSV file, or any JSON or Parquet value.
"""

import math
import re
import reprlib
import unicodedata
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
GAPS = MISSING | {"-", "--", ".", "none", "unknown", "missing"}
"""Among numbers these all mean a gap. Among words the last few may be meant as they are."""
BOOLEANS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}

_MARKS = r"[$€£¥₹]? ?"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?){_MARKS}(?P<digits>-?[\d.,][\d.,' ]*?)(?P<power>e[-+]?\d+)? ?"
    r"(?P<unit>[%$€£¥₹]?)"
)
_BOOKKEEPING = re.compile(r"\(([^-]+)\)|([^-]+)-")  # (12.5) and 12.5- are negative.
_SPELLINGS = {
    ".": re.compile(r"-?(?:(?:\d+|[1-9]\d{0,2}(?:[,' ]\d{3})+)(?:\.\d*)?|\.\d+)"),
    ",": re.compile(r"-?(?:(?:\d+|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d*)?|,\d+)"),
}
_SHORT_NUMBER = re.compile(r"[-+]?\d{1,15}(\.\d+)?([eE][-+]?\d\d?)?")
_LONGEST_VALUE = 64  # No number or date is longer, and so no pattern ever runs on a long text.

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH, _DAY = _EPOCH.replace(tzinfo=None), timedelta(1)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = re.compile(
    r"(\d{1,4}|[a-z]{3,9})([-/. ]) ?(\d{1,2}|[a-z]{3,9}),?\2 ?(\d{4}|\d\d?)"
    r"(?:,? (\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(am|pm|utc)?)?"
)


class AmbiguousError(ValueError):
    """The value is of the right kind but can be read in two ways."""


def show(value: Any) -> str:
    """A value as a message quotes it: short, and with no control characters."""
    return repr(value[:60]) if isinstance(value, str) else reprlib.repr(value)


def tidy(text: str) -> str:
    """One spelling for text that looks the same: no padding, full-width forms or split accents."""
    return unicodedata.normalize("NFKC", text).strip()


def fold(text: str) -> str:
    """Tidy text without letter case."""
    return tidy(text).casefold()


def is_gap(value: Any, words: frozenset[str] = GAPS) -> bool:
    """Whether the value says that there is none."""
    if isinstance(value, str):
        return value.strip().lower() in words
    return value is None or value != value


def readings(text: str) -> dict[str, float]:
    """The number that the text spells, by each decimal mark under which it spells one."""
    if len(text) > _LONGEST_VALUE:
        return {}
    text = fold(text).replace("−", "-")
    if owed := _BOOKKEEPING.fullmatch(text):
        text = "-" + (owed[1] or owed[2])
    found = _NUMBER.fullmatch(text)
    if not found:
        return {}
    digits, power = found["digits"], found["power"] or ""
    divisor = (100 if found["unit"] == "%" else 1) * (-1 if found["sign"] == "-" else 1)
    return {
        mark: float(re.sub(rf"[^-\d{mark}]", "", digits).replace(",", ".") + power) / divisor
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(digits)
    }


def to_number(value: Any, decimal: str | None = None) -> float:
    """The number, or NaN for a gap. `decimal` is the file's decimal mark, if it has shown one."""
    if not isinstance(value, str):
        if value is None:
            return math.nan
        try:
            return float(value)
        except (TypeError, OverflowError):
            raise ValueError("is not a number") from None
    if "_" not in value and not (decimal == "," and "." in value):
        try:
            return float(value)
        except ValueError:
            pass
    if is_gap(value):
        return math.nan
    found = readings(value)
    if not found:
        raise ValueError("is not a number")
    if decimal in found:
        return found[decimal]
    if len(set(found.values())) > 1:
        raise AmbiguousError("may have a decimal mark or a thousands mark: write it as 1234.5")
    return found.popitem()[1]


def is_number(value: Any) -> bool:
    """Whether the value is a number, under either decimal mark. A gap is none."""
    return _is(to_number, value)


def is_date(value: Any) -> bool:
    """Whether the value is a date, with the day or the month first. A gap is none."""
    return _is(to_days, value)


def _is(read: Callable[[Any], float], value: Any) -> bool:
    try:
        return not math.isnan(read(value))
    except ValueError as error:
        return isinstance(error, AmbiguousError)


def to_boolean(value: Any) -> float:
    """1, 0, or NaN for a gap."""
    if is_gap(value):
        return math.nan
    if isinstance(value, str):
        value = BOOLEANS.get(fold(value), readings(value).get("."))
    if value not in (0, 1):
        raise ValueError("is not true, false, yes, no, 1 or 0")
    return float(value)


def to_days(value: Any, day_first: bool | None = None) -> float:
    """A date or a time as days since 1970, or NaN for a gap. A time with no zone is in UTC."""
    if is_gap(value):
        return math.nan
    if isinstance(value, date):
        value = value.isoformat()
    if not isinstance(value, str) or len(value) > _LONGEST_VALUE:
        raise ValueError("is not a date such as 2024-01-31")
    try:
        moment = datetime.fromisoformat(value.strip())
    except ValueError:
        moment = _local_date(fold(value), day_first)
    return (moment - (_EPOCH if moment.tzinfo else _NAIVE_EPOCH)) / _DAY


def from_days(days: float) -> str:
    """The ISO 8601 text that `to_days` reads as this number."""
    return (_EPOCH + timedelta(days)).isoformat().removesuffix("T00:00:00+00:00")


def _local_date(text: str, day_first: bool | None) -> datetime:
    """A date as spreadsheets write it: 31.01.2024, 1/31/24 9:30 PM, 31 Jan 2024, 2024/01/31."""
    found = _DATE.fullmatch(text)
    if not found:
        raise ValueError("is not a date such as 2024-01-31")
    first, mark, second, last, hour, minute, seconds, half = found.groups()
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, last
    elif second.isalpha() or (first.isdigit() and (day_first or mark == ".")):
        day, month, year = first, second, last
    else:
        month, day, year = first, second, last
    try:
        if len(year) not in (2, 4) or (mark == "." and len(year) == 2 and len(month) == 1):
            raise ValueError(year)  # 1.2.10 is a version.
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        undecided = day_first is None and month is first and month.isdigit() and mark != "."
        if undecided and number > 12:
            return _local_date(text, day_first=True)
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900  # POSIX's rule
        midnight = datetime(century + int(year), number, int(day))
    except ValueError:
        raise ValueError("is not a date such as 2024-01-31") from None
    if undecided and number != int(day) <= 12:
        raise AmbiguousError("may have the day or the month first: write it as 2024-01-31")
    hours = int(hour or 0) % 12 + 12 * (half == "pm") if half in ("am", "pm") else int(hour or 0)
    return midnight + timedelta(hours=hours, minutes=int(minute or 0), seconds=float(seconds or 0))


def to_text(value: Any) -> str:
    """A value as text that is the same whichever format carried it: 3, 3.0 and "3" are all "3"."""
    if isinstance(value, list | dict):
        raise ValueError("is not a single value")
    text = str(value)
    return _canonical(text) if len(text) <= _LONGEST_VALUE else tidy(text)


@lru_cache(maxsize=4096)
def _canonical(text: str) -> str:
    text = tidy(text)
    if text.lower() in ("true", "false"):
        return text.lower()
    # Longer runs of digits are codes, which a float would round into each other.
    return f"{float(text) + 0.0:.15g}" if _SHORT_NUMBER.fullmatch(text) else text
