"""What the user is told about an inferred schema. Each guess names the option that overrides it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from peer.data.conventions import MARKS
from peer.data.profile import FEWEST_SHARED, Choice, Profile
from peer.rows import Rows, Task
from peer.schema.columns import Column, Kind
from peer.schema.dates import ORDERS
from peer.schema.labels import listing
from peer.schema.numbers import PERCENT
from peer.schema.schema import Schema
from peer.schema.values import fold, show

_LABEL_NAMES = ("label", "target", "outcome")
_LABEL_NAMES_IF_FIRST = ("class", "y")  # Elsewhere they are as often a ticket's or a coordinate.
_MANY_CLASSES = 20


def habits(column: Column) -> dict[str, str]:
    """How a column is read, in words, with the option for each."""
    found = {}
    if column.decimal == ",":
        found[f"with {MARKS[',']}"] = "--decimal"
    if column.unit:
        words = "percent, with or without the sign" if column.unit == PERCENT else show(column.unit)
        found[f"in {words}"] = "--unit"
    if column.date_order in ORDERS:
        found[f"with the {ORDERS[column.date_order]}"] = "--date-order"
    return found


def describe(choices: Sequence[Choice], schema: Schema, shared: bool) -> list[str]:
    """What each column was taken for."""
    notes = []
    for kind in Kind:
        if names := [column.name for column in schema.features if column.kind is kind]:
            notes.append(f"{kind.capitalize()} columns ({len(names)}): {listing(names)}.")
    alike = defaultdict(list)
    for column in schema.columns:
        for habit in habits(column).items():
            alike[habit].append(column.name)
    notes += [
        f"Reading {listing(names)} {how} ({option})." for (how, option), names in alike.items()
    ]
    if schema.hash_width:
        notes.append(f"Categories, words and sparse indices get {schema.hash_width:,} weights.")
    if shared and (names := [column.name for column in schema.features if column.spare]):
        notes.append(
            f"The config has a hash of each category of {listing(names)} with {FEWEST_SHARED} rows "
            "or more, against which a reader can test a guess. Others share spare weights, unless "
            "you name them under `values`."
        )
    for choice in choices:
        name = show(choice.column.name)
        if choice.reason and choice.column.kind is Kind.IGNORE:
            notes.append(f"Ignoring {name}: {choice.reason}. --number or --category keeps it.")
        elif choice.reason:
            notes.append(f"Reading {name} as a {choice.column.kind}: {choice.reason}.")
    if schema.task is not Task.CLUSTER:
        classes = f", with the classes {listing(schema.classes)}" * bool(schema.classes)
        notes.append(f"The label is {show(schema.label.name)}{classes}.")
    return notes


def other_labels(profiles: Mapping[str, Profile], label: str, headed: bool) -> str:
    """Advice for when the label column may be the wrong one."""
    candidates = {
        show(name) if headed else f"column {place}": values
        for place, (name, profile) in enumerate(profiles.items(), 1)
        if name != label and 2 <= (values := len(profile.counts)) <= _MANY_CLASSES
    }
    likely = " or ".join(sorted(candidates, key=candidates.__getitem__)[:3])
    such = f", such as {likely}" if likely else ""
    return f" If it is the wrong column, name another with --label{such}."


def doubts(schema: Schema, advice: str) -> list[str]:
    """A warning if the last column, which nobody named as the label, does not look like one."""
    if fold(schema.label.name) not in _LABEL_NAMES + _LABEL_NAMES_IF_FIRST:
        for place, column in enumerate(schema.features):
            if fold(column.name) in _LABEL_NAMES + _LABEL_NAMES_IF_FIRST * (place == 0):
                return [f"Warning: the label is probably {show(column.name)}. Say so with --label."]
    if len(schema.classes) > _MANY_CLASSES:
        return [f"Warning: the label has {len(schema.classes)} classes.{advice}"]
    return []


def too_few_rows(chunks: Iterable[Rows], k: int | None) -> list[str]:
    """A warning if the rows cannot make so many clusters."""
    if k is None:
        return []
    seen = set()
    for rows in chunks:
        for row in range(len(rows)):
            entries = slice(*rows.sparse.bounds[row : row + 2])
            parts = rows.dense[row], rows.sparse.indices[entries], rows.sparse.values[entries]
            seen.add(b"".join(part.tobytes() for part in parts))
            if len(seen) >= k:
                return []
    return [
        f"Warning: there are only {len(seen):,} distinct rows, so they make no more clusters than "
        f"that. With --k {k}, the other centroids are copies."
    ]
