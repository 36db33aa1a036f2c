"""A pipe may never end by itself, so a stop ends it, between two lines."""

import io
import os
import re
import select
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from peer.data import Feed
from peer.errors import InputError
from peer.files import MAX_LINE, STDIN, is_file
from peer.stream.ahead import PATIENCE_SECONDS, Ahead
from peer.stream.stopping import Stop

Opener = Callable[[str], AbstractContextManager[Feed]]

# After a stop, what is already in the pipe is still read. No pipe holds more than this.
_PIPE_BYTES = 1 << 20
_BLOCK_BYTES = 1 << 16
_PIECES_AHEAD = 2


def reachable(path: str) -> str:
    """Where a rank finds the shell's <(command). Ask before MPI opens descriptors of its own.

    Open MPI closes the descriptor in the ranks, but their parent, mpiexec, still has it.
    """
    descriptor = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", path)
    if descriptor and "OMPI_COMM_WORLD_SIZE" in os.environ and not Path(path).exists():
        return f"/proc/{os.getppid()}/fd/{descriptor[1]}"
    return path


@contextmanager
def open_input(opener: Opener, stop: Stop, path: str) -> Iterator[Feed]:
    """Open a file as it is, or a pipe so that it ends on a stop and has None for each pause."""
    with ExitStack() as stack:
        if path != STDIN and (is_file(path) or Path(path).is_dir() or not Path(path).exists()):
            yield stack.enter_context(opener(path))
            return
        stdin = sys.stdin
        source = stdin.buffer if path == STDIN else stack.enter_context(_open_at_once(path))
        lines = _WholeLines(getattr(source, "raw", source), stop)
        sys.stdin = stack.enter_context(io.TextIOWrapper(io.BufferedReader(lines)))
        try:
            feed = stack.enter_context(opener(STDIN))
        finally:
            sys.stdin = stdin
        pieces = Ahead(feed.pieces, _PIECES_AHEAD)
        stack.callback(pieces.close)
        stack.callback(lines.abandon)
        yield replace(feed, pieces=iter(pieces))


def _open_at_once(path: str) -> io.FileIO:
    """The usual way would wait for a writer, and heed no stop meanwhile."""
    try:
        return io.FileIO(path, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


class _WholeLines(io.RawIOBase):
    """Holds back a line until its end has come, as the writer may stop anywhere."""

    def __init__(self, source: Any, stop: Stop) -> None:
        self._source, self._stop = source, stop
        self._ready, self._unfinished = bytearray(), bytearray()
        self._left = _PIPE_BYTES  # To read after a stop. None are at the end.

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._ready and self._left > 0:
            self._read_more()
        count = min(len(buffer), len(self._ready))
        buffer[:count] = self._ready[:count]
        del self._ready[:count]
        return count

    def abandon(self) -> None:
        """End at once."""
        self._left = 0

    def _read_more(self) -> None:
        stopped, held = self._stop.asked, self._unfinished
        block = self._source.read(_BLOCK_BYTES) if self._has_input() else None
        if block:
            self._left -= len(block) * stopped
            end = len(held) + block.rfind(b"\n") + 1 if b"\n" in block else 0
            held += block
            end = len(held) if len(held) > MAX_LINE else end
            self._ready, held[:end] = held[:end], b""
        elif stopped:
            self._left = 0
        elif block is not None:
            # Ctrl-C reaches the writer too, which may die in mid-line before this process hears.
            time.sleep(PATIENCE_SECONDS * bool(held))
            self._ready, self._left = bytearray() if self._stop.asked else held, 0

    def _has_input(self) -> bool:
        if os.name != "posix" or not isinstance(self._source, io.FileIO):
            return True
        return bool(select.select([self._source], [], [], PATIENCE_SECONDS)[0])
