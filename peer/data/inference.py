"""Infers a cluster's config from a file's tables and the user's options, and says what it chose."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from peer.config.cluster import DEFAULT_HASH_WIDTH, Config, check_k
from peer.data import conventions
from peer.data.classes import LabelProfile
from peer.data.formats.base import Columnar, Format, Numeric, made_up_name
from peer.data.formats.frames import Frame
from peer.data.formats.svmlight import arrange_entries
from peer.data.notes import describe, doubts, other_labels
from peer.data.options import Source, find_column
from peer.data.profile import FEWEST_SHARED, Choice, Profile, unit_of
from peer.data.reading import labelled_rows
from peer.errors import InputError
from peer.files import STDIN
from peer.models import learner_class
from peer.rows import Sparse, Task
from peer.schema.columns import Column, Kind
from peer.schema.numbers import parse
from peer.schema.schema import Schema, own_width
from peer.schema.table import CellError, Table
from peer.schema.values import UNDECIDED, show

MAX_DENSE_INDEX = 500
"""svmlight with indices up to this is held as columns, which the default learner then scales."""
MAX_SPARSE_WIDTH = 16_384
"""Wider svmlight is hashed to this, since a model has a weight for each slot."""
_SPARE_IN_ALL, _SPARE_EACH = 256, (8, 64)  # Slots for categories that the file lacks.


class Inference:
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
        if source.classes and self.task is not Task.CLASSIFY:
            raise InputError(f"--classes: {learner} has no classes")
        self._gaps = tuple(map(str, source.reading.gap))
        self._profiles: dict[str, Profile] = defaultdict(partial(Profile, self._gaps))
        self._forced: dict[str, Kind] = {}
        try:
            self._labels = LabelProfile(source.classes)
        except ValueError as error:
            raise InputError(f"--classes: one of them {error}") from None
        self._label: str | None = None
        self._headed = False
        self._numeric: Numeric | None = None
        self._indices: tuple[int, int] | None = None
        self._widened_at = 0

    def add(self, piece: Any) -> Table:
        """Parse and count a piece. The table is for `arrange`, once the config is known."""
        table = self.format.table(piece, self._numeric or {})
        if not table.size:
            return table
        if self._numeric is None:
            self._start(table)
        label = Column(self._label or "y", gaps=self._gaps)
        if self.task is not Task.CLUSTER and self.source.reading.skip_unlabelled:
            table = labelled_rows(table, self._labels_of(table), label, self.task, self.format)
            if not table.size:
                return table
        for name, cells in zip(_names(table), table.columns, strict=True):
            if isinstance(cells, Sparse):
                self._add_indices(cells)
            elif self._forced.get(name) is not Kind.IGNORE:
                self._profiles[name].add(cells)
        if self._numeric is None:
            self._numeric = self._numbers() if isinstance(self.format, Columnar) else {}
        self.rows += table.size
        if self.task is not Task.CLUSTER:
            if (labels := self._labels_of(table)) is None:
                raise InputError(f"{table.place(0)} has no label")
            try:
                if self.task is Task.CLASSIFY:
                    self._labels.add(label.respelt(labels))
            except CellError as error:
                raise table.blame(label.name, error, f".{self._other_labels()}") from None
        return table

    @property
    def settled(self) -> bool:
        """Whether the rest of the file is unlikely to bring new classes or columns."""
        names = list(self._profiles)[: len(self._profiles) - self.format.spare]
        profiles = [self._profiles[name] for name in names if name not in self._forced]
        return (
            (self.task is not Task.CLASSIFY or self._labels.settled)
            and (self._wide or self._widened_at <= self.rows / 4)
            and not any(profile.empty for profile in profiles)
        )

    def config(self, complete: bool = True) -> Config:
        """The config for what was seen, which is the whole file if `complete`."""
        if not self.rows:
            raise InputError(f"{self.format.name} has no rows")
        choices = self._svmlight_columns(complete) if self._indices else self._columns()
        columns = [choice.column for choice in choices]
        if all(column.kind in (Kind.LABEL, Kind.IGNORE) for column in columns):
            left = "".join(f" {show(c.column.name)}: {c.reason}." for c in choices if c.reason)
            left += " --number or --category keeps a column." * bool(left)
            raise InputError(f"{self.format.name} has no column to learn from.{left}")
        columns, warnings = self._finished(columns)
        width = self._shared_width(columns) + own_width(columns)
        schema = Schema(tuple(columns), self.task, self._classes(), width, bool(self._indices))
        self.notes = [*self.format.notes, *describe(choices, schema, self.source.shared), *warnings]
        if self._label and not self.source.label:
            self.notes += doubts(schema, self._other_labels())
        return Config(_cluster_name(self.source.path), schema, *self._learning)

    def arrange(self, table: Table, schema: Schema) -> Table:
        """A table from `add` as the schema's features."""
        if self._indices:
            return arrange_entries(table, schema, self.format)
        cells = dict(zip(_names(table), table.columns, strict=True))
        names = dict(zip((column.name for column in schema.columns), self._profiles, strict=False))
        columns = [cells.get(names[column.name], [None] * table.size) for column in schema.features]
        advice = ". Or correct the cell, or pass the column to --category or --ignore"
        return replace(table, columns=columns, labels=self._labels_of(table), advice=advice)

    def _labels_of(self, table: Table) -> Any:
        if self._label is None:
            return table.labels
        return dict(zip(_names(table), table.columns, strict=True)).get(self._label)

    def _start(self, table: Table) -> None:
        names, wanted = _names(table), self.source.label
        self._headed = table.names is not None
        sparse = any(isinstance(cells, Sparse) for cells in table.columns)
        if table.labels is not None or sparse:
            if wanted not in (None, "y"):
                raise InputError(
                    f"{self.format.name} has its labels apart, as y: leave out --label"
                )
        elif wanted is not None:
            self._label = names[find_column(wanted, names, "--label")]
        elif self.task is not Task.CLUSTER and self.format.label_is_a_column and names:
            self._label = names[-1 - self.format.spare]
        if not sparse:
            self._forced = self._told_kinds(names)
            self._profiles.update({name: Profile(self._gaps) for name in names})

    def _told_kinds(self, names: Sequence[str]) -> dict[str, Kind]:
        forced = {} if self._label is None else {self._label: Kind.LABEL}
        for kind, columns in self.source.kinds.items():
            for wanted in columns:
                name = names[find_column(wanted, names, f"--{kind}")]
                fine = {kind, Kind.LABEL} if kind == Kind.NUMBER else {kind}
                if forced.setdefault(name, Kind(kind)) not in fine:
                    raise InputError(
                        f"--{kind} {show(wanted)}: that column is already {forced[name]}. "
                        "The label is the last column unless --label names another"
                    )
        return forced

    def _columns(self) -> list[Choice]:
        choices = []
        for name, profile in self._profiles.items():
            if name not in self._forced:
                choices.append(profile.choose(name, self._headed and name == made_up_name(0)))
            elif self._is_numeric(column := Column(name, self._forced[name])):
                choices.append(Choice(replace(column, unit=unit_of(profile.values()))))
            else:
                choices.append(Choice(column))
        for _ in range(self.format.spare):
            if choices[-1].column.kind is Kind.IGNORE:
                choices.pop()
        if not self._headed:  # The only text column and the label get names that people would try.
            for kind in (Kind.TEXT, Kind.LABEL):
                places = [i for i, choice in enumerate(choices) if choice.column.kind is kind]
                if len(places) == 1:
                    choices[places[0]] = Choice(replace(choices[places[0]].column, name=kind.value))
        return choices

    def _is_numeric(self, column: Column) -> bool:
        return column.kind is Kind.NUMBER or (
            column.kind is Kind.LABEL and self.task is Task.REGRESS
        )

    def _numbers(self, columns: Sequence[Column] = ()) -> Numeric:
        """The decimal mark of each column of numbers, by its place."""
        pairs = zip(
            columns or [c.column for c in self._columns()], self._profiles.values(), strict=False
        )
        shown = {i: (c, list(t.counts)) for i, (c, t) in enumerate(pairs) if self._is_numeric(c)}
        separator, told = self.format.separator, self.source.reading.decimal
        marks = conventions.decimal_marks(list(shown.values()), separator, told)
        return dict(zip(shown, marks, strict=True))

    def _finished(self, columns: list[Column]) -> tuple[list[Column], list[str]]:
        """The columns with their conventions and their slots, and any warnings about them."""
        reading, warnings = self.source.reading, []
        columns = conventions.as_told(columns, reading)
        marks = self._numbers(columns)
        told = {
            find_column(name, list(self._profiles), "--number") for name in reading.number if marks
        }
        categories = sum(column.kind is Kind.CATEGORY for column in columns)
        spare = min(max(_SPARE_IN_ALL // (categories or 1), _SPARE_EACH[0]), _SPARE_EACH[1])
        for place, profile in enumerate(list(self._profiles.values())[: len(columns)]):
            column = columns[place]
            if column.kind is Kind.CATEGORY:
                column = profile.with_slots(
                    column, FEWEST_SHARED if self.source.shared else 1, spare
                )
            elif column.kind is Kind.DATE:
                order = reading.date_order or conventions.date_order(list(profile.counts), None)
                if order == UNDECIDED:
                    raise InputError(
                        f"{self.format.name}: the dates of {show(column.name)} may have the year "
                        "first or last. Pass --date-order dmy or --date-order ymd, or mdy"
                    )
                column = replace(column, date_order=order)
            elif place in marks:
                column = replace(
                    column, decimal=None if marks[place] == UNDECIDED else marks[place]
                )
                warnings += self._oddities(column, profile, place in told)
            columns[place] = column
        return columns, warnings

    def _oddities(self, column: Column, profile: Profile, told: bool) -> list[str]:
        """A large run of nines is as often a cap as a gap, but a negative one needs an answer."""
        found = []
        limits = (
            v for v in profile.counts if isinstance(v, str) and v.lstrip().startswith(tuple("<>≤≥"))
        )
        if (limit := next(filter(parse, limits), None)) and column.respell(limit):
            found.append(f"Reading {show(limit)} in {show(column.name)} as its limit (--gap).")
        number = conventions.sentinel(column, {*profile.counts, *profile.head, *profile.lows})
        if number is None or told:
            return found
        advice = conventions.sentinel_advice(column, number)
        if number < 0:
            raise InputError(f"{self.format.name}: {advice}. If not, pass --number {column.name}")
        return [*found, f"Warning: {advice}."]

    def _add_indices(self, entries: Sparse) -> None:
        before = low, high = self._indices or (1, 1)
        indices = entries.indices
        self._indices = int(indices.min(initial=low)), int(indices.max(initial=high))
        if self._indices != before:
            self._widened_at = self.rows

    @property
    def _wide(self) -> bool:
        return self._indices is not None and self._indices[1] > MAX_DENSE_INDEX

    def _svmlight_columns(self, complete: bool) -> list[Choice]:
        assert self._indices
        source = self.source
        if source.text or source.category or source.date or (self._wide and source.ignore):
            raise InputError(f"{self.format.name} is svmlight, whose columns options cannot change")
        if self._wide:
            low, high = self._indices
            last = high if complete and high - low < MAX_SPARSE_WIDTH else None
            return [Choice(Column("features", Kind.SPARSE, zero_based=low == 0, max_index=last))]
        names = [str(index) for index in range(self._indices[0], self._indices[1] + 1)]
        forced = self._told_kinds(names)
        return [Choice(Column(name, forced.get(name, Kind.NUMBER))) for name in names]

    def _shared_width(self, columns: Sequence[Column]) -> int:
        if (first := columns[0]).kind is Kind.SPARSE:
            return first.max_index + first.zero_based if first.max_index else MAX_SPARSE_WIDTH
        return DEFAULT_HASH_WIDTH * any(column.kind is Kind.TEXT for column in columns)

    def _classes(self) -> tuple[Any, ...]:
        if self.task is not Task.CLASSIFY:
            return ()
        if objection := self._labels.objection():
            column = "the label" if self._label is None else f"the label column {show(self._label)}"
            raise InputError(f"{self.format.name}: {column} {objection}{self._other_labels()}")
        return self._labels.classes(self.format.typed)

    def _other_labels(self) -> str:
        return other_labels(self._profiles, self._label, self._headed) if self._label else ""


def _names(table: Table) -> Sequence[str]:
    return table.names or [made_up_name(place) for place in range(len(table.columns))]


def _cluster_name(path: Any) -> str:
    if isinstance(path, Frame):
        return "frame"
    stem = "stream" if str(path) == STDIN else Path(path).name.partition(".")[0]
    return re.sub(r"[^\w-]+", "-", stem)[:64] or "cluster"
