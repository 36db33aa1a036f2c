"""The learning curve, kept by the node so that a page opened late still shows how it began."""

import asyncio
import time
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from peer.daemon.node import Node

# Points are a period apart at first, and then this share of the uptime: 300 of them in a year.
_SPACING = 0.05


class History:
    """Points of the same figures as the metrics have."""

    def __init__(self, node: "Node") -> None:
        self._node = node
        self._began = time.monotonic()
        self.points: list[dict[str, float]] = []

    async def now(self) -> dict[str, float]:
        """The present point."""
        losses = await self._node.metrics.losses()
        nodes = self._node.nodes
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
            await asyncio.sleep(max(self._node.settings.period, _SPACING * uptime))
            self.points.append(await self.now())
