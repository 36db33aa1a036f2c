"""How sealed envelopes travel: as the body of `POST /gossip`, and of its response."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from typing import Protocol

import aiohttp
from aiohttp import web
from aiohttp.http import HttpProcessingError

from sampler import addresses, listener
from sampler.addresses import Address
from sampler.refusals import Reason, Refused
from sampler.sealing import HEADER_BYTES

PATH = "/gossip"
# A connection costs three requests' time, but each idle one holds a descriptor at both ends.
MAX_KEPT_CONNECTIONS = 64
# Below the listener's time, or a request could set out on a connection that is being cut.
_KEEP_SECONDS = listener.IDLE_SECONDS - 10
_STATUS = {Reason.MALFORMED: 400, Reason.SIZE: 413}
_REASONS = {reason.encode(): reason for reason in Reason}


class Receiver(Protocol):
    """The side of a service that a transport calls."""

    @property
    def limit(self) -> int:
        """The most bytes in a request or a response."""

    def admit(self, header: bytes) -> None:
        """Raise Refused if a request that starts with these HEADER_BYTES is a stranger's."""

    def answer(self, request: bytes) -> bytes:
        """The response to a request. Raises Refused."""

    def refused(self, refusal: Refused, address: str) -> None:
        """Take note of a refusal."""


class Transport(Protocol):
    """A network. Tests swap in one that lives in memory."""

    def serve(
        self, address: Address | None, receiver: Receiver
    ) -> AbstractAsyncContextManager[Address | None]:
        """Listen, if given an address, and give its real port. `exchange` works only meanwhile."""

    async def exchange(self, host: str, request: bytes) -> bytes:
        """The response of HOST:PORT. Raises OSError or Refused; the caller sets the deadline."""

    async def resolve(self, address: Address) -> list[Address]:
        """The host's present IP addresses. Raises OSError."""


class HttpTransport:
    """The real network."""

    _session: aiohttp.ClientSession
    _receiver: Receiver

    def __init__(self) -> None:
        self._kept_until: dict[str, float] = {}

    @asynccontextmanager
    async def serve(
        self, address: Address | None, receiver: Receiver
    ) -> AsyncIterator[Address | None]:
        self._receiver = receiver
        self._session = aiohttp.ClientSession(
            # The outbox bounds the requests in flight, so none waits here behind a hung one.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_SECONDS),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "User-Agent", "Content-Type"),
            auto_decompress=False,
        )
        listening = listener.listen(self._handle, address) if address else nullcontext()
        async with self._session, listening as bound:
            yield bound

    async def exchange(self, host: str, request: bytes) -> bytes:
        headers = None if self._keeps_connection_to(host) else {"Connection": "close"}
        try:
            async with self._session.post(
                f"http://{host}{PATH}", data=request, headers=headers, allow_redirects=False
            ) as response:
                length = response.content_length
                if length is None:
                    raise Refused(Reason.MALFORMED)
                if length > self._receiver.limit:
                    raise Refused(Reason.SIZE)
                body = await response.content.readexactly(length)
        except (aiohttp.ClientError, HttpProcessingError, EOFError, UnicodeError) as error:
            raise ConnectionError(str(error)) from error
        if response.status != 200:
            raise Refused(_REASONS.get(body, Reason.MALFORMED))
        return body

    async def resolve(self, address: Address) -> list[Address]:
        return await addresses.resolve(address)

    def _keeps_connection_to(self, host: str) -> bool:
        """aiohttp puts no bound on idle connections."""
        now = asyncio.get_running_loop().time()
        if host not in self._kept_until and len(self._kept_until) >= MAX_KEPT_CONNECTIONS:
            self._kept_until = {h: until for h, until in self._kept_until.items() if until > now}
            if len(self._kept_until) >= MAX_KEPT_CONNECTIONS:
                return False
        self._kept_until[host] = now + 2 * _KEEP_SECONDS  # Its pool is swept only so often.
        return True

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        try:
            return web.Response(body=self._receiver.answer(await self._read(request)))
        except Refused as refusal:
            self._receiver.refused(refusal, request.remote or "a peer")
            response = web.Response(status=_STATUS.get(refusal.reason, 403), text=refusal.reason)
            response.force_close()
            return response

    async def _read(self, request: web.BaseRequest) -> bytes:
        if request.method != "POST" or request.raw_path != PATH:
            raise Refused(Reason.MALFORMED)
        try:
            return await listener.read_body(
                request, self._receiver.limit, (HEADER_BYTES, self._receiver.admit)
            )
        except listener.BodyError as error:
            raise Refused(Reason.SIZE if error.status == 413 else Reason.MALFORMED) from error
