"""What a file format provides, and how its columns are matched to a schema's."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from peer.errors import InputError
from peer.rows import Task
from peer.schema.columns import Column, Kind
from peer.schema.labels import listing
from peer.schema.schema import Schema
from peer.schema.table import Table
from peer.schema.values import fold, show, tidy

log = logging.getLogger("peer.data")

Numeric = Mapping[int, str | None]
"""The places of the columns that are expected to be numbers, and the decimal mark of each."""


@dataclass(frozen=True)
class Places:
    """Where a file has a schema's columns, by their names, and its label."""

    columns: dict[str, int] = field(default_factory=dict)
    label: int | None = None


class Format(ABC):
    """Parses the pieces of one input. It holds no open file, so it can go to another process."""

    typed = True
    """Whether values have types of their own, or are all text."""
    label_is_a_column = True
    """Otherwise the format has a place for it, as svmlight has."""
    separator: str | None = None
    names: list[str] | None = None
    width = 0
    spare = 0
    """How many of the last columns are nameless and look empty, as after a trailing separator."""

    def __init__(self, name: str, head: Any) -> None:
        self.name = name
        self.head = head
        """The first piece, which is small. It shows the input's conventions."""
        self.notes: list[str] = []
        """How the input is laid out, in sentences for the user."""
        self.warnings: list[str] = []
        self.faults: list[str] | None = None
        """If this is a list, a fault that can be stepped over is added to it and not raised."""
        self.skipped: dict[str, int] = {}
        """How many rows had no label, by where their piece starts: it may be parsed twice."""

    def warn(self, message: str) -> None:
        """Tell the user once, in whichever command or program is reading."""
        if message not in self.warnings:
            self.warnings.append(message)
            log.warning(message)

    def fault(self, message: str) -> None:
        """Stop, unless faults are being collected."""
        if self.faults is None:
            raise InputError(message)
        self.faults.append(message)

    @abstractmethod
    def table(self, piece: Any, numeric: Numeric) -> Table:
        """A piece as the file has it. Columns expected to be `numeric` may come as floats."""

    def places(self, schema: Schema, labelled: bool) -> Places:
        """Match the input to a schema, and refuse it if it does not fit."""
        return Places()

    @abstractmethod
    def arranged(self, piece: Any, schema: Schema, places: Places, raw: bool = False) -> Table:
        """A piece as the schema's features and the labels, if any. `raw` leaves text as it is."""

    def check_present(self, missing: Sequence[Column], names: Sequence[str]) -> None:
        """Refuse an input that lacks these features, unless its site has said that it does."""
        for column in missing:
            if not column.absent:
                self.fault(
                    f"{self.name} has no column {show(column.local_name or column.name)}: only "
                    f"{listing(names)}. Under [site.columns] in cluster.toml, give its `name` "
                    "here, or declare it `absent`"
                )


class Columnar(Format):
    """A format in which every row has the same columns."""

    def arranged(self, piece: Any, schema: Schema, places: Places, raw: bool = False) -> Table:
        at = places.columns
        numbers = [c for c in schema.dense if c.kind is Kind.NUMBER and c.name in at]
        numeric = {at[column.name]: column.decimal for column in numbers}
        if places.label is not None and schema.task is Task.REGRESS:
            numeric[places.label] = schema.label.decimal
        table = self.table(piece, {} if raw and not self.typed else numeric)
        columns = [
            table.columns[at[column.name]] if column.name in at else [None] * table.size
            for column in schema.features
        ]
        labels = table.labels if places.label is None else table.columns[places.label]
        return replace(table, columns=columns, names=None, labels=labels)

    def places(self, schema: Schema, labelled: bool) -> Places:
        if self.names is None:
            return self._by_position(schema, labelled)
        found: dict[Column, int] = {}
        for place, name in enumerate(self.names):
            column = schema.find(name) or (schema.label if name == schema.label.name else None)
            if column and (column not in found or fold(name) == fold(column.local_name or "")):
                found[column] = place
        missing = [column for column in schema.features if column not in found]
        if missing and has_made_up_names(schema):
            return self._by_position(schema, labelled)
        self.check_present(missing, self.names)
        label = found.get(schema.label) if self.label_is_a_column else None
        return Places({column.name: place for column, place in found.items()}, label)

    def _by_position(self, schema: Schema, labelled: bool) -> Places:
        """A file may lack the label, the ignored columns or both, as far as its width tells."""
        whole = [column for column in schema.columns if not column.absent]
        whole += [schema.label] * (schema.label not in schema.columns)
        kinds: list[set[Kind]] = [set(), {Kind.LABEL}, {Kind.IGNORE}, {Kind.LABEL, Kind.IGNORE}]
        orders = dict.fromkeys(tuple(c for c in whole if c.kind not in lacks) for lacks in kinds)
        for width in range(self.width, self.width - self.spare - 1, -1):
            fitting = [order for order in orders if len(order) == width]
            if len(fitting) > 1:
                fitting = [o for o in fitting if self._reads(schema, o, labelled)] or fitting[:1]
            if len(fitting) > 1:
                options = (f"--columns {','.join(c.name for c in order)}" for order in fitting)
                raise InputError(
                    f"{self.name} has no header, and its columns can be read in two ways: "
                    f"add one, or pass {' or '.join(options)}"
                )
            if fitting:
                return _in_order(fitting[0], schema)
        raise InputError(
            f"{self.name} has {self.width} columns, but needs {len(whole) - 1}, or {len(whole)} "
            f"with the label: {listing(column.name for column in whole)}"
        )

    def _reads(self, schema: Schema, order: Sequence[Column], labelled: bool) -> bool:
        places = _in_order(order, schema)
        if schema.task is Task.CLUSTER or (labelled and places.label is None):
            return schema.task is Task.CLUSTER and places.label is None
        try:
            schema.encode_table(self.arranged(self.head, schema, places))
        except InputError:
            return False
        return True


def _in_order(order: Sequence[Column], schema: Schema) -> Places:
    places = {column.name: place for place, column in enumerate(order) if column != schema.label}
    return Places(places, order.index(schema.label) if schema.label in order else None)


def made_up_name(place: int) -> str:
    """The name of a column that has none."""
    return f"column{place + 1}"


def has_made_up_names(schema: Schema) -> bool:
    """Whether the schema came from a file with no header, so that order is all it knows."""
    return all(
        column.name in (made_up_name(place), "text", "label")
        for place, column in enumerate(schema.columns)
    )


def unique_names(names: Sequence[str]) -> list[str]:
    """Names for all columns, no two alike."""
    taken: dict[str, str] = {}
    for place, written in enumerate(names):
        name = tidy(written.removeprefix("# ") if place == 0 else written) or made_up_name(place)
        while fold(name) in taken:
            name = f"{name}_{place + 1}"
        taken[fold(name)] = name
    return list(taken.values())
