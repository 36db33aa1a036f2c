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
from peer.schema.columns import DENSE, HASHED, Column, Kind, entries_of, in_range
from peer.schema.labels import Label, label_key, listing, unknown_label
from peer.schema.table import CellError, Cells, Place, Table, convert_to_array
from peer.schema.values import fold, show


def _row_number(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True)
class Schema:
    """The columns in the order of the user's file, the label's and ignored ones included."""

    columns: tuple[Column, ...]
    task: Task = Task.CLASSIFY
    classes: tuple[Label, ...] = ()
    hash_width: int = 0
    absent_is_zero: bool = False
    """Whether a column that a row leaves out is 0, as in svmlight, rather than a gap."""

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
            return self.encode_table(self._table(xs, ys, place))
        targets = self._targets(Table(len(xs), (), place, labels=ys))
        return Rows(dense, Sparse.empty(len(xs)), targets)

    def encode_array(self, x: Array) -> Rows | None:
        """Rows from a matrix of numbers that needs no conversion, else None."""
        fits = x.dtype.kind in "fiub" and x.shape[1:] == (len(self.features),)
        return Rows.of(x) if fits and self._packer and in_range(x) else None

    def tabulate(self, xs: Sequence[Any], ys: Sequence[Any] | None, place: Place) -> Table:
        """JSON rows as a table whose columns are the features."""
        return self._table(self._all_in_order(xs, place), ys, place)

    def _table(self, rows: Sequence[Any], ys: Sequence[Any] | None, place: Place) -> Table:
        columns = list(zip(*rows, strict=True)) or [()] * len(self.features)
        return Table(len(rows), columns, place, labels=ys)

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
            name, width = column.name, self.hash_width
            try:
                if column.kind is Kind.CATEGORY:
                    categories.append(hashing.hash_categories(cells, name, width))
                elif column.kind is Kind.TEXT:
                    others.append(hashing.hash_text(cells, name, width))
                elif column.kind is Kind.SPARSE:
                    entries = entries_of(cells, column.zero_based)
                    others.append(hashing.fit_indices(entries, name, width))
                else:
                    numbers.append(column.numbers(cells, table.decimal))
            except CellError as error:
                raise table.blame(name, error, table.advice) from None
        dense = np.array(numbers).T.copy() if numbers else np.empty((table.size, 0))
        sparse = hashing.side_by_side(categories, others, table.size)
        return Rows(dense, sparse, self._targets(table))

    @cached_property
    def _packer(self) -> struct.Struct | None:
        plain = all(column.kind is Kind.NUMBER for column in self.features)
        return struct.Struct(f"{len(self.features)}d") if plain else None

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
    def _by_folded_name(self) -> dict[str, Column]:
        return {fold(column.name): column for column in self.columns}

    def find(self, name: str) -> Column | None:
        """The column with this name, whatever its letter case or padding."""
        return self._by_folded_name.get(fold(name))

    def _in_order(self, x: Any) -> Sequence[Any]:
        blank = self._blank
        if isinstance(x, dict) and len(filled := blank | x) == len(blank):
            return list(filled.values())
        if len(blank) == 1 and self.features[0].kind is Kind.SPARSE:
            return [x]
        if isinstance(x, dict):
            row = dict(blank)
            for name, value in x.items():
                if (column := self.find(str(name))) is None:
                    raise ValueError(f"no column is called {show(name)}: use {listing(blank)}")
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
        try:
            if self.task is Task.CLASSIFY:
                return convert_to_array(table.labels, self._class_number)
            return self._values(table.labels, table.decimal)
        except CellError as error:
            raise table.blame(self.label.name, error) from None

    def _values(self, labels: Cells, decimal: str | None) -> Array:
        values = self.label.numbers(labels, decimal)
        if (gaps := np.isnan(values)).any():
            raise CellError(int(np.argmax(gaps)), None, "is no number to learn from or test on")
        return values
