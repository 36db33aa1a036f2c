"""A uniform sample of a stream of unknown length, in bounded memory."""

import numpy as np

from peer.learners.rows import Array, Rows
from peer.stream.team import Team


class Sample:
    """Gives each row a random key and keeps the `size` rows with the smallest.

    Unlike the usual reservoir this takes a chunk in one step, and workers' samples can be pooled.
    """

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self._size, self._rng = size, rng
        self._threshold = 1.0
        self._parts: list[Rows] = []
        self._keys = np.zeros(0)
        self._numbers = np.zeros(0, np.int64)
        self._seen = 0

    def add(self, rows: Rows) -> None:
        """Offer the stream's next rows."""
        keys = self._rng.random(len(rows))
        kept = np.flatnonzero(keys < self._threshold)
        if len(kept):
            self._parts.append(rows[kept])
            self._keys = np.concatenate([self._keys, keys[kept]])
            self._numbers = np.concatenate([self._numbers, self._seen + kept])
        self._seen += len(rows)
        if len(self._keys) > 2 * self._size:
            kept = np.argpartition(self._keys, self._size)[: self._size]
            self._parts = [Rows.join(self._parts)[kept]]
            self._keys, self._numbers = self._keys[kept], self._numbers[kept]
            self._threshold = self._keys.max()

    def pooled(self, team: Team) -> tuple[Rows, Array]:
        """The sample of all workers in random order, and where in its stream, 0 to 1, each was."""
        shares = team.gather((self._parts, self._keys, self._numbers / max(self._seen, 1)))
        parts, keys, places = zip(*shares, strict=True)
        kept = np.argsort(np.concatenate(keys))[: self._size]
        rows = Rows.join([part for share in parts for part in share])
        return rows[kept], np.concatenate(places)[kept]
