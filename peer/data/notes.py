"""What the user is told about an inferred schema."""

from collections.abc import Mapping, Sequence

from peer.data.tally import Choice, Tally
from peer.rows import Task
from peer.schema.columns import Kind
from peer.schema.labels import listing
from peer.schema.schema import Schema
from peer.schema.values import fold, show

_LABEL_NAMES = ("label", "class", "target", "y", "outcome")
_MANY_CLASSES = 20


def describe(choices: Sequence[Choice], schema: Schema) -> list[str]:
    """What each column was taken for."""
    notes = []
    for kind in Kind:
        if names := [column.name for column in schema.features if column.kind is kind]:
            notes.append(f"{kind.capitalize()} columns ({len(names)}): {listing(names)}.")
    if schema.hash_width:
        notes.append(f"Categories, words and sparse indices get {schema.hash_width:,} weights.")
    for choice in choices:
        if choice.reason:
            notes.append(f"Ignoring {show(choice.column.name)}: {choice.reason}.")
    if schema.task is not Task.CLUSTER:
        classes = f", with the classes {listing(schema.classes)}" * bool(schema.classes)
        notes.append(f"The label is {show(schema.label.name)}{classes}.")
    return notes


def other_labels(tallies: Mapping[str, Tally], label: str, headed: bool) -> str:
    """Advice for when the label column may be the wrong one."""
    candidates = {
        show(name) if headed else f"column {place}": values
        for place, (name, tally) in enumerate(tallies.items(), 1)
        if name != label and 2 <= (values := len(tally.counts)) <= _MANY_CLASSES
    }
    likely = " or ".join(sorted(candidates, key=candidates.__getitem__)[:3])
    such = f", such as {likely}" if likely else ""
    return f" If it is the wrong column, name another with --label{such}."


def doubts(schema: Schema, advice: str) -> list[str]:
    """A warning if the last column, which nobody named as the label, does not look like one."""
    if fold(schema.label.name) not in _LABEL_NAMES:
        for column in schema.features:
            if fold(column.name) in _LABEL_NAMES:
                return [f"Warning: the label is probably {show(column.name)}. Say so with --label."]
    if len(schema.classes) > _MANY_CLASSES:
        return [f"Warning: the label has {len(schema.classes)} classes.{advice}"]
    return []
