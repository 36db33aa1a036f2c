"""Who may ask what.

Listening on loopback keeps out other machines, but not the pages open in the user's browser.
They can send a request to another origin, and they can point a name of their own at 127.0.0.1
to read the response too.
"""

import hmac
from functools import lru_cache

from aiohttp import web

from peer.daemon.api.replies import Failure
from sampler.addresses import Address


class Guard:
    """Raises Failure for a request that may not be served."""

    def __init__(self, address: Address, token: str | None) -> None:
        self._loopback = address.is_loopback
        self._token = token.encode() if token else None

    def check_host(self, request: web.BaseRequest) -> None:
        """For every route: on loopback, a name that a stranger could own needs the token."""
        if not self._loopback or _is_nobodys(request.headers.get("Host", "localhost")):
            return
        if not self._has_token(request):
            raise Failure(
                401,
                "this node listens on loopback, so call it localhost or by its IP address; "
                "a proxy has to set the Host header so, or send the node's token",
            )

    def check_access(self, request: web.BaseRequest) -> None:
        """For routes that change state or hand out the model."""
        if _is_cross_origin(request):
            raise Failure(401, "this route refuses cross-origin requests from a browser")
        if self._token is None and not self._loopback:
            raise Failure(
                401,
                "this route needs a bearer token when the API listens beyond loopback, and the "
                "node has none: start it with --token-file or GOSSIPLEARN_TOKEN",
            )
        if self._token is not None and not self._has_token(request):
            raise Failure(401, "send the node's token in the header `Authorization: Bearer TOKEN`")

    def _has_token(self, request: web.BaseRequest) -> bool:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        return (
            self._token is not None
            and scheme.lower() == "bearer"
            and hmac.compare_digest(given.strip().encode(errors="replace"), self._token)
        )


@lru_cache(maxsize=16)
def _is_nobodys(host: str) -> bool:
    """Whether no DNS server decides where this Host header leads."""
    try:
        address = Address.parse(host, default_port=80)
    except ValueError:
        return False
    return address.ip is not None or address.host.rstrip(".").rpartition(".")[2] == "localhost"


def _is_cross_origin(request: web.BaseRequest) -> bool:
    """Browsers send Sec-Fetch-Site to loopback and HTTPS, and Origin wherever it matters."""
    headers = request.headers
    if headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
        return True
    origin = headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != headers.get("Host")
