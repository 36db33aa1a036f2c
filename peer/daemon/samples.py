"""The rows that arrive while a node runs, and what the node trains on as a result.

A node trains on its window. Two rules keep rows from vanishing unused. A row that is pushed out
of the window before any model has passed stays until one has. And the rows that the node started
with count as the oldest of its stream: one retires for each sample that is dropped.
"""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from peer.data.privacy import privatise
from peer.learners.rows import Array, Holdings, Rows, Sparse, bounds_of
from peer.stream.windows import Window

if TYPE_CHECKING:
    from peer.daemon.node import Node

DEFAULT_WINDOW = 100
# What may wait for a model in one process. It bounds memory, the state file and a model's visit.
MAX_WAITING_ROWS = 100_000
MAX_WAITING_BYTES = 32 << 20
# New rows reach the learner at once, but no oftener than this: each time costs a copy of all rows.
_REFRESH_SECONDS = 0.25


class Overloaded(Exception):
    """Rows arrive faster than models pass. None of the batch was taken."""


class Intake:
    """One node's stream: its window, and the rows before it that no model has met yet.

    Positions count rows from the start of the stream.
    """

    def __init__(self, window: Window, start: int = 0) -> None:
        self._window = window
        self.start = start
        """The position of the window's first row."""
        self.waiting: list[Rows] = []
        """The rows just before the window."""
        self._trained = self._offered = start
        self._age = -1.0

    @property
    def dropped(self) -> int:
        """How many rows are no longer kept."""
        return self.start - sum(map(len, self.waiting))

    @property
    def held(self) -> list[Rows]:
        """Every row that is kept, oldest first."""
        held = self._window.held
        return self.waiting if held is None else [*self.waiting, held]

    def push(self, rows: Rows) -> Rows | None:
        """Take rows, and return those that have to wait as a result."""
        closed = self._window.push(rows)
        leaving = int(closed.starts[-1]) if len(closed) else 0
        unmet = np.arange(max(0, self._trained - self.start), leaving)
        self.start += leaving
        if not len(unmet):
            return None
        self.waiting.append(closed.rows[unmet])
        return self.waiting[-1]

    def settle(self, age: float) -> bool:
        """Drop the waiting rows that a model has met, which the node's changed age tells."""
        if age == self._age or self._trained == self._offered:
            return False
        self._trained = self._offered
        if not self.waiting:
            return False
        rows = Rows.join(self.waiting)
        unmet = np.arange(len(rows) - max(0, self.start - self._trained), len(rows))
        self.waiting = [rows[unmet]] if len(unmet) else []
        return True

    def offer(self, age: float) -> list[Rows]:
        """The rows for the next model, at a node of this age."""
        if len(self.waiting) > 1:
            self.waiting = [Rows.join(self.waiting)]
        latest = self._window.rows
        if latest is None:
            return []
        self._offered, self._age = self.start + len(latest), age
        return [*self.waiting, latest]


class Samples:
    """The streams of a process's nodes. Make it once `node.nodes` holds the starting rows."""

    def __init__(self, node: "Node") -> None:
        self._node = node
        self._starting = node.nodes.holdings
        self._intakes: defaultdict[int, Intake] = defaultdict(self._new_intake)
        self._rng = np.random.default_rng()
        self._changed = asyncio.Event()
        self._waiting_bytes = 0
        self.waiting = 0
        """How many rows have left a window and have met no model yet."""

    def add(self, rows: Rows, which: int = 0) -> None:
        """Test a node's model on new rows and then take them all, or raise Overloaded."""
        if self.waiting and (
            self.waiting + len(rows) > MAX_WAITING_ROWS
            or self._waiting_bytes + _nbytes(rows) > MAX_WAITING_BYTES
        ):
            raise Overloaded(
                f"{self.waiting:,} earlier rows still wait for a model to pass, so none of these "
                "was taken: send them again later, or spread them over more nodes"
            )
        if not len(rows):
            return
        if (epsilon := self._node.settings.epsilon) is not None:
            rows = privatise(rows, self._node.config, epsilon, self._rng)
        self._node.metrics.sampled(rows, which)
        self._push(rows, which)

    async def run(self) -> None:
        """Keep the core's holdings up to date, for ever."""
        pause = min(self._node.settings.period / 4, _REFRESH_SECONDS)
        while True:
            if not self.waiting:
                await self._changed.wait()
            self.refresh()
            await asyncio.sleep(pause)

    def refresh(self) -> None:
        """Hand the core the rows as they are now, if they have changed."""
        nodes = self._node.nodes
        settled = [intake.settle(nodes.ages[i]) for i, intake in self._intakes.items()]
        if not (self._changed.is_set() or any(settled)):
            return
        self._changed.clear()
        rows, bounds = self._starting.rows, self._starting.bounds
        lengths = np.diff(bounds)
        parts, done = [], 0
        for which, intake in sorted(self._intakes.items()):
            offered = intake.offer(nodes.ages[which])
            retired = min(intake.dropped, lengths[which])
            parts += [rows[done : bounds[which]], rows[bounds[which] + retired : bounds[which + 1]]]
            parts += offered
            lengths[which] += sum(map(len, offered)) - retired
            done = bounds[which + 1]
        nodes.holdings = Holdings(Rows.join([*parts, rows[done:]]), bounds_of(lengths))
        waiting = [part for intake in self._intakes.values() for part in intake.waiting]
        self.waiting, self._waiting_bytes = sum(map(len, waiting)), sum(map(_nbytes, waiting))

    def snapshot(self) -> dict[str, Array]:
        """Every sample that is kept, and where it is in whose stream."""
        intakes = self._intakes.values()
        rows = Rows.join([self._starting.rows[:0], *(part for i in intakes for part in i.held)])
        return {
            "nodes": np.array(list(self._intakes), np.int64),
            "starts": np.array([i.dropped for i in intakes], np.int64),
            "bounds": bounds_of(np.array([sum(map(len, i.held)) for i in intakes], np.int64)),
            "dense": rows.dense,
            "sparse_bounds": rows.sparse.bounds,
            "indices": rows.sparse.indices,
            "values": rows.sparse.values,
            "y": rows.y,
        }

    def restore(self, snapshot: Mapping[str, Array]) -> None:
        """Take back a snapshot, whose rows were privatised when they first came."""
        sparse = Sparse(snapshot["sparse_bounds"], snapshot["indices"], snapshot["values"])
        held = Holdings(Rows(snapshot["dense"], sparse, snapshot["y"]), snapshot["bounds"])
        places = zip(snapshot["nodes"].tolist(), snapshot["starts"].tolist(), strict=True)
        for i, (which, start) in enumerate(places):
            if not 0 <= which < len(self._starting):
                raise ValueError(f"it has samples for node {which}, which is not hosted here")
            self._intakes[which] = self._new_intake(start)
            self._push(held[i], which)
        self.refresh()

    def _new_intake(self, start: int = 0) -> Intake:
        settings = self._node.settings
        return Intake(Window(settings.window, settings.slide), start)

    def _push(self, rows: Rows, which: int) -> None:
        if (waiting := self._intakes[which].push(rows)) is not None:
            self.waiting += len(waiting)
            self._waiting_bytes += _nbytes(waiting)
        self._changed.set()


def _nbytes(rows: Rows) -> int:
    return rows.dense.nbytes + rows.sparse.indices.nbytes + rows.sparse.values.nbytes
