"""How much a request may ask for, and where large ones run so that gossip keeps its period."""

import asyncio
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import orjson
from aiohttp import web

from peer.daemon.api.replies import Failure, reply, send
from peer.daemon.samples import MAX_LINE_BYTES
from peer.errors import InputError
from sampler.listener import read_body

MAX_BODY_BYTES = 16 << 20  # 10,000 rows of 57 numbers at full precision take 12 MB.
MAX_BATCH_ROWS = 100_000
# Values in a body, and rows times columns: a row that names no column is 2 bytes, however wide it
# turns out. Parsing cannot be interrupted, and this many take a tenth of a second.
MAX_BATCH_CELLS = 2_500_000
# Brackets and braces in a body. Each pair of 2 bytes becomes an object of 60.
MAX_CONTAINERS = 4 * MAX_BATCH_ROWS
# Longer bodies are parsed in the worker thread, and share MAX_PENDING_BYTES, as do answers.
SMALL_BODY_BYTES = 16 << 10
MAX_PENDING_BYTES = 4 * MAX_BODY_BYTES

T = TypeVar("T")
Hold = Callable[[int], None]
"""Sets how many bytes one request holds, or fails with 429."""


def check_batch(rows: int, columns: int) -> None:
    """Refuse too many rows before they take memory."""
    most = min(MAX_BATCH_ROWS, MAX_BATCH_CELLS // max(columns, 1))
    if rows > most:
        raise Failure(413, f"these are too many rows for one request: send {most:,} at most")


def check_json(body: bytes) -> None:
    """Refuse JSON that would take far more memory and time to parse than any batch does."""
    if len(body) <= MAX_CONTAINERS:
        return
    characters = np.frombuffer(body, np.uint8)  # Unlike bytes.count, numpy lets the loop run.
    for marks, most, what in [
        (b"[{", MAX_CONTAINERS, "lists and objects"),
        (b",", MAX_BATCH_CELLS + 2 * MAX_BATCH_ROWS, "values"),
    ]:
        if sum(np.count_nonzero(characters == mark) for mark in marks) > most:
            raise Failure(413, f"the body has over {most:,} {what}: send fewer rows at a time")


def check_row_sizes(rows: Iterable[bytes], first: int = 1) -> None:
    """Refuse a text so long that cutting it into words would hold up the loop."""
    for number, row in enumerate(rows, first):
        if len(row) > MAX_LINE_BYTES:
            raise Failure(413, f"row {number} is longer than {MAX_LINE_BYTES:,} bytes: shorten it")


def body_of(request: web.BaseRequest, hold: Hold) -> Awaitable[bytes]:
    """A request's body, whatever its content type."""
    if request.headers.get("Content-Encoding", "identity") != "identity":
        raise InputError("the body is compressed: send it as it is, with no Content-Encoding")
    return read_body(request, MAX_BODY_BYTES, grown=hold)


async def reply_within(request: web.BaseRequest, answer: bytes, hold: Hold) -> web.Response:
    """A large answer takes room until the client has read it."""
    response = reply(answer)
    if len(answer) > SMALL_BODY_BYTES:
        hold(request.content.total_bytes + len(answer))
        await send(request, response)
    return response


def parse_json(body: bytes) -> Any:
    """orjson refuses NaN, 1e999, bytes that are no UTF-8, and over 1,024 levels of nesting."""
    check_json(body)
    try:
        return orjson.loads(body.removeprefix(BOM_UTF8))
    except orjson.JSONDecodeError as error:
        raise InputError(f'the body is no JSON ({error}): send {{"x": [1.5, 2, …]}}') from None


class Worker:
    """One thread for large jobs, and a count of the bytes that wait for it.

    One, because parsed JSON is many times the size of its text, and Python runs one at a time.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "gossiplearn-api")
        self.pending_bytes = 0

    async def run(self, job: Callable[..., T], *arguments: Any) -> T:
        """The job's result. It must not touch the node, which the loop goes on changing."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, job, *arguments)

    def close(self) -> None:
        """Drop the jobs that have not begun."""
        self._thread.shutdown(wait=False, cancel_futures=True)


class Reservation:
    """One request's share of a worker's MAX_PENDING_BYTES, while its `with` lasts.

    Bytes count as they arrive: a client that announces a body and stalls takes no room.
    """

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._held = 0

    def __enter__(self) -> Hold:
        return self._hold

    def __exit__(self, *exc_info: object) -> None:
        self._worker.pending_bytes -= self._held

    def _hold(self, size: int) -> None:
        if size > SMALL_BODY_BYTES:
            others = self._worker.pending_bytes - self._held
            if others and others + size > MAX_PENDING_BYTES:
                raise Failure(429, "the node is busy with large requests: send this one again")
            self._worker.pending_bytes, self._held = others + size, size
