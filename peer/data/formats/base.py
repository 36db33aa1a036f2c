"""What a file format provides, and how its columns are matched to a schema's."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from peer.errors import InputError
from peer.rows import Task
from peer.schema.columns import Column, Kind
from peer.schema.labels import listing
from peer.schema.schema import Schema
from peer.schema.table import Table
from peer.schema.values import show


class Format(ABC):
    """Parses the pieces of one file. It holds no open file, so it can go to another process."""

    typed = True
    """Whether values have types of their own, or are all text."""
    label_is_a_column = True
    """Otherwise the format has a place for it, as svmlight has."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.notes: list[str] = []
        """What the user should know about how the file was read."""

    @abstractmethod
    def table(self, piece: Any, numeric: Collection[int] = ()) -> Table:
        """A piece as the file has it. Columns expected to be `numeric` may come as floats."""

    @abstractmethod
    def arranged(self, piece: Any, schema: Schema) -> Table:
        """A piece as the schema's features in order, with the labels if the file has them."""


class Columnar(Format):
    """A format in which every row has the same columns, the label among them."""

    names: list[str] | None
    width: int
    spare = 0
    """How many of the last columns are nameless and look empty, as after a trailing separator."""

    def arranged(self, piece: Any, schema: Schema) -> Table:
        places = self._by_position(schema) if self.names is None else self._by_name(schema)
        numeric = {places[column] for column in schema.dense if column.kind is Kind.NUMBER}
        label = places.get(schema.label)
        if label is not None and schema.task is Task.REGRESS:
            numeric.add(label)
        table = self.table(piece, numeric)
        columns = [table.columns[places[column]] for column in schema.features]
        labels = None if label is None else table.columns[label]
        return replace(table, columns=columns, names=None, labels=labels)

    def _by_name(self, schema: Schema) -> dict[Column, int]:
        names = self.names or []
        found = {schema.find(name): place for place, name in enumerate(names)}
        if schema.label not in found and schema.label.name in names:
            found[schema.label] = names.index(schema.label.name)
        missing = [column.name for column in schema.features if column not in found]
        if missing and has_made_up_names(schema):
            return self._by_position(schema)
        if missing:
            raise InputError(f"{self.name} has no column {show(missing[0])}: only {listing(names)}")
        return {column: place for column, place in found.items() if column}

    def _by_position(self, schema: Schema) -> dict[Column, int]:
        unlabelled = [column for column in schema.columns if column.kind is not Kind.LABEL]
        whole = schema.columns if schema.label in schema.columns else [*unlabelled, schema.label]
        orders: list[Sequence[Column]] = [whole, unlabelled, schema.features]
        for width in range(self.width, self.width - self.spare - 1, -1):
            for order in orders:
                if len(order) == width:
                    return {column: place for place, column in enumerate(order)}
        raise InputError(
            f"{self.name} has {self.width} columns, but needs {len(unlabelled)}, or {len(whole)} "
            f"with the label: {listing(column.name for column in whole)}"
        )


def made_up_name(place: int) -> str:
    """The name of a column that has none."""
    return f"column{place + 1}"


def has_made_up_names(schema: Schema) -> bool:
    """Whether the schema came from a file with no header, so that order is all it knows."""
    return all(
        column.name in (made_up_name(place), "text", "label")
        for place, column in enumerate(schema.columns)
    )
