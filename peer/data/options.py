"""What the user says about a file. A command's `--help` describes each option."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from peer.errors import InputError
from peer.schema.dates import ORDERS
from peer.schema.labels import listing
from peer.schema.values import fold, show

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Settles what a file leaves open, whether or not its columns are known."""

    encoding: str | None = None
    sheet: str | None = None
    separator: str | None = None
    skip_lines: int | None = None
    header: bool | None = None
    header_rows: int | None = None
    columns: Sequence[str] = ()
    skip_unlabelled: bool = False
    number: Sequence[str] = ()
    gap: Sequence[str] = ()
    unit: Mapping[str, str] = field(default_factory=dict)
    decimal: str | None = None
    date_order: str | None = None
    years_from: int | None = None

    def __post_init__(self) -> None:
        for name, allowed in (("separator", SEPARATORS), ("decimal", ".,"), ("date_order", ORDERS)):
            if getattr(self, name) not in (None, *allowed):
                raise InputError(f"{name} must be one of {listing(allowed)}")
        try:
            if self.encoding:
                "".encode(codecs.lookup(self.encoding).name)
        except (LookupError, UnicodeError):
            raise InputError(f"--encoding {show(self.encoding)} is unknown: try cp1252") from None

    @property
    def for_test(self) -> "Reading":
        """For a second file. The conventions are in the config by then, and its own may differ."""
        return replace(self, number=(), unit={}, decimal=None, date_order=None)


@dataclass(frozen=True)
class Source:
    """A file or a `Frame`, and what the user says of its columns: by name or by number from 1."""

    path: Any
    label: str | None = None
    ignore: Sequence[str] = ()
    text: Sequence[str] = ()
    category: Sequence[str] = ()
    date: Sequence[str] = ()
    classes: Sequence[Any] = ()
    """Labels that the file may lack."""
    reading: Reading = field(default_factory=Reading)
    shared: bool = False
    """Whether the config is for others to see, and so must tell nothing of rare categories."""

    @property
    def kinds(self) -> dict[str, Sequence[str]]:
        """The columns that are given each kind."""
        told = {"ignore": self.ignore, "text": self.text, "category": self.category}
        return told | {"date": self.date, "number": [*self.reading.number, *self.reading.unit]}

    @property
    def named(self) -> list[str]:
        """Every column that an option mentions."""
        return [*filter(None, [self.label]), *(n for names in self.kinds.values() for n in names)]


DATA_OPTIONS = [
    *("label", "ignore", "text", "category", "date", "classes"),
    *(about.name for about in fields(Reading)),
]
"""The keywords with which a Python call says how to read a frame or a file."""
_REPEATABLE = ("ignore", "text", "category", "date", "number", "gap")


def as_lists(options: Mapping[str, Any]) -> dict[str, Any]:
    """Such keywords, with a lone column or gap word in a list of its own."""
    return {
        name: [value] if name in _REPEATABLE and isinstance(value, str) else value
        for name, value in options.items()
    }


def find_column(wanted: str, names: Sequence[str], option: str) -> int:
    """The place of the column that an option gives by name or by number."""
    for place, name in enumerate(names):
        if fold(name) == fold(wanted):
            return place
    if wanted.isdecimal() and len(wanted) < 9 and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    raise InputError(
        f"{option} {show(wanted)}: there is no such column. "
        f"Give one of {listing(names)}, or a number from 1 to {len(names)}"
    )
