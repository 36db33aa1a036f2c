"""A node's standard input as a stream of samples, in JSON Lines.

A slow node makes the writer wait, so nothing is lost. A bad line is logged and passed over,
because a daemon that stopped for it would take its predictions along.
"""

import asyncio
import errno
import logging
import os
import select
import sys
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future

from peer.daemon.current import Current
from peer.daemon.samples import MAX_LINE_BYTES, Overloaded, Samples
from peer.data import parse_rows
from peer.errors import InputError
from peer.rows import Rows

# Past these, bad lines are only counted: a wrong file would otherwise fill the log.
MAX_LOGGED_LINES = 100
_READ_BYTES = 1 << 16

log = logging.getLogger(__name__)


async def feed_from_stdin(current: Current, samples: Samples, period: float) -> None:
    """Feed the node until its standard input ends. The node goes on afterwards.

    A terminal is left alone: reading it would stop a node that runs in a shell's background.
    """
    if sys.stdin is None or sys.stdin.isatty():
        return
    try:
        await LineReader(current, samples, period).read(sys.stdin.fileno())
    except OSError as error:
        if error.errno != errno.EBADF:  # nohup makes it unreadable on purpose.
            log.warning("Standard input cannot be read: %s", error.strerror)


class LineReader:
    """Turns the lines of a file descriptor into samples for the first hosted node."""

    def __init__(self, current: Current, samples: Samples, period: float) -> None:
        self._current, self._samples, self._period = current, samples, period
        self._config = current.config
        self._taken = self._skipped = 0

    async def read(self, descriptor: int) -> None:
        """Take every line up to the end."""
        number = 1
        async for lines in _lines(descriptor):
            self._config = self._current.config
            if parts := await asyncio.to_thread(self._parse, lines, number):
                await self._add(Rows.join(parts))
            number += len(lines)
        if self._taken or self._skipped:
            log.info("Input ended: %d rows taken, %d skipped", self._taken, self._skipped)

    def _parse(self, lines: list[bytes], first: int) -> list[Rows]:
        """The good rows. Halving finds the bad ones without giving up the speed of a batch."""
        try:
            return [parse_rows(self._config.schema, lines, first)]
        except InputError as error:
            if len(lines) == 1:
                self._skip(error)
                return []
        half = len(lines) // 2
        return self._parse(lines[:half], first) + self._parse(lines[half:], first + half)

    def _skip(self, error: InputError) -> None:
        self._skipped += 1
        self._samples.refused["invalid"] += 1
        if self._skipped <= MAX_LOGGED_LINES:
            place = str(error).partition(": ")[0]  # What follows may quote the row.
            log.warning("Skipped a bad row of standard input: %s", place)

    async def _add(self, rows: Rows) -> None:
        while True:
            try:
                self._samples.add(rows, read_as=self._config)
                break
            except Overloaded:
                await asyncio.sleep(self._period / 2)
        self._taken += len(rows)


async def _lines(descriptor: int) -> AsyncIterator[list[bytes]]:
    """Whole lines as they come. One that is too long is cut, which makes it a bad line."""
    rest = b""
    while data := await _read(descriptor):
        *lines, rest = (rest + data).split(b"\n")
        if len(rest) > MAX_LINE_BYTES:
            rest = b"\0"
        if lines:
            yield lines
    if rest:
        yield [rest]


async def _read(descriptor: int) -> bytes:
    """Read in a thread that the process will not wait for at its exit.

    The loop cannot watch a file, and watching a pipe would make it non-blocking for every
    process that shares it.
    """
    result: Future[bytes] = Future()
    result.set_running_or_notify_cancel()

    def read() -> None:
        try:
            select.select([descriptor], [], [])  # The parent may have made it non-blocking.
            result.set_result(os.read(descriptor, _READ_BYTES))
        except OSError as error:
            result.set_exception(error)

    threading.Thread(target=read, daemon=True).start()
    return await asyncio.wrap_future(result)
