"""Waiting on a condition rather than for a time, so that a slow machine fails no test."""

import asyncio
import time
from collections.abc import Callable

PATIENCE_SECONDS = 120


async def until(condition: Callable[[], object], seconds: float = PATIENCE_SECONDS) -> None:
    """Let the event loop run until the condition holds."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        await asyncio.sleep(0.005)
