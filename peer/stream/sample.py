"""A uniform sample of a stream of unknown length, in bounded memory."""

import json
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from peer.rows import Array, Rows
from peer.stream.snapshot import Snapshot
from peer.stream.team import Team


@dataclass(frozen=True, slots=True)
class _Part:
    """Some rows of a chunk, with their keys and their numbers in the stream."""

    rows: Rows
    picks: Array
    keys: Array
    numbers: Array

    @property
    def classes(self) -> Array:
        return self.rows.y[self.picks].astype(np.intp)

    def up_to(self, thresholds: Array) -> "_Part":
        """Copying costs more than learning, so it waits until it frees most of the chunk."""
        own = thresholds[self.classes] if len(thresholds) > 1 else thresholds
        kept = np.flatnonzero(self.keys <= own)
        rows, picks = self.rows, self.picks[kept]
        if 4 * len(picks) < len(rows):
            rows, picks = rows[picks], np.arange(len(picks))
        return _Part(rows, picks, self.keys[kept], self.numbers[kept])


class Sample:
    """Gives each row a random key and keeps the `size` rows with the smallest.

    Unlike the usual reservoir this takes a chunk in one step, and workers' samples can be pooled.
    Given a number of `classes`, it is stratified: each class has an equal part of the room.
    """

    def __init__(self, size: int, rng: np.random.Generator, classes: int = 1) -> None:
        self.size, self._rng = max(size, classes), rng
        self._threshold: Array = np.ones(classes)
        self._parts: list[_Part] = []
        self._seen = self._count = 0

    def add(self, rows: Rows) -> None:
        """Offer the stream's next rows, which must not change afterwards."""
        picks = np.arange(len(rows))
        part = _Part(rows, picks, self._rng.random(len(rows)), picks + self._seen)
        self._seen += len(rows)
        part = part.up_to(self._threshold)
        if len(part.picks):
            self._parts.append(part)
            self._count += len(part.picks)
        if self._count > 2 * self.size:
            self._keep(*self._smallest(self._parts, self.size))

    def pooled(self, team: Team, most: int) -> tuple[Rows, Array]:
        """Rows of all workers in random order, and how far along its stream, 0 to 1, each was."""
        most, seen = min(most, self.size), self._seen
        own = [
            _Part(part.rows[part.picks], np.arange(len(part.keys)), part.keys, part.numbers / seen)
            for part in self._smallest(self._parts, most)[1]
        ]
        thresholds, parts = self._smallest([*chain.from_iterable(team.gather(own))], most)
        rows = Rows.join([part.rows[part.picks] for part in parts])
        keys = np.concatenate([part.keys for part in parts])
        if len(thresholds) > 1:  # Else a large class's rows would all come first.
            keys /= thresholds[rows.y.astype(np.intp)]
        order = np.argsort(keys)
        return rows[order], np.concatenate([part.numbers for part in parts])[order]

    def snapshot(self) -> Snapshot:
        """The rows kept, and where the random keys have come to."""
        return {
            "parts": [[part.rows[part.picks], part.keys, part.numbers] for part in self._parts],
            "counts": [self._threshold, self._seen, self._count],
            "rng": json.dumps(self._rng.bit_generator.state),  # Its integers have 128 bits.
        }

    def restore(self, state: Snapshot) -> None:
        """Go on from a snapshot."""
        self._parts = [_Part(rows, np.arange(len(rows)), *rest) for rows, *rest in state["parts"]]
        self._threshold, self._seen, self._count = state["counts"]
        self._rng.bit_generator.state = json.loads(state["rng"])

    def absorb(self, other: "Sample") -> None:
        """Become a sample of both streams, as if they had come side by side."""
        seen = self._seen + other._seen
        self._threshold = np.minimum(self._threshold, other._threshold)
        parts = [
            replace(part, numbers=part.numbers * (seen / sample._seen)).up_to(self._threshold)
            for sample in (self, other)
            for part in sample._parts
        ]
        self._seen = seen
        self._keep(self._threshold, parts)

    def _keep(self, thresholds: Array, parts: list[_Part]) -> None:
        self._threshold, self._parts = thresholds, parts
        self._count = sum(len(part.picks) for part in parts)

    def _smallest(self, parts: list[_Part], count: int) -> tuple[Array, list[_Part]]:
        """The thresholds that leave so many of these rows, and those rows."""
        thresholds = np.ones(len(self._threshold))
        if not parts:
            return thresholds, parts
        keys, each = np.concatenate([part.keys for part in parts]), max(count // len(thresholds), 1)
        classes = np.concatenate([part.classes for part in parts]) if len(thresholds) > 1 else None
        for number in range(len(thresholds)):
            if len(own := keys if classes is None else keys[classes == number]) >= each:
                thresholds[number] = np.partition(own, each - 1)[each - 1]
        kept = (part.up_to(thresholds) for part in parts)
        return thresholds, [part for part in kept if len(part.picks)]
