"""Lines as rows of fields, by Python's csv module."""

import csv
from collections.abc import Iterator, Sequence
from typing import Literal

from peer.files import MAX_LINE

Record = tuple[int, list[str]]
"""The index of a row's first line, and its fields."""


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
    if error or any("\n" in "".join(fields) for _, fields in records):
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
