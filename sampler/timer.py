"""The period."""

import asyncio
import random
from collections.abc import Awaitable, Callable

import numpy as np

from sampler.messages import Ids

MIN_PERIOD = 0.001  # uvloop's clock moves in steps of a millisecond.
# More groups are closer to every node having its own phase; fewer make larger, cheaper batches.
MAX_PHASES = 4
_JITTER = 0.1  # Of the time between ticks, so that hosts do not stay in step.
_LEAST_REST = 0.25  # Of the same, so that an overloaded host still reads what others send.

Gate = Callable[[int], Awaitable[None]]
"""Awaited before each cycle, with the number of cycles done."""


class Timer:
    """Gives every node one tick a period, a group of them at a time."""

    def __init__(self, count: int, period: float, gate: Gate | None = None) -> None:
        if not MIN_PERIOD <= period < float("inf"):
            raise ValueError(f"the period must be at least {MIN_PERIOD} seconds")
        self.period = period
        self.cycles = 0
        self._gate = gate
        phases = min(count, MAX_PHASES)
        self._groups = [np.arange(phase, count, phases) for phase in range(phases)]
        self._ticked_at: float | None = None

    @property
    def is_ticking(self) -> bool:
        """Whether it runs, and its last tick is no longer ago than a busy machine explains."""
        now = asyncio.get_running_loop().time()
        return self._ticked_at is not None and now - self._ticked_at < 3 * self.period + 10

    async def run(self, tick: Callable[[Ids, float], None]) -> None:
        """Call `tick` for ever, with the nodes that are due and how many seconds late it is."""
        clock = asyncio.get_running_loop().time
        step = self.period / len(self._groups)
        self._ticked_at = clock()
        due = clock() - random.random() * step
        try:
            while True:
                if self._gate:
                    await self._gate(self.cycles)
                for nodes in self._groups:
                    # Ticks that were missed are not made up in a burst: the cycle takes longer.
                    due += step * random.uniform(1 - _JITTER, 1 + _JITTER)
                    due = max(due, clock() + _LEAST_REST * step)
                    await asyncio.sleep(due - clock())
                    self._ticked_at = clock()
                    tick(nodes, max(0.0, self._ticked_at - due))
                self.cycles += 1
        finally:
            self._ticked_at = None
