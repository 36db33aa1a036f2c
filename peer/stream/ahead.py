"""Reading on another thread, so that a silent pipe holds up neither a signal nor a save."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from queue import Empty, Full, Queue
from threading import Thread
from typing import Generic, TypeVar

T = TypeVar("T")

PATIENCE_SECONDS = 0.05
"""How long anything waits for input before it looks at what else there is to do."""


class Ahead(Generic[T]):
    """Takes up to `depth` items from an iterable before they are asked for."""

    def __init__(self, items: Iterable[T], depth: int) -> None:
        self._queue = Queue[T | Exception](depth)
        self._closed = False
        self._thread = Thread(target=self._fill, args=[items], daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[T | None]:
        """The items, with None for each pause. A fault comes in its turn, behind earlier items."""
        while True:
            try:
                item = self._queue.get(timeout=PATIENCE_SECONDS)
            except Empty:
                yield None
                continue
            if isinstance(item, StopIteration):
                return
            if isinstance(item, Exception):
                raise item
            yield item

    def close(self) -> None:
        """Take no more items, and return once the iterable is no longer in use."""
        self._closed = True
        self._thread.join()

    def _fill(self, items: Iterable[T]) -> None:
        try:
            for item in items:
                if not self._put(item):
                    return
            self._put(StopIteration())
        except Exception as error:  # noqa: BLE001 (the consumer raises it)
            self._put(error)

    def _put(self, item: T | Exception) -> bool:
        while not self._closed:
            with suppress(Full):
                self._queue.put(item, timeout=PATIENCE_SECONDS)
                return True
        return False
