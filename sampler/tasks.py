"""Background loops whose failure is not silent."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any, NoReturn

_log = logging.getLogger(__name__)


class Tasks:
    """Keeps tasks until they end or are stopped, and remembers the first that crashed.

    asyncio.TaskGroup would cancel the body of the user's `async with` instead.
    """

    def __init__(self) -> None:
        self.error: BaseException | None = None
        self._running: set[asyncio.Task[None]] = set()
        self._crashed = asyncio.Event()

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        """Run it in the background."""
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._ended)

    async def watch(self) -> NoReturn:
        """Wait for a crash, and raise its error."""
        while self.error is None:
            await self._crashed.wait()
        raise self.error

    async def stop(self) -> None:
        """Cancel the tasks and wait for them."""
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            _log.error("A background task has stopped: %r", error)
            self.error = self.error or error
            self._crashed.set()
