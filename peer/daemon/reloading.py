"""Following the key file and the config while a node runs."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path

from peer.errors import InputError, RunError

POLL_SECONDS = 1.0

log = logging.getLogger(__name__)


class Watch:
    """Calls `reload` when a file changes. Make it before the first reading, so none is missed.

    It polls, because editors, Kubernetes and network file systems each defeat notifications.
    """

    def __init__(self, path: Path, reload: Callable[[], None]) -> None:
        self._path, self._reload = path, reload
        self._seen = self._look()

    def reload(self) -> None:
        """Read the file again. A bad one is logged and changes nothing."""
        self._seen = self._look()
        try:
            self._reload()
        except (InputError, RunError) as error:
            log.warning("%s. The node goes on as it was", error)

    async def run(self) -> None:
        """Watch for ever."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            if self._look() != self._seen:
                self.reload()

    def _look(self) -> tuple[int, int, int] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        # A pipe, as from process substitution, can be read only once.
        is_file = self._path.is_file()
        return (status.st_ino, status.st_ctime_ns, status.st_size) if is_file else None
