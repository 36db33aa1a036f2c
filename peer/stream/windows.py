"""Count-based windows, for live nodes and for `gossiplearn stream` alike.

Window j holds rows [j·slide, j·slide + length) of the stream. It tumbles if slide = length.
"""

from dataclasses import dataclass

import numpy as np

from peer.errors import InputError
from peer.rows import Array, Rows

# A window is held in memory whole. A million rows of 100 numbers take 800 MB.
MAX_LENGTH = 1_000_000

_LONG_CHUNK = 4096  # A shorter one is copied sooner than cut in two.


@dataclass(frozen=True, slots=True)
class Windows:
    """Many windows at once, without a copy for each: window j is rows[starts[j]:stops[j]]."""

    rows: Rows
    starts: Array
    stops: Array
    fresh: Array
    """Where each window's rows start that were in no earlier window."""

    @staticmethod
    def none(rows: Rows) -> "Windows":
        """No windows at all."""
        nothing = np.zeros(0, np.int64)
        return Windows(rows, nothing, nothing, nothing)

    @property
    def fresh_rows(self) -> int:
        """How many of their rows were in no earlier window."""
        return int(self.stops[-1] - self.fresh[0]) if len(self.starts) else 0

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: slice) -> "Windows":
        return Windows(self.rows, self.starts[which], self.stops[which], self.fresh[which])


class Window:
    """Cuts a stream into the same windows, whatever the sizes of the pieces it arrives in.

    >>> window = Window(4, 2)
    >>> closed = window.push(Rows.of(np.zeros((7, 1))))
    >>> closed.starts.tolist(), closed.stops.tolist()
    ([0, 2], [4, 6])
    """

    def __init__(self, length: int, slide: int | None = None) -> None:
        self.length = length
        self.slide = length if slide is None else slide
        if not 1 <= length <= MAX_LENGTH:
            raise InputError(f"the window must hold 1 to {MAX_LENGTH:,} rows, not {length:,}")
        if not 1 <= self.slide <= length:
            raise InputError(
                f"the slide must be from 1 to the window's length of {length:,}, not "
                f"{self.slide:,}: a longer one would skip rows"
            )
        self._parts: list[Rows] = []  # From the start of the latest window on.
        self._count = 0
        self._full = False  # Whether the latest window has closed, which only the first has not.

    @property
    def held(self) -> Rows | None:
        """The latest window and the rows since: fewer than length + slide. None before any push.

        This is the whole state. Pushing it into a new Window restores this one.
        """
        if len(self._parts) > 1:
            self._parts = [Rows.join(self._parts)]
        return self._parts[0] if self._parts else None

    @property
    def rows(self) -> Rows | None:
        """What a live node trains on: the latest full window or, until there is one, all rows."""
        held = self.held
        return None if held is None else held[: self.length]

    def push(self, rows: Rows) -> Windows:
        """Take more rows, and return the windows that they complete."""
        self._parts.append(rows)
        self._count += len(rows)
        starts = np.arange(self.slide * self._full, self._count - self.length + 1, self.slide)
        if not len(starts):
            return Windows.none(rows)
        held = Rows.join(self._parts) if len(self._parts) > 1 else rows
        stops = starts + self.length
        fresh = stops - self.slide
        if not self._full:
            fresh[0] = 0
        # Taking rows by number copies them, so the rest of a large push can be freed.
        self._parts = [held[np.arange(starts[-1], self._count)]]
        self._count, self._full = len(self._parts[0]), True
        return Windows(held, starts, stops, fresh)

    def cut(self, rows: Rows) -> list[Windows]:
        """As `push`, but copies only the start of a long chunk, which must then not change."""
        seam = 2 * self.length  # After so many, all that is held is of this chunk.
        if len(rows) < max(4 * seam, _LONG_CHUNK):
            return [self.push(rows)]
        first = self.push(rows[:seam])
        rest, self._parts, self._count = rows[seam - self._count :], [], 0
        return [first, self.push(rest)]

    def rest(self) -> Windows | None:
        """At the end of a stream: the last, partial window, if any row has been in none yet."""
        held, fresh = self.held, self.length * self._full
        if held is None or fresh == self._count:
            return None
        start = self.slide * self._full
        return Windows(held, np.array([start]), np.array([self._count]), np.array([fresh]))
