"""How a file would be read by a config, and everything in it that would stop a node."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from peer.data.notes import habits
from peer.data.options import Reading
from peer.data.reading import Decoder, open_decoder
from peer.errors import InputError
from peer.rows import Sparse, Task
from peer.schema.columns import DENSE, Column, Kind
from peer.schema.hashing import category_hash
from peer.schema.labels import listing
from peer.schema.schema import Schema
from peer.schema.table import Cells, Table, distinct
from peer.schema.values import GAPS, MISSING, is_gap

_MOST_FAULTS = 20  # Of each column, and of the file's lines.
_MOST_UNLISTED = 1000


@dataclass
class ColumnReport:
    """What one of the schema's columns was found to hold."""

    name: str
    kind: Kind
    source: str | None
    """The file's name for it."""
    reading: list[str]
    gaps: int = 0
    unlisted: Counter[str] = field(default_factory=Counter)
    problems: dict[str, str] = field(default_factory=dict)
    """The message for the first row with each bad value."""


@dataclass
class Report:
    """What `check` found."""

    rows: int = 0
    columns: list[ColumnReport] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def check(path: Any, schema: Schema, reading: Reading) -> Report:
    """Read all of a file, going on past every fault that leaves the rest readable."""
    report, faults = Report(), list[str]()
    try:
        with open_decoder(path, schema, True, reading) as (decode, pieces):
            decode.format.faults = faults
            columns = _start(decode, report)
            for piece in pieces:
                try:
                    _add(decode, piece, columns, report)
                except InputError as error:
                    faults.append(str(error))
        report.notes = decode.format.notes + decode.format.warnings
    except InputError as error:
        faults.append(str(error))
    faults = list(dict.fromkeys(faults))
    more = [f"And {len(faults) - _MOST_FAULTS:,} more such."] * (len(faults) > _MOST_FAULTS)
    report.problems = faults[:_MOST_FAULTS] + more
    report.problems += [problem for c in report.columns for problem in c.problems.values()]
    return report


def _start(decode: Decoder, report: Report) -> list[Column]:
    decode.remark()
    schema, names, places = decode.local, decode.format.names, decode.places
    columns = [*schema.features, *[schema.label] * (schema.task is not Task.CLUSTER)]
    for column in columns:
        place = places.label if column.kind is Kind.LABEL else places.columns.get(column.name)
        source = None if places.columns else column.local_name or column.name
        if place is not None:
            source = names[place] if names else f"column {place + 1}"
        how = [*habits(column), *[f"gaps {listing(column.gaps)}"] * bool(column.gaps)]
        how += [f"{len(column.spellings)} spelling(s) mapped"] * bool(column.spellings)
        report.columns.append(ColumnReport(column.name, column.kind, source, how))
    used = {column.source for column in report.columns}
    report.unused = [name for name in names or () if name not in used]
    return columns


def _add(decode: Decoder, piece: Any, columns: Sequence[Column], report: Report) -> None:
    form, schema = decode.format, decode.local
    try:
        table = decode.table(piece)
    except InputError:  # Without a label, the features can still be checked.
        table = form.arranged(piece, schema, decode.places)
        form.fault(
            f"{form.name} has no label ({listing([schema.label.local_name or schema.label.name])})"
        )
    report.rows += table.size
    all_cells = [*table.columns, table.labels]
    for column, cells, found in zip(columns, all_cells, report.columns, strict=False):
        if cells is not None and table.size:
            _count(column, column.respelt(cells), found)
            _find_problems(schema, column, cells, table, found)


def _count(column: Column, cells: Cells, found: ColumnReport) -> None:
    if isinstance(cells, np.ndarray):
        found.gaps += int(np.isnan(cells).sum())
    elif column.kind is not Kind.SPARSE:
        values, codes = distinct(cells)
        counts = [1] * len(values) if codes is None else np.bincount(codes).tolist()
        for value, count in zip(values, counts, strict=True):
            if is_gap(value, GAPS if column.kind in DENSE else MISSING):
                found.gaps += count
            elif _is_unlisted(value, column) and len(found.unlisted) < _MOST_UNLISTED:
                found.unlisted[str(value).strip()] += count


def _is_unlisted(value: Any, column: Column) -> bool:
    single = not isinstance(value, list | dict)
    return bool(column.spare) and single and category_hash(value) not in column.listed


def _find_problems(
    schema: Schema, column: Column, cells: Cells, table: Table, found: ColumnReport
) -> None:
    """Encode the column alone, as a node would, and if that fails, each of its values alone."""
    alone = replace(schema, columns=(column,))

    def problem(part: Cells, size: int, first: int = 0) -> str | None:
        columns, labels = ([], part) if column.kind is Kind.LABEL else ([part], None)
        try:
            alone.encode_table(
                Table(size, columns, lambda i: table.place(first + i), labels=labels)
            )
        except InputError as error:
            return str(error)
        return None

    if len(found.problems) >= _MOST_FAULTS or not (message := problem(cells, table.size)):
        return
    if isinstance(cells, Sparse):
        found.problems[message] = message
        return
    values, codes = distinct(cells)
    rows = range(table.size) if codes is None else np.unique(codes, return_index=True)[1].tolist()
    for value, row in zip(values, rows, strict=True):
        if len(found.problems) < _MOST_FAULTS and (message := problem([value], 1, row)):
            found.problems.setdefault(repr(value), message)
