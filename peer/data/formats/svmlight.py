"""The svmlight or LIBSVM format: a label, then index:value for each value that is not 0."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from peer.data.formats.base import Format
from peer.errors import InputError
from peer.files import Piece
from peer.rows import MAX_MAGNITUDE, Array, Sparse, bounds_of
from peer.schema.columns import MAX_INDEX, TOO_LARGE, Kind
from peer.schema.schema import Schema
from peer.schema.table import Coded, Place, Table
from peer.schema.values import show

_NOT_DATA = re.compile(rb"#.*|qid:\S*")
_PAIR = re.compile(rb"\d+:[-+.\deE]+")
_ALL_BUT_MARKS = bytes(set(range(256)) - set(b": "))


def looks_like_svmlight(lines: Sequence[bytes]) -> bool:
    """Whether most of what follows the first word of these lines is index:value."""
    words = [_NOT_DATA.sub(b"", line).split(None, 20)[:20] for line in lines]
    if any(b"," in line[0] or b";" in line[0] for line in words if line):
        return False
    pairs = [bool(_PAIR.fullmatch(word)) for line in words for word in line[1:]]
    return sum(pairs) > len(pairs) / 2


class Svmlight(Format):
    """Its tables have one sparse column."""

    typed = False
    label_is_a_column = False

    def table(self, piece: Piece, numeric: Collection[int] = ()) -> Table:
        data = piece.data
        if b"#" in data or b"q" in data:
            data = _NOT_DATA.sub(b"", data)
        lines, labels, rests = [], [], []
        for number, line in enumerate(data.split(b"\n"), piece.first_line):
            if parts := line.split(None, 1):
                lines.append(number)
                unlabelled = b":" in parts[0]
                labels.append(None if unlabelled else parts[0].decode())
                rests.append(line if unlabelled else parts[1] if len(parts) > 1 else b"")

        def place(row: int) -> str:
            return f"{self.name}, line {lines[row]}"

        try:
            indices, values = _pairs(b" ".join(rests), piece.large)
        except ValueError:
            raise _first_fault(rests, place) from None
        lengths = np.array([rest.count(b":") for rest in rests], np.int64)
        entries = Sparse(bounds_of(lengths), indices, values)
        return Table(len(lines), [entries], place, labels=Coded.of(labels) if any(labels) else None)

    def arranged(self, piece: Piece, schema: Schema) -> Table:
        return arrange_entries(self.table(piece), schema)


def arrange_entries(table: Table, schema: Schema) -> Table:
    """A table of one sparse column as the schema's features: itself, or a column for each index."""
    if [column.kind for column in schema.features] == [Kind.SPARSE]:
        return table
    (entries,) = table.columns
    assert isinstance(entries, Sparse)
    columns = [column for column in schema.columns if column.kind is not Kind.LABEL]
    first = 0 if columns[0].name == "0" else 1
    places, rows = entries.indices - first, entries.row_of_entry
    if (outside := (places < 0) | (places >= len(columns))).any():
        entry = np.argmax(outside)
        raise InputError(
            f"{table.place(rows[entry])} has the index {entries.indices[entry]}, "
            f"but the columns are {first} to {len(columns) - 1 + first}"
        )
    flat = np.bincount(places * table.size + rows, entries.values, len(columns) * table.size)
    block = flat.astype(np.float64, copy=False).reshape(len(columns), table.size)
    used = [block[place] for place, column in enumerate(columns) if column.kind is not Kind.IGNORE]
    return replace(table, columns=used)


def _split_pairs(text: bytes) -> tuple[Array, Array]:
    pairs = text.split()
    text = b" ".join(pairs)
    fields = text.replace(b":", b" ").split()
    alternating = text.translate(None, _ALL_BUT_MARKS) == (b": " * len(pairs))[:-1]
    if not alternating or len(fields) != 2 * len(pairs) or b"_" in text:
        raise ValueError("is not index:value")
    try:
        numbers = np.fromiter(map(float, fields), np.float64, len(fields))
    except ValueError:
        raise ValueError("is not index:value, both numbers") from None
    return numbers[0::2], numbers[1::2].copy()


def _pairs(text: bytes, large: bool = False) -> tuple[Array, Array]:
    """The indices and the values in a run of index:value pairs."""
    found = None
    if large:
        from peer.data.formats.frames import read_pairs

        found = read_pairs(text)
    indices, values = found or _split_pairs(text)
    if not ((indices >= 0) & (indices <= MAX_INDEX) & (indices == np.floor(indices))).all():
        raise ValueError(f"has no whole index from 0 to {MAX_INDEX}")
    if not (np.abs(values) <= MAX_MAGNITUDE).all():
        raise ValueError(TOO_LARGE)
    return indices.astype(np.int64), values


def _first_fault(rests: Sequence[bytes], place: Place) -> InputError:
    for row, rest in enumerate(rests):
        try:
            _pairs(rest)
        except ValueError:
            for pair in rest.split():
                try:
                    _pairs(pair)
                except ValueError as error:
                    return InputError(f"{place(row)}: {show(pair.decode())} {error}")
    raise AssertionError("a fault in the whole is a fault in some pair")
