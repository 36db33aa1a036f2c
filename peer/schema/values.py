"""What any cell may be: a gap, a boolean or a text. numbers.py and dates.py read the rest.

A value is what a reader found: text from a CSV file, or any JSON, Parquet or data frame value.
Each function raises ValueError with the reason if the value means no such thing.
"""

import math
import re
import reprlib
import unicodedata
from functools import lru_cache
from typing import Any

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
GAPS = MISSING | {"-", "--", "–", "—", ".", "none", "unknown", "missing", "nat"}
"""Among numbers these all mean a gap. Among words the last few may be meant as they are."""
BOOLEANS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
LONGEST_VALUE = 64
"""No number or date is longer, and so no pattern ever runs on a long text."""
UNDECIDED = "?"
"""For a convention of which a file shows two readings. A value that depends on it is refused."""

_TRUTHS = (
    BOOLEANS | dict.fromkeys(["t", "y", "1", "1."], 1.0) | dict.fromkeys(["f", "n", "0", "0."], 0.0)
)
_SHORT_NUMBER = re.compile(r"[-+]?\d{1,15}(\.\d+)?([eE][-+]?\d\d?)?")


class OpenError(ValueError):
    """A value that an option would settle. A request has no options, so they are kept apart."""

    def __init__(self, reason: str, option: str = "") -> None:
        super().__init__(reason)
        self.option = option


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


def to_boolean(value: Any) -> float:
    """1, 0, or NaN for a gap."""
    if is_gap(value):
        return math.nan
    if (truth := _TRUTHS.get(to_text(value).lower())) is None:
        raise ValueError("is not true, false, yes, no, y, n, 1 or 0")
    return truth


def to_text(value: Any) -> str:
    """A value as text that is the same whichever format carried it: 3, 3.0 and "3" are all "3"."""
    if isinstance(value, list | dict):
        raise ValueError("is not a single value")
    text = str(value)
    return _canonical(text) if len(text) <= LONGEST_VALUE else tidy(text)


@lru_cache(maxsize=4096)
def _canonical(text: str) -> str:
    text = tidy(text)
    if text.lower() in ("true", "false"):
        return text.lower()
    # Longer runs of digits are codes, which a float would round into each other.
    return f"{float(text) + 0.0:.15g}" if _SHORT_NUMBER.fullmatch(text) else text
