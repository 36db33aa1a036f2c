"""A uniform sample of a stream of unknown length, in bounded memory."""

import json
from dataclasses import dataclass, replace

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

    def up_to(self, threshold: float) -> "_Part":
        """Copying costs more than learning, so it waits until it frees most of the chunk."""
        kept = np.flatnonzero(self.keys <= threshold)
        rows, picks = self.rows, self.picks[kept]
        if 4 * len(picks) < len(rows):
            rows, picks = rows[picks], np.arange(len(picks))
        return _Part(rows, picks, self.keys[kept], self.numbers[kept])


class Sample:
    """Gives each row a random key and keeps the `size` rows with the smallest.

    Unlike the usual reservoir this takes a chunk in one step, and workers' samples can be pooled.
    """

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self.size, self._rng = size, rng
        self._threshold = 1.0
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
            self._threshold, self._parts = self._smallest(self.size)
            self._count = self.size

    def pooled(self, team: Team, most: int) -> tuple[Rows, Array]:
        """Rows of all workers in random order, and how far along its stream, 0 to 1, each was."""
        most = min(most, self.size)
        own = [
            (part.rows[part.picks], part.keys, part.numbers / self._seen)
            for part in self._smallest(most)[1]
        ]
        rows, keys, places = zip(
            *(part for parts in team.gather(own) for part in parts), strict=True
        )
        kept = np.argsort(np.concatenate(keys))[:most]
        return Rows.join(rows)[kept], np.concatenate(places)[kept]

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
        self._threshold = min(self._threshold, other._threshold)
        parts = [
            replace(part, numbers=part.numbers * (seen / sample._seen)).up_to(self._threshold)
            for sample in (self, other)
            for part in sample._parts
        ]
        self._parts, self._seen = parts, seen
        self._count = sum(len(part.picks) for part in parts)

    def _smallest(self, count: int) -> tuple[float, list[_Part]]:
        """The threshold that leaves so many rows, and those rows."""
        if self._count <= count:
            return self._threshold, self._parts
        keys = np.concatenate([part.keys for part in self._parts])
        threshold = np.partition(keys, count - 1)[count - 1]
        parts = (part.up_to(threshold) for part in self._parts)
        return threshold, [part for part in parts if len(part.picks)]
