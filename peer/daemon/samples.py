"""The rows that arrive while a node runs, and what the node trains on as a result.

By default the rows that a node started with stay for good, and samples are kept up to a bound of
memory. With a window of the user's choice, the starting rows count as the oldest of the stream: all
stay until the window is full, and then one retires for each sample that is dropped.
"""

import asyncio
import hashlib
import logging
import time
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from peer.config import Config
from peer.config.change import Change
from peer.daemon.current import Current
from peer.daemon.intake import Intake, size_of
from peer.daemon.receipts import Receipts
from peer.daemon.scores import Scores
from peer.daemon.settings import Settings
from peer.daemon.stored import arrays_of, check_bounds, rows_of
from peer.data.privacy import privatise
from peer.rows import Array, Holdings, Rows, bounds_of
from peer.stream.windows import Window
from peer.tuning import BATCH_ROWS

MAX_LINE_BYTES = 1 << 20
# The default window has this room in one process. A node holds a few copies of it while it saves.
WINDOW_BYTES = 4 << 20
_HASHED_BYTES = 256  # What a row's categories and words are reckoned to take.
# What may wait for a model in one process. It bounds memory and the state file.
MAX_WAITING_ROWS = 100_000
MAX_WAITING_BYTES = 32 << 20
# New rows reach the learner at once, but no oftener than this, and in no more than this share of
# the time: each refresh is a copy of all rows.
_REFRESH_SECONDS, _REFRESH_DUTY = 0.25, 0.1

log = logging.getLogger(__name__)


class Overloaded(Exception):
    """Rows arrive faster than models pass. None of the batch was taken."""


