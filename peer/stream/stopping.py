"""A pipe may never end by itself, so Ctrl-C or SIGTERM ends it, between two lines."""

import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from peer.files import MAX_LINE

# After the signal, what is already in the pipe is still read. No pipe holds more than this.
_PIPE_BYTES = 1 << 20


class _WholeLines(io.RawIOBase):
    """Holds back a line until its end has come, as the writer may stop anywhere."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self._ready, self._unfinished = bytearray(), bytearray()
        self.stopped = False
        self._left_after_stop = _PIPE_BYTES

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._ready and self._left_after_stop > 0 and self._read_more():
            pass
        count = min(len(buffer), len(self._ready))
        buffer[:count] = self._ready[:count]
        del self._ready[:count]
        return count

    def _read_more(self) -> bool:
        try:
            data = self._source.read1(_PIPE_BYTES) or b""
        except BlockingIOError:
            data = b""
        if self.stopped:
            self._left_after_stop -= len(data) or _PIPE_BYTES
        held = self._unfinished
        end = len(held) + data.rfind(b"\n") + 1 if b"\n" in data else 0
        held += data
        if len(held) > MAX_LINE or not (data or self.stopped):
            end = len(held)
        self._ready, held[:end] = held[:end], b""
        return bool(data)


@contextmanager
def signals_end_input() -> Iterator[None]:
    """Within this, those signals end standard input and not the process."""
    stdin = sys.stdin
    lines = _WholeLines(stdin.buffer)

    def stop(*_: object) -> None:
        lines.stopped = True
        os.set_blocking(stdin.fileno(), False)  # A read that was waiting starts again, and returns.

    usual = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    sys.stdin = io.TextIOWrapper(io.BufferedReader(lines))
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
        sys.stdin = stdin
        if lines.stopped:
            os.set_blocking(stdin.fileno(), True)
