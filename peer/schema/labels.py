"""Class labels: which spellings are one class."""

from collections.abc import Iterable, Sequence
from typing import Any

from peer.schema.values import BOOLEANS, MISSING, OpenError, is_gap, show, to_text

Label = str | int | float | bool

MAX_CLASSES = 1000  # A model has a weight vector for each class.


def no_label() -> OpenError:
    """The error for a gap in the label's column."""
    reason = "is no label, and every row to learn from or test on needs one"
    return OpenError(reason, "--skip-unlabelled, which leaves such rows out")


def label_key(value: Any) -> str:
    """Equal for spellings of one label, such as 1, "+1" and 1.0, or "Yes" and " yes"."""
    if is_gap(value, MISSING):
        raise no_label()
    text = to_text(value)
    # In codes as short as Aa and aa, letter case may be the meaning.
    return text.casefold() if len(text) > 2 or text.casefold() in BOOLEANS else text


def rough(key: str) -> str:
    """Equal for labels that probably differ by a slip alone."""
    return key.casefold().strip(".'\" ")


def unknown_label(key: str, classes: Sequence[Label]) -> ValueError:
    """Why this is none of the classes, with the likely cause."""
    for known in classes:
        if rough(key) == rough(label_key(known)):
            dotted = key.rstrip(".") == label_key(known)
            slip = "a trailing dot" if dotted else "letter case or punctuation"
            return ValueError(
                f"is an unknown label. It differs from the class {show(known)} by {slip}: "
                "spell the labels alike, or give the label `spellings` in cluster.toml"
            )
    return ValueError(f"is an unknown label. The classes are {listing(classes)}")


def listing(values: Iterable[Any], most: int = 12) -> str:
    """Values for a message, cut short if they are many."""
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(show, values[:most])) + rest
