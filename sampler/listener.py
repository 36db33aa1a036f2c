"""An HTTP listener that stalled, malformed or countless requests cannot wear down."""

import asyncio
import errno
import logging
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError

from sampler.addresses import Address

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

# Two listeners and the gossip client together stay under the usual limit of 1,024 descriptors.
MAX_CONNECTIONS = 384
BODY_SECONDS = 10.0
# A connection is cut this long after its last request began, whatever it is doing.
IDLE_SECONDS = 30.0
# aiohttp waits for this twice, and a node has 2 s to stop.
_SHUTDOWN_SECONDS = 0.2


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a traceback for each request that is not HTTP, so strangers could fill a log."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | ConnectionError | web.RequestPayloadError)


_log = logging.getLogger(__name__)
_log.addFilter(_is_our_fault)


class ListenError(OSError):
    """The address cannot be listened on. The message says why."""


class BodyError(Exception):
    """A body that was too long, too slow or cut short, with the HTTP status that says so."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class _Server(web.Server):
    """Bounds the number and the idle time of connections.

    At the limit the stalest one goes. Refusing the newest would let stalled clients lock out
    the healthy ones.
    """

    def __init__(self, handler: Handler, max_connections: int) -> None:
        self._clock = asyncio.get_running_loop().time

        async def handle(request: web.BaseRequest) -> web.StreamResponse:
            if self._active_at.pop(request.protocol, None) is not None:
                self._active_at[request.protocol] = self._clock()
            return await handler(request)

        super().__init__(
            handle,
            logger=_log,
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=IDLE_SECONDS,
            lingering_time=0,
            max_headers=48,
            read_bufsize=2**16,
        )
        self._max_connections = max_connections
        self._active_at: dict[web.RequestHandler, float] = {}  # stalest first
        self._transports: dict[web.RequestHandler, asyncio.Transport] = {}

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self._active_at[handler], self._transports[handler] = self._clock(), transport
        if len(self._active_at) > self._max_connections:
            self._cut(next(iter(self._active_at)))

    def connection_lost(
        self, handler: web.RequestHandler, exc: BaseException | None = None
    ) -> None:
        super().connection_lost(handler, exc)
        self._active_at.pop(handler, None)
        self._transports.pop(handler, None)

    def cut_older_than(self, seconds: float) -> None:
        now = self._clock()
        for handler in [h for h, then in self._active_at.items() if now - then >= seconds]:
            self._cut(handler)

    async def sweep(self) -> None:
        while True:
            await asyncio.sleep(IDLE_SECONDS / 6)
            self.cut_older_than(IDLE_SECONDS)

    def _cut(self, handler: web.RequestHandler) -> None:
        del self._active_at[handler]
        self._transports.pop(handler).abort()  # Closing would wait for a client that does not read.


@asynccontextmanager
async def listen(
    handler: Handler, address: Address, max_connections: int = MAX_CONNECTIONS
) -> AsyncIterator[Address]:
    """Serve requests, and give the address with its real port, which differs if that was 0."""
    server = _Server(handler, max_connections)
    try:
        acceptor = await asyncio.get_running_loop().create_server(server, *address, backlog=512)
    except OSError as error:
        raise ListenError(f"cannot listen on {address}: {_cause(error)}") from error
    sweeper = asyncio.create_task(server.sweep())
    try:
        yield Address(address.host, acceptor.sockets[0].getsockname()[1])
    finally:
        sweeper.cancel()
        acceptor.close()
        server.pre_shutdown()
        await server.shutdown(_SHUTDOWN_SECONDS)
        server.cut_older_than(0)


async def read_body(
    request: web.BaseRequest,
    limit: int,
    screen: tuple[int, Callable[[bytes], None]] | None = None,
    grown: Callable[[int], None] = lambda size: None,
) -> bytes:
    """The body, or BodyError as soon as it is known to be over `limit` bytes, or is late.

    `screen` is a length and a function, which may raise on that many first bytes of a body that
    is still arriving, before the rest takes any memory. `grown` is told each size that the body
    reaches, and may raise too.
    """
    too_long = f"the body is longer than {limit:,} bytes: send less at a time"
    if (request.content_length or 0) > limit:
        raise BodyError(413, too_long)
    content = request.content
    body = b""
    try:
        if content.is_eof():  # A small body arrives with its headers, and needs no timer.
            body = content.read_nowait()
            grown(len(body))
        else:
            if request.transport and request.headers.get("Expect", "").lower() == "100-continue":
                request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            async with asyncio.timeout(BODY_SECONDS):
                if screen:
                    length, check = screen
                    body = await content.readexactly(length)
                    check(body)
                chunks, size = [body], len(body)
                while size <= limit and (chunk := await content.readany()):
                    chunks.append(chunk)
                    grown(size := size + len(chunk))
                body = b"".join(chunks)
    except asyncio.IncompleteReadError as whole:
        body = whole.partial
    except TimeoutError:
        raise BodyError(400, f"the body did not arrive within {BODY_SECONDS:g} s") from None
    except (HttpProcessingError, web.RequestPayloadError, ConnectionError):
        raise BodyError(400, "the body is cut short or wrongly framed") from None
    if len(body) > limit:
        raise BodyError(413, too_long)
    return body


def _cause(error: OSError) -> str:
    if error.errno == errno.EADDRINUSE:
        return "the port is in use; stop the program that has it, or choose another"
    if isinstance(error, socket.gaierror) or error.errno in (None, errno.EADDRNOTAVAIL):
        return "this machine has no such address"
    return os.strerror(error.errno or 0).lower()