class Samples:
    """The streams of a process's nodes. Make it once the core holds the starting rows."""

    def __init__(self, current: Current, settings: Settings, scores: Scores) -> None:
        self._current, self._settings, self._scores = current, settings, scores
        self.starting = current.nodes.holdings
        self._intakes: defaultdict[int, Intake] = defaultdict(self._new_intake)
        self._rng = np.random.default_rng()
        self._changed = asyncio.Event()
        self._origin = _digest(self.starting.rows)
        self.receipts = Receipts()
        self.taken = 0
        """How many rows were taken since the process started."""
        self.refused = {"invalid": 0, "overloaded": 0}
        """How many requests or lines of input were not, by reason."""

    @property
    def waiting(self) -> int:
        """How many rows have left a window and have met no model yet."""
        return sum(intake.waiting_rows for intake in self._intakes.values())

    def add(self, rows: Rows, which: int = 0, read_as: Config | None = None) -> None:
        """Test a node's model on new rows and then take them all, or raise Overloaded.

        `read_as` is the config that they were read under, in case it has changed meanwhile.
        """
        if read_as and read_as.fingerprint != self._current.config.fingerprint:
            rows = Change(read_as, self._current.config).rows(rows)
        waiting = self.waiting
        nbytes = sum(intake.waiting_bytes for intake in self._intakes.values()) + size_of(rows)
        if waiting and (waiting + len(rows) > MAX_WAITING_ROWS or nbytes > MAX_WAITING_BYTES):
            raise Overloaded(
                f"{waiting:,} earlier rows still wait for models to pass: "
                "send these again later, or spread them over more nodes"
            )
        if not len(rows):
            return
        if (epsilon := self._settings.epsilon) is not None:
            rows = privatise(rows, self._current.config, epsilon, self._rng)
        self._scores.prequential.test(self._current.nodes, rows, which)
        self._push(rows, which)
        self.taken += len(rows)

    async def run(self) -> None:
        """Keep the core's holdings up to date, for ever."""
        pause = min(self._settings.period / 4, _REFRESH_SECONDS)
        while True:
            if not self.waiting:  # Otherwise watch for the model that meets them.
                await self._changed.wait()
            began = time.thread_time()
            self.refresh()
            await asyncio.sleep(max(pause, (time.thread_time() - began) / _REFRESH_DUTY))

    def refresh(self) -> None:
        """Hand the core the rows as they are now, if they have changed."""
        nodes = self._current.nodes
        settled = [intake.settle(nodes.visits[i]) for i, intake in self._intakes.items()]
        if not (self._changed.is_set() or any(settled)):
            return
        self._changed.clear()
        rows, bounds = self.starting.rows, self.starting.bounds
        lengths = np.diff(bounds)
        parts, done = [], 0
        for which, intake in sorted(self._intakes.items()):
            offered = intake.offer(nodes.visits[which])
            retired = min(intake.dropped, lengths[which]) if self._settings.window else 0
            parts += [rows[done : bounds[which]], rows[bounds[which] + retired : bounds[which + 1]]]
            parts += offered
            lengths[which] += sum(map(len, offered)) - retired
            done = bounds[which + 1]
        nodes.holdings = Holdings(Rows.join([*parts, rows[done:]]), bounds_of(lengths))

    def log_losses(self) -> None:
        """The node is stopping, and has no state folder."""
        for which, intake in self._intakes.items():
            intake.settle(self._current.nodes.visits[which])
        if held := sum(len(part) for intake in self._intakes.values() for part in intake.held):
            log.warning(
                "Without --state, %s samples are gone. No model had met %s of them",
                f"{held:,}",
                f"{sum(intake.unmet_rows for intake in self._intakes.values()):,}",
            )

    def snapshot(self) -> dict[str, Array]:
        """Every sample that is kept, and where it is in whose stream."""
        intakes = self._intakes.values()
        rows = Rows.join([self.starting.rows[:0], *(part for i in intakes for part in i.held)])
        return {
            "nodes": np.array(list(self._intakes), np.int64),
            "starts": np.array([i.dropped for i in intakes], np.int64),
            "bounds": bounds_of(np.array([sum(map(len, i.held)) for i in intakes], np.int64)),
            "origin": self._origin,
            "receipts": self.receipts.snapshot(),
            **arrays_of(rows),
        }

    def restore(self, snapshot: Mapping[str, Array]) -> None:
        """Take back a snapshot, whose rows were privatised when they first came."""
        held = Holdings(rows_of(snapshot, self._current.config), snapshot["bounds"])
        check_bounds(held.bounds, len(held.rows))
        if snapshot["starts"].dtype != np.int64 or not np.all(snapshot["starts"] >> 60 == 0):
            raise ValueError("samples at an impossible place in their stream")
        # Rows of another file have not had their turn, so none of them has retired.
        same_rows = np.array_equal(snapshot.get("origin", self._origin), self._origin)
        starts = snapshot["starts"] * same_rows
        self.receipts.restore(snapshot.get("receipts", np.zeros(0, np.uint8)))
        places = zip(snapshot["nodes"].tolist(), starts.tolist(), strict=True)
        for i, (which, start) in enumerate(places):
            if type(which) is not int or not 0 <= which < len(self.starting):
                raise ValueError(f"it has samples for node {which}, which is not hosted here")
            self._intakes[which] = self._new_intake(start)
            self._push(held[i], which)
        self.refresh()

    def begin_again(self, snapshot: Mapping[str, Array]) -> None:
        """Under a changed config, once the core holds the starting rows again."""
        self.starting = self._current.nodes.holdings
        self._origin = _digest(self.starting.rows)
        self._intakes.clear()
        self.restore(snapshot)

    def _new_intake(self, start: int = 0) -> Intake:
        settings, shape = self._settings, self._current.config.shape
        row_bytes = 8 * (shape.dense + 2) + _HASHED_BYTES * bool(shape.sparse)
        fitting = max(WINDOW_BYTES // row_bytes // settings.nodes, BATCH_ROWS // 2, settings.slide)
        return Intake(Window(settings.window or fitting, settings.slide), start)

    def _push(self, rows: Rows, which: int) -> None:
        intake = self._intakes[which]
        intake.settle(self._current.nodes.visits[which])
        intake.push(rows)
        self._changed.set()


def _digest(rows: Rows) -> Array:
    """Of the rows as the node trains on them, and so with --epsilon of their perturbed copies."""
    digest = hashlib.blake2b(digest_size=16)
    for array in arrays_of(rows).values():
        digest.update(np.ascontiguousarray(array).reshape(-1).data)
    return np.frombuffer(digest.digest(), np.uint8)
