"""Responses, and the failure that becomes one."""

import asyncio
from contextlib import suppress
from typing import Any

import orjson
from aiohttp import web
from aiohttp.http import HttpProcessingError

_JSON = {"Content-Type": "application/json", "X-Content-Type-Options": "nosniff"}
_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_DRAIN_SECONDS = 2


class Failure(Exception):
    """A request that is not served, with the status that says why and more members for the body."""

    def __init__(self, status: int, message: str, **members: Any) -> None:
        super().__init__(message)
        self.status = status
        self.members = members
        self.headers = dict(_ADVICE.get(status, {}))

    async def answer(self, request: web.BaseRequest) -> web.Response:
        """The response, sent at once if the request's body is still coming.

        The rest of that body is then read and dropped for a moment. Most clients send all before
        they read anything, and would see a closed connection instead of the reason.
        """
        message = str(self).encode(errors="replace").decode()  # It may quote any bytes.
        response = reply({"error": message, **self.members}, self.status)
        response.headers.update(self.headers)
        if not request.content.is_eof():
            response.force_close()
            with suppress(OSError, HttpProcessingError, web.RequestPayloadError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    await send(request, response)
                    while await request.content.readany():
                        pass
        return response


async def send(request: web.BaseRequest, response: web.Response) -> None:
    """Return once the client has taken the response, or has gone."""
    with suppress(ConnectionError):
        await response.prepare(request)
        await response.write_eof()


def dumps(value: Any) -> bytes:
    """JSON that ends in a newline, so that a shell's prompt starts on a line of its own."""
    return orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)


def reply(value: Any, status: int = 200) -> web.Response:
    """A JSON response. Bytes are taken to be JSON already."""
    body = value if isinstance(value, bytes) else dumps(value)
    return web.Response(body=body, status=status, headers=_JSON)
