"""The svmlight or LIBSVM format: a label, then index:value for each value that is not 0."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from peer.data.formats.base import Format, Numeric, Places
from peer.data.pieces import Piece
from peer.errors import InputError
from peer.rows import MAX_MAGNITUDE, Array, Sparse, bounds_of
from peer.schema.columns import MAX_INDEX, TOO_LARGE, Kind
from peer.schema.schema import Schema
from peer.schema.table import Coded, Place, Table
from peer.schema.values import show

_NOT_DATA = re.compile(rb"#.*|qid:\S*")
_PAIR = re.compile(rb"\d+:([-+.\deE]+|nan|NaN)")
_LABELS = re.compile(rb"[-+]?\d+(,[-+]?\d+)+")
_ALL_BUT_MARKS = bytes(set(range(256)) - set(b": "))


def looks_like_svmlight(lines: Sequence[bytes]) -> bool:
    """Whether most of what follows the first word of these lines is index:value."""
    words = [_NOT_DATA.sub(b"", line).split(None, 20)[:20] for line in lines]
    firsts = [line[0] for line in words if line and not _LABELS.fullmatch(line[0])]
    if any(b"," in first or b";" in first for first in firsts):
        return False
    pairs = [bool(_PAIR.fullmatch(word)) for line in words for word in line[1:]]
    return sum(pairs) > len(pairs) / 2


class Svmlight(Format):
    """Its tables have one sparse column."""

    typed = False
    label_is_a_column = False

    def table(self, piece: Piece, numeric: Numeric) -> Table:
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
            return f"{piece.name}, line {lines[row]}"

        coded = Coded.of(labels) if any(labels) else None
        if coded and (several := [label for label in coded.parts[0] if "," in (label or "")]):
            raise InputError(
                f"{place(labels.index(several[0]))} has several labels, {show(several[0])}, but a "
                "model predicts one: make a file for each label"
            )
        try:
            indices, values = _pairs(b" ".join(rests), piece.large)
        except ValueError:
            raise _first_fault(rests, place) from None
        lengths = np.array([rest.count(b":") for rest in rests], np.int64)
        entries = Sparse(bounds_of(lengths), indices, values)
        return Table(len(lines), [entries], place, labels=coded)

    def arranged(self, piece: Piece, schema: Schema, places: Places, raw: bool = False) -> Table:
        return arrange_entries(self.table(piece, {}), schema, self)


def arrange_entries(table: Table, schema: Schema, form: Format) -> Table:
    """A table of one sparse column as the schema's features: itself, or a column for each index."""
    (entries,) = table.columns
    assert isinstance(entries, Sparse)
    if [column.kind for column in schema.features] == [Kind.SPARSE]:
        if (last := schema.features[0].max_index) and entries.indices.max(initial=0) > last:
            form.warn(f"{form.name}: Passing over indices above the model's {last}.")
        return table
    columns = [column for column in schema.columns if column.kind is not Kind.LABEL]
    first = 0 if columns[0].name == "0" else 1
    places, rows, values = entries.indices - first, entries.row_of_entry, entries.values
    if not (inside := (places >= 0) & (places < len(columns))).all():
        last = len(columns) - 1 + first
        form.warn(f"{form.name}: Passing over indices outside the model's {first} to {last}.")
        places, rows, values = places[inside], rows[inside], values[inside]
    flat = np.bincount(places * table.size + rows, values, len(columns) * table.size)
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
        from peer.data.formats.vectorised import read_pairs

        found = read_pairs(text)
    indices, values = found or _split_pairs(text)
    if not ((indices >= 0) & (indices <= MAX_INDEX) & (indices == np.floor(indices))).all():
        raise ValueError(f"has no whole index from 0 to {MAX_INDEX}")
    if (np.abs(values) > MAX_MAGNITUDE).any():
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
