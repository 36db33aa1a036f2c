"""Responses, and the failure that becomes one."""

from typing import Any

import orjson
from aiohttp import web

_JSON = {"Content-Type": "application/json", "X-Content-Type-Options": "nosniff"}
_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class Failure(Exception):
    """A request that is not served, with the status that says why and more members for the body."""

    def __init__(self, status: int, message: str, **members: Any) -> None:
        super().__init__(message)
        self.status = status
        self.members = members

    def response(self) -> web.Response:
        """The message may quote a request, whose bytes need not have been UTF-8."""
        message = str(self).encode(errors="replace").decode()
        response = reply({"error": message, **self.members}, self.status)
        response.headers.update(_ADVICE.get(self.status, {}))
        return response


def dumps(value: Any) -> bytes:
    """JSON that ends in a newline, so that a shell's prompt starts on a line of its own."""
    return orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)


def reply(value: Any, status: int = 200) -> web.Response:
    """A JSON response. Bytes are taken to be JSON already."""
    body = value if isinstance(value, bytes) else dumps(value)
    return web.Response(body=body, status=status, headers=_JSON)
