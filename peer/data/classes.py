"""The classes that a label column has shown, and how to give them back as they were written."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from peer.schema.labels import MAX_CLASSES, Label, label_key, rough
from peer.schema.numbers import plain_number
from peer.schema.table import Cells, convert, distinct, occurrences
from peer.schema.values import is_gap, show


class LabelProfile:
    """The labels seen so far, and how each was spelt."""

    def __init__(self, declared: Sequence[Any] = ()) -> None:
        self._spellings = defaultdict[str, Counter[Any]](Counter)
        self.counts = Counter[str]()
        self._runs = 0  # How often the label changes from row to row: seldom, in a sorted file.
        self._declared = {label_key(label): label for label in declared}
        self.counts.update(dict.fromkeys(self._declared, 0))

    def add(self, cells: Cells) -> None:
        """Take in the next rows' labels."""
        if len(self.counts) > MAX_CLASSES:
            return
        keys, codes = convert(cells, label_key)
        if codes is None:
            counts = [1] * len(keys)
            self._runs += sum(a != b for a, b in pairwise(keys))
        else:
            counts = occurrences(codes, len(keys))
            self._runs += int(np.count_nonzero(np.diff(codes)))
        for key, value, count in zip(keys, distinct(cells)[0], counts, strict=True):
            self.counts[key] += count
            self._spellings[key][value] += count

    @property
    def settled(self) -> bool:
        """Whether the labels are well mixed and none is rare, so that a new one is unlikely."""
        if self._declared:
            return True
        return self._runs > 10 * len(self.counts) and min(self.counts.values()) >= 5

    def objection(self) -> str | None:
        """Why these cannot be classes, if they cannot."""
        count, rows = len(self.counts), self.counts.total()
        numbers = [plain_number(key) for key in self.counts]
        advice = " To predict a number, use --learner regression or mlp-regression."
        advice *= None not in numbers
        if count < 2:
            return (
                f"has the one value {self._show(*self.counts)}, and a classifier needs two. "
                "If other sites have more, name them with `init --classes`."
            )
        if len(self._declared) == count <= MAX_CLASSES:
            return None
        words = [key for key, number in zip(self.counts, numbers, strict=True) if number is None]
        if len(words) == 1 and count > 2 and (is_gap(words[0]) or self.counts[words[0]] == 1):
            return f"has {self._show(words[0])} among numbers: correct or remove the rows with it."
        fractions = any(number is not None and number % 1 for number in numbers)
        if count > MAX_CLASSES or (count > 10 and (fractions or count > rows / 3)):
            many = f"over {MAX_CLASSES:,}" if count > MAX_CLASSES else count
            return f"has {many} different values, too many to be classes.{advice}"
        return self._near_twins()

    def _near_twins(self) -> str | None:
        common: dict[str, str] = {}
        for key, _ in self.counts.most_common():
            if (usual := common.setdefault(rough(key), key)) != key:
                cause = "letter case" if usual.casefold() == key.casefold() else "punctuation"
                return (
                    f"has both {self._show(usual)} and {self._show(key)}, which differ by {cause} "
                    "alone: spell each label in one way, or rename one if they are two classes."
                )
        return None

    def _spelling(self, key: str) -> Any:
        """As it was declared, else the commonest, or the first of those."""
        if key in self._declared:
            return self._declared[key]
        return self._spellings[key].most_common(1)[0][0]

    def _show(self, key: str) -> str:
        return show(str(self._spelling(key)).strip())

    def classes(self, typed: bool) -> tuple[Label, ...]:
        """The classes in order, as they were written.

        In a file that is all text (`typed` is false), labels become JSON numbers only if that
        keeps the spelling of every one: 1 and -1.0 do, +1 and 007 do not.
        """
        keys = sorted(self.counts)
        if None not in map(plain_number, keys):
            keys.sort(key=lambda key: plain_number(key) or 0)
        values = list(map(self._spelling, keys))
        if typed and not self._declared:
            return tuple(value if isinstance(value, Label) else str(value) for value in values)
        texts = [str(value).strip() for value in values]
        if all(re.fullmatch(r"-?\d{1,15}(\.\d+)?", text) for text in texts):
            numbers = [float(text) if "." in text else int(text) for text in texts]
            if list(map(str, numbers)) == texts:
                return tuple(numbers)
        return tuple(texts)
