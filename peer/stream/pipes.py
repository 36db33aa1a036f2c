"""A pipe may never end by itself, so a stop ends it, between two lines."""

import io
import math
import os
import re
import select
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from peer.data import Feed
from peer.errors import InputError
from peer.files import MAX_LINE, STDIN, OpenPipe, decompressor, standard_input
from peer.stream.ahead import PATIENCE_SECONDS, Ahead
from peer.stream.stopping import Stop

Opener = Callable[[str], AbstractContextManager[Feed]]

# After a stop, what is already in the pipe is still read. No pipe holds more than this.
_PIPE_BYTES = 1 << 20
_BLOCK_BYTES = 1 << 16
_PIECES_AHEAD = 2
_PIECE_SECONDS = 1.0


def reachable(path: str) -> str:
    """Where a rank finds the shell's <(command). Ask before MPI opens descriptors of its own.

    Open MPI closes the descriptor in the ranks, but their parent, mpiexec, still has it.
    """
    descriptor = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", path)
    if descriptor and "OMPI_COMM_WORLD_SIZE" in os.environ and not Path(path).exists():
        return f"/proc/{os.getppid()}/fd/{descriptor[1]}"
    return path


def is_pipe(path: str) -> bool:
    """Whether this input can be read only once, and may never end."""
    place = Path(path)
    return path == STDIN or (place.exists() and not place.is_file() and not place.is_dir())


@contextmanager
def open_input(opener: Opener, stop: Stop, infers: bool, path: str) -> Iterator[Feed]:
    """Open a file as it is, or a pipe so that it ends on a stop and has None for each pause.

    If the opener `infers` a config, it gets as long a head from a slow pipe as from a fast one.
    """
    with ExitStack() as stack:
        if not is_pipe(path):
            yield stack.enter_context(opener(path))
            return
        source = standard_input() if path == STDIN else stack.enter_context(_open_at_once(path))
        pipe = OpenPipe(path)
        pipe.stream = lines = _WholeLines(getattr(source, "raw", source), stop, not infers)
        feed = stack.enter_context(opener(pipe))
        lines.prompt = True
        pieces = Ahead(feed.pieces, _PIECES_AHEAD)
        stack.callback(pieces.close)
        stack.callback(lines.abandon)
        yield replace(feed, pieces=iter(pieces))


def _open_at_once(path: str) -> io.FileIO:
    """The usual way would wait for a writer, and heed no stop meanwhile."""
    at_once = getattr(os, "O_NONBLOCK", 0)  # Windows has none, and does not wait.
    try:
        return io.FileIO(path, opener=lambda name, flags: os.open(name, flags | at_once))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _blocks(source: Any) -> Iterator[bytes | None]:
    """What comes until the end, and None for each pause."""
    read = partial(source.read, _BLOCK_BYTES)
    if os.name == "posix" and isinstance(source, io.FileIO):
        return iter(
            lambda: read() if select.select([source], [], [], PATIENCE_SECONDS)[0] else None, b""
        )
    # Windows cannot select on a pipe, so a thread waits in the read, and nobody waits for that.
    return iter(Ahead(iter(read, b""), 1))


class _WholeLines(io.BufferedIOBase):
    """Holds back a line until its end has come, as the writer may stop anywhere."""

    def __init__(self, source: Any, stop: Stop, prompt: bool) -> None:
        self._blocks, self._stop = _blocks(source), stop
        self.prompt = prompt
        """Whether a read gives what has come after a while, so that a slow pipe is learnt from."""
        self._ready, self._unfinished = bytearray(), bytearray()
        self._left = _PIPE_BYTES  # To read after a stop. None are at the end.
        self._start = b""  # Says whether the bytes are compressed, and so have no lines.

    def readable(self) -> bool:
        return True

    def peek(self, size: int = 0) -> bytes:
        self._wait_for(lambda: len(self._ready) > size)
        return bytes(self._ready[:_BLOCK_BYTES])

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            self._wait_for(lambda: False)
            return self._take(len(self._ready))
        due = time.monotonic() + _PIECE_SECONDS if self.prompt else math.inf
        self._wait_for(lambda: len(self._ready) > (1 if time.monotonic() > due else size))
        # The last line's end stays, so that a reader that completes the line need not wait.
        return self._take(min(size, len(self._ready) - (self._left > 0)))

    def readline(self, size: int | None = -1) -> bytes:
        self._wait_for(lambda: bool(self._ready))
        end = self._ready.find(b"\n") + 1 or len(self._ready)
        return self._take(end if size is None or size < 0 else min(end, size))

    def read1(self, size: int = -1) -> bytes:
        self._wait_for(lambda: bool(self._ready))
        return self._take(size if size >= 0 else len(self._ready))

    def _wait_for(self, enough: Callable[[], bool]) -> None:
        while self._left > 0 and not enough():
            self._read_more()

    def _take(self, count: int) -> bytes:
        taken = bytes(memoryview(self._ready)[:count])
        del self._ready[:count]
        return taken

    def abandon(self) -> None:
        """End at once."""
        self._left = 0

    def _read_more(self) -> None:
        stopped, held = self._stop.asked, self._unfinished
        block = next(self._blocks, b"")
        if block:
            self._left -= len(block) * stopped
            end = len(held) + block.rfind(b"\n") + 1 if b"\n" in block else 0
            held += block
            self._start = (self._start + block[:8])[:8]
            end = len(held) if len(held) > MAX_LINE or decompressor(self._start) else end
            self._ready += held[:end]
            del held[:end]
        elif stopped:
            self._left = 0
        elif block is not None:
            # Ctrl-C reaches the writer too, which may die in mid-line before this process hears.
            time.sleep(PATIENCE_SECONDS * bool(held))
            self._ready += b"" if self._stop.asked else held
            self._left = 0
