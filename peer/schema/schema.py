"""What the columns mean, and how a table or JSON rows become the rows that learners see."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from typing import Any

import numpy as np

from peer.errors import InputError
from peer.rows import Array, Rows, Sparse, Task
from peer.schema import hashing
from peer.schema.columns import DENSE, HASHED, Column, Kind, in_range
from peer.schema.labels import Label, label_key, listing, no_label, unknown_label
from peer.schema.table import CellError, Place, Table, convert_to_array
from peer.schema.values import fold, show


def _row_number(row: int) -> str:
    return f"row {row + 1}"


def own_width(columns: Sequence[Column]) -> int:
    """How many slots these columns have to themselves."""
    return sum(len(column.listed) + column.spare for column in columns)


@dataclass(frozen=True)
class Schema:
    """The columns in the order of the user's file, the label's and ignored ones included."""

    columns: tuple[Column, ...]
    task: Task = Task.CLASSIFY
    classes: tuple[Label, ...] = ()
    hash_width: int = 0
    """Of the whole sparse block: the shared slots, and then each category column's own."""
    absent_is_zero: bool = False
    """Whether a column that a row leaves out is 0, as in svmlight, rather than a gap."""
    extra: tuple[str, ...] = ()
    """Further fields that a row may have, which are passed over."""

    @cached_property
    def features(self) -> tuple[Column, ...]:
        """The columns to learn from, which is what `x` lists."""
        return tuple(column for column in self.columns if column.kind in DENSE | HASHED)

    @cached_property
    def dense(self) -> tuple[Column, ...]:
        """The columns of `Rows.dense`."""
        return tuple(column for column in self.columns if column.kind in DENSE)

    @cached_property
    def label(self) -> Column:
        """The label's column, which a schema need not list."""
        listed = (column for column in self.columns if column.kind is Kind.LABEL)
        return next(listed, Column("y", Kind.LABEL))

    @cached_property
    def own_slots(self) -> dict[str, range]:
        """By its name, the slots that a category column has to itself."""
        start, slots = self.shared_width, {}
        for column in self.features:
            if column.spare:
                slots[column.name] = range(start, start := start + own_width([column]))
        return slots

    @cached_property
    def shared_width(self) -> int:
        """The number of slots into which words, indices and any other categories are hashed."""
        return self.hash_width - own_width(self.features)

    @cached_property
    def plain(self) -> bool:
        """Whether every feature is a number that is taken as it is."""
        return all(column.plain for column in self.features)

    @cached_property
    def decimal_commas(self) -> bool:
        """Whether there is a column in which 2.800 is not what JSON takes it for."""
        return any(column.decimal == "," for column in self.features)

    @cached_property
    def class_names(self) -> list[str]:
        """The classes as text, for the keys of a JSON object or the cells of a CSV file."""
        return [str(c).lower() if isinstance(c, bool) else str(c) for c in self.classes]

    def encode(
        self,
        xs: Sequence[Any],
        ys: Sequence[Any] | None = None,
        place: Place = _row_number,
    ) -> Rows:
        """Rows from JSON: each x lists the features in order, or maps their names to values."""
        dense = self._plain_numbers(xs)
        if dense is None:
            xs = self._all_in_order(xs, place)
            dense = self._plain_numbers(xs)
        if dense is None:
            return self.encode_table(self._table(xs, ys, place, from_file=False))
        if ys is None:
            return Rows.of(dense)
        targets = self._targets(Table(len(xs), (), place, labels=ys, from_file=False))
        return Rows(dense, Sparse.empty(len(xs)), targets)

    def encode_array(self, x: Array) -> Rows | None:
        """Rows from a matrix of numbers that needs no conversion, else None."""
        fits = x.dtype.kind in "fiub" and x.shape[1:] == (len(self.features),)
        return Rows.of(x) if fits and self._packer and in_range(x) else None

    def tabulate(self, xs: Sequence[Any], ys: Sequence[Any] | None, place: Place) -> Table:
        """JSON rows as a table whose columns are the features."""
        return self._table(self._all_in_order(xs, place), ys, place)

    def _table(
        self, rows: Sequence[Any], ys: Sequence[Any] | None, place: Place, from_file: bool = True
    ) -> Table:
        columns = list(zip(*rows, strict=True)) or [()] * len(self.features)
        return Table(len(rows), columns, place, labels=ys, from_file=from_file)

    def _all_in_order(self, xs: Sequence[Any], place: Place) -> list[Sequence[Any]]:
        rows: list[Sequence[Any]] = []
        try:
            for x in xs:
                rows.append(self._in_order(x))
        except ValueError as error:
            raise InputError(f"{place(len(rows))}: {error}") from None
        return rows

    def encode_table(self, table: Table) -> Rows:
        """Rows from a table whose columns are the features."""
        numbers, categories, others = [], [], []
        for column, cells in zip(self.features, table.columns, strict=True):
            name, width, cells = column.name, self.shared_width, column.respelt(cells)
            try:
                if column.kind in DENSE:
                    numbers.append(column.numbers(cells))
                elif column.kind is Kind.TEXT:
                    others.append(hashing.hash_text(cells, name, width))
                elif column.kind is Kind.SPARSE:
                    others.append(hashing.fit_indices(column.entries(cells), name, width))
                else:
                    block = (
                        (column.spare, self.own_slots[name].start) if column.spare else (width, 0)
                    )
                    categories.append(hashing.hash_categories(cells, name, column.listed, *block))
            except CellError as error:
                raise table.blame(column.local_name or name, error, table.advice) from None
        dense = np.empty((table.size, len(numbers)))
        for place, values in enumerate(numbers):
            dense[:, place] = values
        sparse = hashing.side_by_side(categories, others, table.size)
        return Rows(dense, sparse, self._targets(table))

    def unlisted(self, rows: Rows) -> dict[str, float]:
        """The share of each category column's values that is unlisted, gaps aside."""
        counts, shares = np.bincount(rows.sparse.indices, minlength=self.hash_width), {}
        for column in self.features:
            if len(column.listed) > 1:
                own = self.own_slots[column.name]
                values = counts[own.start + 1 : own.stop]  # The gap's hash, 0, comes first.
                shares[column.name] = float(values[-column.spare :].sum() / max(values.sum(), 1))
        return shares

    @cached_property
    def _packer(self) -> struct.Struct | None:
        return struct.Struct(f"{len(self.features)}d") if self.plain else None

    def _plain_numbers(self, xs: Sequence[Any]) -> Array | None:
        """The usual request, lists of numbers, checked and copied by one C call a row."""
        if self._packer is None:
            return None
        try:
            dense = np.frombuffer(bytearray().join(starmap(self._packer.pack, xs)))
        except (struct.error, TypeError):
            return None
        return dense.reshape(len(xs), len(self.features)) if in_range(dense) else None

    @cached_property
    def _blank(self) -> dict[str, Any]:
        return {column.name: 0 if self.absent_is_zero else None for column in self.features}

    @cached_property
    def _renamed(self) -> bool:
        """Whether one column's shared name is the site's name for another."""
        return any(self.find(column.name) is not column for column in self.features)

    @cached_property
    def _by_folded_name(self) -> dict[str, Column]:
        extra = [Column(name, Kind.IGNORE) for name in self.extra]
        shared = {fold(column.name): column for column in [*extra, *self.columns]}
        return shared | {fold(c.local_name): c for c in self.columns if c.local_name}

    def find(self, name: str) -> Column | None:
        """The column with this shared or local name, whatever its letter case or padding."""
        return self._by_folded_name.get(fold(name))

    def _in_order(self, x: Any) -> Sequence[Any]:
        blank = self._blank
        if isinstance(x, dict) and len(filled := blank | x) == len(blank) and not self._renamed:
            return list(filled.values())
        if len(blank) == 1 and self.features[0].kind is Kind.SPARSE:
            return [x]
        if isinstance(x, dict):
            row = dict(blank)
            for name, value in x.items():
                if (column := self.find(str(name))) is None:
                    raise ValueError(
                        f"no column is called {show(name)}: use {listing(blank)}, "
                        "or list it under `extra` in cluster.toml"
                    )
                if column.name in row:
                    row[column.name] = value
            return list(row.values())
        if len(blank) == 1 and isinstance(x, str | int | float):
            return [x]
        if not isinstance(x, list | tuple):
            raise ValueError(f"x must be a list or an object, not {show(x)}")
        if len(x) == len(blank):
            return x
        unlabelled = [column for column in self.columns if column.kind is not Kind.LABEL]
        if len(x) == len(unlabelled):
            return [v for v, column in zip(x, unlabelled, strict=True) if column.name in blank]
        raise ValueError(f"x has {len(x)} value(s), but needs {len(blank)}: {listing(blank)}")

    @cached_property
    def _class_numbers(self) -> dict[str, int]:
        return {label_key(label): number for number, label in enumerate(self.classes)}

    def _class_number(self, value: Any) -> int:
        if isinstance(value, str) and value in self._class_numbers:
            return self._class_numbers[value]
        key = label_key(value)
        if key not in self._class_numbers:
            raise unknown_label(key, self.classes)
        return self._class_numbers[key]

    def _targets(self, table: Table) -> Array:
        if table.labels is None or self.task is Task.CLUSTER:
            return np.full(table.size, np.nan)
        labels = self.label.respelt(table.labels)
        try:
            if self.task is Task.CLASSIFY:
                return convert_to_array(labels, self._class_number)
            values = self.label.numbers(labels)
            if (gaps := np.isnan(values)).any():
                raise CellError(int(np.argmax(gaps)), "", no_label())
            return values
        except CellError as error:
            raise table.blame(self.label.local_name or self.label.name, error) from None
