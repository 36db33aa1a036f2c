"""Rows as learners see them: a block of numbers, a sparse block and a target."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

# Larger numbers are refused on entry: their squares must stay finite in every sum.
MAX_MAGNITUDE = 1e30


class Task(Enum):
    """What a learner predicts. The value names its loss."""

    CLASSIFY = "error"
    REGRESS = "rmse"
    CLUSTER = "inertia"


def spans(starts: Array, lengths: Array) -> Array:
    """The concatenation of range(start, start + length) for each pair."""
    ends = np.cumsum(lengths)
    return np.repeat(starts - (ends - lengths), lengths) + np.arange(ends[-1] if len(ends) else 0)


def bounds_of(lengths: Array) -> Array:
    """Where consecutive runs of these lengths start, followed by where the last one ends."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=bounds[1:])
    return bounds


@dataclass(frozen=True, slots=True)
class Shape:
    """All that a learner knows of the schema."""

    dense: int
    sparse: int = 0
    outputs: int = 1
    """The number of classes, or of clusters, or 1 for regression."""
    hidden: tuple[int, ...] = ()
    """The widths of a network's hidden layers, if the user chose them."""


@dataclass(frozen=True, slots=True)
class Sparse:
    """Compressed sparse rows. Repeated indices in a row add up."""

    bounds: Array  # int64, one more than there are rows, from 0
    indices: Array  # int32
    values: Array  # float32

    @staticmethod
    def empty(rows: int) -> "Sparse":
        """So many rows with no entries."""
        return Sparse(np.zeros(rows + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))

    @property
    def lengths(self) -> Array:
        """The number of entries in each row."""
        return self.bounds[1:] - self.bounds[:-1]

    @property
    def row_of_entry(self) -> Array:
        """The row that each entry is in."""
        return np.repeat(np.arange(len(self.bounds) - 1), self.lengths)

    def row_sums(self, per_entry: Array) -> Array:
        """Sum an array with one item an entry into one with one item a row."""
        sums = np.zeros((len(self.bounds) - 1, *per_entry.shape[1:]), per_entry.dtype)
        some = self.lengths > 0
        sums[some] = np.add.reduceat(per_entry, self.bounds[:-1][some])
        return sums

    def squares(self) -> Array:
        """The squared length of each row, with the values at a repeated index added up first."""
        if not len(self.values):
            return np.zeros(len(self.bounds) - 1, np.float32)
        places, which = np.unique(self.row_of_entry << 32 | self.indices, return_inverse=True)
        squares = np.square(np.bincount(which, self.values))
        return np.bincount(places >> 32, squares, len(self.bounds) - 1)

    def matrix(self, width: int) -> Array:
        """With the zeros filled in."""
        matrix = np.zeros((len(self.bounds) - 1, width), np.float32)
        np.add.at(matrix, (self.row_of_entry, self.indices), self.values)
        return matrix

    def shortened(self) -> "Sparse":
        """With every row longer than 1 scaled down to that length."""
        if not len(self.values):
            return self
        norms = np.sqrt(np.maximum(self.row_sums(np.square(self.values, dtype=np.float64)), 1))
        values = self.values / np.repeat(norms, self.lengths)
        return Sparse(self.bounds, self.indices, values.astype(np.float32))

    def take(self, rows: Array) -> "Sparse":
        """The rows with these numbers."""
        if not len(self.indices):
            return Sparse.empty(len(rows))
        starts = self.bounds[rows]
        lengths = self.bounds[rows + 1] - starts
        entries = spans(starts, lengths)
        return Sparse(bounds_of(lengths), self.indices[entries], self.values[entries])


@dataclass(frozen=True, slots=True)
class Rows:
    """Encoded rows.

    Both blocks are in the user's own units, and scaling them is up to the learner. A gap is NaN in
    `dense` and has no entry in `sparse`.
    """

    dense: Array  # float64, (rows, Shape.dense)
    sparse: Sparse
    y: Array  # float64: the class's number or the target; NaN if there is none

    @staticmethod
    def of(x: ArrayLike, y: ArrayLike | None = None) -> "Rows":
        """Rows of numbers alone."""
        dense = np.asarray(x, np.float64)
        target = np.full(len(dense), np.nan) if y is None else np.asarray(y, np.float64)
        return Rows(dense, Sparse.empty(len(dense)), target)

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        """One part after another."""
        sparse = Sparse(
            bounds_of(np.concatenate([part.sparse.lengths for part in parts])),
            np.concatenate([part.sparse.indices for part in parts]),
            np.concatenate([part.sparse.values for part in parts]),
        )
        dense = np.concatenate([part.dense for part in parts])
        return Rows(dense, sparse, np.concatenate([part.y for part in parts]))

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, which: slice | Array) -> "Rows":
        """The rows in a slice, or with these numbers."""
        rows = np.arange(*which.indices(len(self))) if isinstance(which, slice) else which
        dense = self.dense[which] if isinstance(which, slice) else self.dense.take(rows, axis=0)
        return Rows(dense, self.sparse.take(rows), self.y[which])


@dataclass(frozen=True, slots=True)
class Holdings:
    """Who holds what: node i has rows[bounds[i]:bounds[i + 1]], which may be none."""

    rows: Rows
    bounds: Array

    @staticmethod
    def evenly(rows: Rows, nodes: int) -> "Holdings":
        """Consecutive shares whose sizes differ by one at most."""
        return Holdings(rows, np.arange(nodes + 1) * len(rows) // nodes)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def sizes(self, nodes: Array) -> Array:
        """How many rows each of these nodes has."""
        return self.bounds[nodes + 1] - self.bounds[nodes]

    def __getitem__(self, node: int) -> Rows:
        return self.rows[self.bounds[node] : self.bounds[node + 1]]
