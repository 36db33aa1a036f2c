"""One node's stream of samples: a window, and a queue that keeps a burst from vanishing unused."""

from collections import deque

import numpy as np

from peer.rows import Rows
from peer.stream.windows import Window
from peer.tuning import BATCH_ROWS


class Intake:
    """A row that leaves the window before any model has met it waits for one.

    Each passing model meets the window, or its end and the oldest portion of the waiting rows.
    `visits` is
    any number that changes when a model passes. Positions count rows from the stream's start.
    """

    def __init__(self, window: Window, start: int = 0) -> None:
        self.waiting_rows = 0
        self.waiting_bytes = 0
        self._window = window
        self._start = start  # The position of the window's first row.
        self._met = start  # The position up to which models have met the window.
        self._portions: deque[Rows] = deque()
        # With the window, a portion makes up what one model can be trained on.
        self._portion_rows = max(BATCH_ROWS - window.length, BATCH_ROWS // 2)
        self._offer: tuple[int, int, bool] | None = None  # visits, its end, and "with a portion"

    @property
    def dropped(self) -> int:
        """How many rows have been learned from and are no longer kept."""
        return self._start - self.waiting_rows

    @property
    def unmet_rows(self) -> int:
        """How many rows no model has met."""
        end = self._start + len(self._window.held or ())
        return self.waiting_rows + end - max(self._met, self._start)

    @property
    def held(self) -> list[Rows]:
        """Every row that is kept, oldest first."""
        held = self._window.held
        return [*self._portions] if held is None else [*self._portions, held]

    def push(self, rows: Rows) -> None:
        """Take rows."""
        closed = self._window.push(rows)
        leaving = int(closed.starts[-1]) if len(closed) else 0
        unmet = closed.rows[max(0, self._met - self._start) : leaving]
        self._start += leaving
        if not len(unmet):
            return
        self.waiting_rows += len(unmet)
        self.waiting_bytes += size_of(unmet)
        if len(self._portions) > 1:  # The first may be on offer, and must stay as it is.
            unmet = Rows.join([self._portions.pop(), unmet])
        for start in range(0, len(unmet), self._portion_rows):
            # Rows picked by number are copies, so each portion is freed on its own.
            picks = np.arange(start, min(start + self._portion_rows, len(unmet)))
            self._portions.append(unmet[picks])

    def offer(self, visits: int) -> list[Rows]:
        """The rows for the next model."""
        latest = self._window.rows
        if latest is None:
            return []
        # A model meets only a draw of the rows, so a long window takes many of them.
        end = min(max(self._met, self._start) + BATCH_ROWS, self._start + len(latest))
        self._offer = visits, end, bool(self._portions)
        return [self._portions[0], latest[-BATCH_ROWS // 2 :]] if self._portions else [latest]

    def settle(self, visits: int) -> bool:
        """If a model has met the last offer, take note. Say whether the next offer differs."""
        if self._offer is None or self._offer[0] == visits:
            return False
        (_, self._met, with_portion), self._offer = self._offer, None
        if with_portion:
            portion = self._portions.popleft()
            self.waiting_rows -= len(portion)
            self.waiting_bytes -= size_of(portion)
        return with_portion


def size_of(rows: Rows) -> int:
    """The bytes of the rows' features."""
    return rows.dense.nbytes + rows.sparse.indices.nbytes + rows.sparse.values.nbytes
