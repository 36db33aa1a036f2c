"""The names behind hashes: a model keeps none, so they come from rows that the caller has."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from typing import Any

import numpy as np

from peer.data.formats.frames import Frame
from peer.data.objects import is_frame
from peer.data.options import Reading
from peer.data.reading import open_rows
from peer.errors import InputError
from peer.rows import Sparse
from peer.schema import hashing
from peer.schema.columns import Column, Kind
from peer.schema.schema import Schema
from peer.schema.table import Cells, Table, distinct

Part = tuple[Schema, Table]
"""Some rows' features as they were written, and the schema that reads them."""

Term = tuple[str, Any]
"""A column's name, and a value, a word or an index in it."""


def tables_of(x: Any, schema: Schema, reading: Reading | None = None) -> Iterator[Part]:
    """A file, a frame, an array, a SciPy matrix or a list of JSON's x, in parts."""
    if is_frame(x) or isinstance(x, str | PathLike):
        with open_rows(Frame(x) if is_frame(x) else x, schema, False, reading) as (decode, pieces):
            yield from ((decode.local, table) for table in map(decode.table, pieces) if table.size)
        return
    if isinstance(x, dict) or not isinstance(x, Iterable):
        raise InputError("X must be a list of rows: put one row in a list of its own")
    for_each = (row.toarray().ravel() for row in x.tocsr()) if hasattr(x, "tocsr") else x
    xs = [row.tolist() if isinstance(row, np.ndarray) else row for row in for_each]
    yield schema, schema.tabulate(xs, None, lambda row: f"row {row + 1}")


def terms_of(schema: Schema, table: Table) -> Iterator[list[Term]]:
    """What each row's numbers and then its sparse entries stand for, in `encode_table`'s order."""
    turn = {Kind.TEXT: 1, Kind.SPARSE: 1, Kind.CATEGORY: 2}
    pairs = zip(schema.features, table.columns, strict=True)
    columns = [_terms(*pair) for pair in sorted(pairs, key=lambda pair: turn.get(pair[0].kind, 0))]
    for row in zip(*columns, strict=True):
        yield [term for terms in row for term in terms]


def categories(parts: Iterable[Part]) -> dict[str, list[Any]]:
    """By its name, each value of a category column, in every spelling."""
    return _vocabulary(parts, {Kind.CATEGORY})


def slots_of(schema: Schema, column: Column, values: Sequence[Any]) -> list[int]:
    """The slot of each of these categories."""
    name, cells = column.name, column.respelt(list(values))
    block = (
        (column.spare, schema.own_slots[name].start) if column.spare else (schema.shared_width, 0)
    )
    return hashing.hash_categories(cells, name, column.listed, *block).tolist()


def names_of_slots(schema: Schema, parts: Iterable[Part]) -> list[tuple[str, Any, int]]:
    """A column, a value and its slot, for each value in the parts or listed in the schema."""
    seen, named = _vocabulary(parts, {Kind.CATEGORY, Kind.TEXT}), []
    for column in schema.features:
        name, width = column.name, schema.shared_width
        values = [*column.values, *seen.get(name, ())]
        if column.kind is Kind.CATEGORY:
            values = list({hashing.category_hash(v): v for v in reversed(values)}.values())
            slots = slots_of(schema, column, values)
            own = schema.own_slots.get(name, ())[1 : len(column.listed)]
            unnamed = sorted(set(own) - set(slots))
            values = ["(gap)" if hashing.category_hash(v) == 0 else v for v in values]
            values += [f"(hash {list(column.listed)[own.index(s) + 1]})" for s in unnamed]
            slots += unnamed
        elif column.kind is Kind.TEXT:
            words = {hashing.word_hash(word): word for word in reversed(values)}
            values = list(words.values())
            slots = hashing.slots(np.array(list(words), np.uint32), name, width).tolist()
        elif column.kind is Kind.SPARSE:
            slots = list(range(min(width, column.max_index or width)))
            values = [slot + 1 for slot in slots]
        else:
            continue
        named += [(name, value, slot) for value, slot in zip(values, slots, strict=True)]
    return named


def _vocabulary(parts: Iterable[Part], kinds: set[Kind]) -> dict[str, list[Any]]:
    found: dict[str, dict[Any, None]] = {}
    for schema, table in parts:
        for column, cells in zip(schema.features, table.columns, strict=True):
            if column.kind in kinds:
                terms = _terms(column, distinct(cells)[0])
                found.setdefault(column.name, {}).update((v, None) for row in terms for _, v in row)
    return {name: list(values) for name, values in found.items()}


def _terms(column: Column, cells: Cells) -> list[list[Term]]:
    name = column.local_name or column.name
    if column.kind is Kind.SPARSE:
        entries: Sparse = column.entries(cells)
        rows = np.split(entries.indices, entries.bounds[1:-1])
        return [[(name, index) for index in row.tolist()] for row in rows]
    values, codes = distinct(cells)
    if column.kind is Kind.TEXT:
        terms = [[(name, word) for word in hashing.words(column.respell(v))] for v in values]
    else:
        terms = [[(name, _plain(value))] for value in values]
    return terms if codes is None else [terms[code] for code in codes.tolist()]


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if value is None or value != value:
        return None
    return value if type(value) in (str, int, float, bool) else str(value)
