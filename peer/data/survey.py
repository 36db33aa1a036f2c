"""Infers a cluster's config from a file's tables and the user's options, and says what it chose."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from peer.config.cluster import DEFAULT_HASH_WIDTH, Config, check_k
from peer.data.formats.base import Columnar, Format, made_up_name
from peer.data.formats.svmlight import Svmlight, arrange_entries
from peer.data.notes import describe, doubts, other_labels
from peer.data.reading import open_table
from peer.data.tally import Choice, Tally, width_for
from peer.errors import InputError
from peer.files import STDIN, is_file
from peer.models import learner_class
from peer.rows import Sparse, Task
from peer.schema.columns import Column, Kind
from peer.schema.labels import LabelTally, listing
from peer.schema.schema import Schema
from peer.schema.table import CellError, Table
from peer.schema.values import fold, show

MAX_DENSE_INDEX = 500
"""svmlight with indices up to this is held as columns, which the default learner then scales."""
MAX_SPARSE_WIDTH = 16_384
"""Wider svmlight is hashed to this, since a model has a weight for each slot."""


@dataclass(frozen=True)
class Source:
    """A file, and what the user says of its columns: each by name or by number from 1."""

    path: str | Path
    label: str | None = None
    ignore: Sequence[str] = ()
    text: Sequence[str] = ()
    category: Sequence[str] = ()

    @property
    def named(self) -> list[str]:
        """Every column that an option mentions."""
        return [*filter(None, [self.label]), *self.ignore, *self.text, *self.category]


class Survey:
    """Takes in a file piece by piece, in bounded memory."""

    def __init__(
        self, source: Source, form: Format, learner: str, k: int | None, merge: str | None
    ) -> None:
        self.source, self.format = source, form
        self.task = learner_class(learner).task
        check_k(self.task, k)
        self._learning = learner, k, merge
        self.rows = 0
        self.notes: list[str] = []
        self._tallies: dict[str, Tally] = defaultdict(Tally)
        self._labels = LabelTally()
        self._label: str | None = None
        self._headed = False
        self._numeric: set[int] = set()
        self._indices: tuple[int, int] | None = None
        self._widened_at = 0

    def add(self, piece: Any) -> Table:
        """Parse and count a piece. The table is for `arrange`, once the config is known."""
        table = self.format.table(piece, self._numeric)
        if not table.size:
            return table
        cells = dict(zip(_names(table), table.columns, strict=True))
        if isinstance(entries := next(iter(cells.values()), None), Sparse):
            self._add_indices(entries)
        else:
            for name, column in cells.items():
                self._tallies[name].add(column)
        if not self.rows:
            self._start(table)
        self.rows += table.size
        if self.task is not Task.CLUSTER:
            labels = table.labels if self._label is None else cells.get(self._label)
            if labels is None:
                raise InputError(f"{table.place(0)} has no label")
            try:
                if self.task is Task.CLASSIFY:
                    self._labels.add(labels)
            except CellError as error:
                raise table.blame(self._label or "y", error, f".{self._other_labels()}") from None
        return table

    def make_room_for(self, test: str | Path) -> None:
        """Count in the indices of an svmlight test file, which may use some that this one lacks."""
        if self._indices and is_file(test):
            with open_table(test) as (form, pieces):
                for piece in pieces if isinstance(form, Svmlight) else ():
                    (entries,) = form.table(piece).columns
                    assert isinstance(entries, Sparse)
                    self._add_indices(entries)

    @property
    def settled(self) -> bool:
        """Whether the rest of the file is unlikely to bring new classes or columns."""
        tallies = list(self._tallies.values())[: len(self._tallies) - self._spare]
        return (
            (self.task is not Task.CLASSIFY or self._labels.settled)
            and (self._wide or self._widened_at <= self.rows / 4)
            and not any(tally.empty for tally in tallies)
        )

    def config(self, complete: bool = True) -> Config:
        """The config for what was seen, which is the whole file if `complete`."""
        if not self.rows:
            raise InputError(f"{self.format.name} has no rows")
        choices = self._svmlight_columns() if self._indices else self._columns()
        columns = tuple(choice.column for choice in choices)
        if all(column.kind in (Kind.LABEL, Kind.IGNORE) for column in columns):
            left = "".join(f" {show(c.column.name)}: {c.reason}." for c in choices if c.reason)
            raise InputError(f"{self.format.name} has no column to learn from.{left}")
        width = self._hash_width(columns, complete)
        schema = Schema(columns, self.task, self._classes(), width, bool(self._indices))
        self.notes = [*self.format.notes, *describe(choices, schema)]
        if self._label and not self.source.label:
            self.notes += doubts(schema, self._other_labels())
        return Config(_cluster_name(self.source.path), schema, *self._learning)

    def arrange(self, table: Table, schema: Schema) -> Table:
        """A table from `add` as the schema's features."""
        if self._indices:
            return arrange_entries(table, schema)
        cells = dict(zip(_names(table), table.columns, strict=True))
        names = dict(zip((column.name for column in schema.columns), self._tallies, strict=False))
        columns = [cells.get(names[column.name], [None] * table.size) for column in schema.features]
        labels = table.labels if self._label is None else cells[self._label]
        advice = ". Correct the cell or empty it, or pass the column to --category or --ignore"
        return replace(table, columns=columns, labels=labels, advice=advice)

    def _start(self, table: Table) -> None:
        names, wanted = list(self._tallies), self.source.label
        self._headed = table.names is not None
        if table.labels is not None or self._indices:
            if wanted not in (None, "y"):
                raise InputError(f"{self.format.name} marks its own labels: leave out --label")
        elif wanted is not None:
            self._label = self._find(wanted, names, "--label")
        elif self.task is not Task.CLUSTER and self.format.label_is_a_column:
            self._label = names[-1 - self._spare]
        if isinstance(self.format, Columnar):
            as_numbers = [Kind.NUMBER, *[Kind.LABEL] * (self.task is Task.REGRESS)]
            self._numeric = {
                i for i, c in enumerate(self._columns()) if c.column.kind in as_numbers
            }

    @property
    def _spare(self) -> int:
        return self.format.spare if isinstance(self.format, Columnar) else 0

    def _find(self, wanted: str, names: Sequence[str], option: str) -> str:
        for name in names:
            if fold(name) == fold(wanted):
                return name
        if wanted.isdecimal() and len(wanted) < 9 and 1 <= int(wanted) <= len(names):
            return names[int(wanted) - 1]
        choices = f"one of {listing(names)}, or " * self._headed
        raise InputError(
            f"{option} {show(wanted)}: {self.format.name} has no such column. "
            f"Give {choices}a number from 1 to {len(names)}"
        )

    def _forced(self, names: Sequence[str]) -> dict[str, Kind]:
        forced = {} if self._label is None else {self._label: Kind.LABEL}
        for kind in (Kind.IGNORE, Kind.TEXT, Kind.CATEGORY):
            for wanted in getattr(self.source, kind):
                name = self._find(wanted, names, f"--{kind}")
                if forced.setdefault(name, kind) is not kind:
                    raise InputError(
                        f"--{kind} {show(wanted)}: that column is already {forced[name]}. "
                        "The label is the last column unless --label names another"
                    )
        return forced

    def _columns(self) -> list[Choice]:
        forced = self._forced(list(self._tallies))
        choices = [
            Choice(Column(name, forced[name])) if name in forced else tally.choose(name)
            for name, tally in self._tallies.items()
        ]
        for _ in range(self._spare):
            if choices[-1].column.kind is Kind.IGNORE:
                choices.pop()
        if not self._headed:  # The only text column and the label get names that people would try.
            for kind in (Kind.TEXT, Kind.LABEL):
                places = [i for i, choice in enumerate(choices) if choice.column.kind is kind]
                if len(places) == 1:
                    choices[places[0]] = Choice(Column(kind.value, kind))
        return choices

    def _add_indices(self, entries: Sparse) -> None:
        before = low, high = self._indices or (1, 1)
        indices = entries.indices
        self._indices = int(indices.min(initial=low)), int(indices.max(initial=high))
        if self._indices != before:
            self._widened_at = self.rows

    @property
    def _wide(self) -> bool:
        return self._indices is not None and self._indices[1] > MAX_DENSE_INDEX

    def _svmlight_columns(self) -> list[Choice]:
        assert self._indices
        if self.source.text or self.source.category or (self._wide and self.source.ignore):
            raise InputError(f"{self.format.name} is svmlight, whose columns options cannot change")
        if self._wide:
            return [Choice(Column("features", Kind.SPARSE, zero_based=self._indices[0] == 0))]
        names = [str(index) for index in range(self._indices[0], self._indices[1] + 1)]
        forced = self._forced(names)
        return [Choice(Column(name, forced.get(name, Kind.NUMBER))) for name in names]

    def _hash_width(self, columns: Sequence[Column], complete: bool) -> int:
        if self._indices and self._wide:
            span = self._indices[1] - self._indices[0] + 1
            return min(span, MAX_SPARSE_WIDTH) if complete else MAX_SPARSE_WIDTH
        if any(column.kind is Kind.TEXT for column in columns):
            return DEFAULT_HASH_WIDTH
        tallies = zip(columns, self._tallies.values(), strict=False)
        return width_for({c.name: t.counts for c, t in tallies if c.kind is Kind.CATEGORY})

    def _classes(self) -> tuple[Any, ...]:
        if self.task is not Task.CLASSIFY:
            return ()
        if objection := self._labels.objection():
            column = "the label" if self._label is None else f"the label column {show(self._label)}"
            raise InputError(f"{self.format.name}: {column} {objection}{self._other_labels()}")
        return self._labels.classes(self.format.typed)

    def _other_labels(self) -> str:
        return other_labels(self._tallies, self._label, self._headed) if self._label else ""


def _names(table: Table) -> Sequence[str]:
    return table.names or [made_up_name(place) for place in range(len(table.columns))]


def _cluster_name(path: str | Path) -> str:
    stem = "stream" if str(path) == STDIN else Path(path).name.partition(".")[0]
    return re.sub(r"[^\w-]+", "-", stem)[:64] or "cluster"
