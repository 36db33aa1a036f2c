"""Numbers as people write them: with either decimal mark, grouped digits, a sign and a unit."""

import math
import re
from datetime import datetime, time, timedelta
from typing import Any, NamedTuple

from peer.schema.values import LONGEST_VALUE, OpenError, is_gap, show, tidy

PERCENT = "%"
CURRENCIES = frozenset("$€£¥₹")
MAGNITUDES = "K/M/B"
"""The unit of a column in which these letters multiply, as they always do beside a currency."""
FACTORS = {"k": 1e3, "m": 1e6, "b": 1e9, "bn": 1e9}

_LETTER = r"[^\W\d_]"
_NUMBER = re.compile(
    r"(?P<limit>[<>≤≥]=? ?)?(?P<sign>[-+]?)(?P<before>[A-Z]{0,2}[$€£¥₹]|CHF|EUR|GBP|USD|) ?"
    r"(?P<digits>-?[\d.,][\d.,' ]*?)(?P<power>[eE][-+]?\d+)? ?"
    rf"(?P<after>[%$€£¥₹]|(?:{_LETTER}|°)(?:{_LETTER}|[/.]){{0,11}}[23]?|)"
)
_BOOKKEEPING = re.compile(r"\(([^-]+)\)|([^-]+)-")  # (12.5) and 12.5- are negative.
_GROUPED = r"[1-9]\d{0,2}(?:[%s' ]\d{3})+"
_SPELLINGS = {  # India groups all but the last three digits in pairs.
    ".": re.compile(rf"-?(?:(?:\d+|{_GROUPED % ','}|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:\.\d*)?|\.\d+)"),
    ",": re.compile(rf"-?(?:(?:\d+|{_GROUPED % '.'})(?:,\d*)?|,\d+)"),
}
_CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([ap])m)?", re.IGNORECASE)


class Written(NamedTuple):
    """A text that spells a number."""

    readings: dict[str, float]
    """Its value by each decimal mark under which it has one."""
    unit: str = ""
    limit: bool = False
    """Whether it is a laboratory's limit, such as <0.5."""

    @property
    def ambiguous(self) -> bool:
        """Whether the decimal mark matters."""
        return len(set(self.readings.values())) > 1


def parse(text: str) -> Written | None:
    """The number that the text spells, if any. A time of day or a duration is its seconds."""
    if len(text) > LONGEST_VALUE:
        return None
    text = tidy(text).replace("−", "-").replace("’", "'")
    if clock := _CLOCK.fullmatch(text):
        hours = int(clock[1]) % 12 + 12 * (clock[4] in "pP") if clock[4] else int(clock[1])
        seconds = hours * 3600 + int(clock[2]) * 60 + float(clock[3] or 0)
        return Written(dict.fromkeys(".,", seconds), "h:mm:ss" if clock[3] else "h:mm")
    if owed := _BOOKKEEPING.fullmatch(text):
        text = "-" + (owed[1] or owed[2])
    if not (found := _NUMBER.fullmatch(text)):
        return None
    digits, power, before, after = found.group("digits", "power", "before", "after")
    factor = -1.0 if found["sign"] == "-" else 1.0
    if before and after.lower() in FACTORS:
        factor, after = factor * FACTORS[after.lower()], ""
    readings = {
        mark: float(re.sub(rf"[^-\d{mark}]", "", digits).replace(",", ".") + (power or "")) * factor
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(digits)
    }
    return Written(readings, before + after, bool(found["limit"])) if readings else None


def plain_number(text: str) -> float | None:
    """The number, with a decimal point, if no more than a sign or a symbol is beside it."""
    written = parse(text)
    if not written or written.limit or not fits(written.unit, None):
        return None
    return written.readings.get(".")


def fits(written: str, unit: str | None) -> bool:
    """Whether a column in this unit can hold a number that was written with that one."""
    if not unit:
        return not written or written in CURRENCIES or written == PERCENT
    if unit == MAGNITUDES:
        return not written or written.lower() in FACTORS
    return not written or unit_key(written) == unit_key(unit)


def unit_key(unit: str) -> str:
    """Equal for spellings of a unit, such as "Years" and "year", but not for "ms" and "m"."""
    unit = tidy(unit).casefold().rstrip(".")
    return unit.removesuffix("s") if len(unit) > 2 else unit


def to_number(value: Any, decimal: str | None = None, unit: str | None = None) -> float:
    """The number, or NaN for a gap. One that has no unit of its own is in its column's.

    With no `decimal`, 1.234 has a decimal point, as in JSON, and 1,234 is refused.
    """
    divisor = 100 if unit == PERCENT else 1
    if not isinstance(value, str):
        return _typed(value) / divisor
    if "_" not in value and (decimal == "." or not decimal or "." not in value):
        try:
            return float(value) / divisor
        except ValueError:
            pass
    if is_gap(value):
        return math.nan
    if not (written := parse(value)):
        raise OpenError("is not a number", "--gap TEXT if it stands for a gap")
    if not fits(written.unit, unit):
        if unit:
            raise ValueError(f"is not in the column's unit, {show(unit)}")
        raise OpenError("is not a number", "--unit COL=TEXT if the column is in that unit")
    if written.ambiguous and decimal not in written.readings:
        raise OpenError(
            "may have a decimal mark or a thousands mark: write it as 1234.5",
            "--decimal point or --decimal comma",
        )
    number = written.readings.get(decimal or "", next(iter(written.readings.values())))
    if unit == MAGNITUDES:
        return number * FACTORS.get(written.unit.lower(), 1)
    return number / (100 if written.unit == PERCENT else divisor)


def _typed(value: Any) -> float:
    if isinstance(value, time):
        value = datetime.combine(datetime.min, value, tzinfo=None) - datetime.min
    if isinstance(value, timedelta):
        return value.total_seconds()
    try:
        return math.nan if value is None else float(value)
    except (TypeError, OverflowError):
        raise ValueError("is not a number") from None


def is_number(value: Any) -> bool:
    """Whether the value is a number, in any unit and under either decimal mark. A gap is none."""
    try:
        return not math.isnan(to_number(value))
    except ValueError:
        return isinstance(value, str) and parse(value) is not None
