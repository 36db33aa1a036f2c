"""Slow work on a thread, so that a node's timer and its answers do not wait for it."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from peer.rows import Array

Job = Callable[[], Array]


class Background:
    """Keeps one result in the making. `prepare` copies what a job needs, on the caller's thread."""

    def __init__(self, prepare: Callable[[], Job]) -> None:
        self._prepare, self._thread = prepare, ThreadPoolExecutor(1, "training")
        self._next: Future[Array] | None = None

    def is_ready(self) -> bool:
        """Whether `take` would not wait. The first call starts the work."""
        self._next = self._next or self._thread.submit(self._prepare())
        return self._next.done()

    def take(self) -> Array:
        """The result, and a start on the next."""
        assert self._next
        result, self._next = self._next.result(), self._thread.submit(self._prepare())
        return result
