"""A change of classes or columns that a model and its samples can outlive."""

from dataclasses import replace

import numpy as np

from peer.config.cluster import Config
from peer.errors import InputError
from peer.rows import Array, Rows, Sparse, bounds_of
from peer.schema.columns import Column
from peer.schema.labels import label_key, listing
from peer.schema.values import fold, show

NEW = -1


class Change:
    """Where each class, dense column and slot of a new config was in the old one, or NEW.

    Raises InputError, with the rest of a sentence, for a change that would alter what is kept.
    """

    def __init__(self, old: Config, new: Config) -> None:
        self.old, self.new = old, new
        was, now = old.schema, new.schema
        before, after = ({fold(c.name): c for c in schema.features} for schema in (was, now))
        if old.learner != new.learner or replace(new, schema=was).fingerprint != old.fingerprint:
            raise InputError("has another learner, or other settings of it")
        if not before.keys() & after.keys():
            raise InputError("has other columns altogether")
        for name in before.keys() & after.keys():
            if _meaning(before[name]) != _meaning(after[name]):
                raise InputError(
                    f"has another kind or other slots for the column {show(after[name].name)}"
                )
        if was.shared_width and now.shared_width not in (0, was.shared_width):
            raise InputError("has another hash_width")

        self.classes = _places(*([*map(label_key, s.classes)] for s in (was, now)))
        if lost := [c for place, c in enumerate(was.classes) if place not in self.classes]:
            raise InputError(f"differs by the class {listing(lost)}, which cannot be dropped")
        self.dense = _places(*([fold(c.name) for c in s.dense] for s in (was, now)))
        self.sparse = np.full(now.hash_width, NEW)
        shared = min(was.shared_width, now.shared_width)
        self.sparse[:shared] = np.arange(shared)
        for name, slots in now.own_slots.items():
            if fold(name) in before:
                self.sparse[slots] = was.own_slots[before[fold(name)].name]

        added = (c for c, place in zip(now.classes, self.classes, strict=True) if place == NEW)
        self._steps = [
            *(f"adds the class {show(label)}" for label in added),
            *(f"adds the column {show(c.name)}" for n, c in after.items() if n not in before),
            *(f"drops the column {show(c.name)}" for n, c in before.items() if n not in after),
        ]

    def __str__(self) -> str:
        return ", ".join(self._steps) or "changes the order"

    def rows(self, rows: Rows) -> Rows:
        """The same rows under the new config, with a gap in each new column."""
        dense = np.column_stack([rows.dense, np.full(len(rows), np.nan)])[:, self.dense]
        slots = _inverse(self.sparse, self.old.shape.sparse)[rows.sparse.indices]
        kept = slots != NEW
        lengths = np.bincount(rows.sparse.row_of_entry[kept], minlength=len(rows))
        sparse = Sparse(bounds_of(lengths), slots[kept].astype(np.int32), rows.sparse.values[kept])
        moved = replace(rows, dense=np.ascontiguousarray(dense), sparse=sparse)
        if not len(self.classes):
            return moved
        numbers = _inverse(self.classes, self.old.shape.outputs)
        return replace(moved, y=numbers[rows.y.astype(np.intp)].astype(np.float64))


def _meaning(column: Column) -> tuple[object, ...]:
    return column.kind, list(column.listed), column.spare, column.max_index


def _places(old: list[str], new: list[str]) -> Array:
    places = {name: place for place, name in enumerate(old)}
    return np.array([places.get(name, NEW) for name in new], np.intp)


def _inverse(places: Array, count: int) -> Array:
    inverse = np.full(count, NEW)
    inverse[places[places != NEW]] = np.flatnonzero(places != NEW)
    return inverse
