"""The learning curve, kept by the node so that a page opened late still shows how it began."""

import asyncio
import time

import numpy as np

from peer.daemon.current import Current
from peer.daemon.scores import Scores

# Points are a period apart at first, and then this share of the uptime: 300 of them in a year.
_SPACING = 0.05


class History:
    """Points of the same figures as the metrics have."""

    def __init__(self, current: Current, scores: Scores, period: float) -> None:
        self._current, self._scores, self._period = current, scores, period
        self._began = time.monotonic()
        self.points: list[dict[str, float]] = []

    async def now(self) -> dict[str, float]:
        """The present point."""
        losses = await self._scores.losses()
        nodes = self._current.nodes
        return {
            "seconds": round(time.monotonic() - self._began, 3),
            "model_age": float(np.mean(nodes.ages)),
            "agreement": nodes.agreement,
            **losses,
        }

    async def record(self) -> None:
        """Add points, for ever."""
        while True:
            uptime = time.monotonic() - self._began
            await asyncio.sleep(max(self._period, _SPACING * uptime))
            self.points.append(await self.now())
