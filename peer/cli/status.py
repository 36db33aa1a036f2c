"""`gossiplearn status`: a running node's state."""

import json
from http.client import HTTPConnection, HTTPException
from typing import Any

import click

from peer.errors import InputError, RunError
from sampler.addresses import GOSSIP_PORT, Address

_API_PORT = 8000
_TIMEOUT_SECONDS = 5
_MAX_BYTES = 1 << 20


@click.command("status")
@click.argument("address", metavar="[HOST:PORT]", default="127.0.0.1", envvar="GOSSIPLEARN_API")
@click.option("--json", "as_json", is_flag=True, help="Print the state as one JSON object.")
def command(address: str, as_json: bool) -> None:
    """Show a running node's state.

    HOST:PORT is the node's API, by default GOSSIPLEARN_API or 127.0.0.1:8000.
    """
    status = _fetch(_parse(address))
    if as_json:
        click.echo(json.dumps(status))
        return
    width = max(map(len, status))
    for name, value in status.items():
        for i, line in enumerate(_lines(name, value)):
            click.echo(_printable(f"{'' if i else name.replace('_', ' '):{width}}  {line}"))


def _parse(text: str) -> Address:
    try:
        address = Address.parse(text.removeprefix("http://").rstrip("/"), _API_PORT)
    except ValueError as error:
        raise InputError(str(error)) from None
    if address.is_wildcard:  # What a node was told to listen on, so the node is on this machine.
        return Address("::1" if address.host == "::" else "127.0.0.1", address.port)
    return address


def _fetch(address: Address) -> dict[str, Any]:
    """By http.client, which starts in a tenth of aiohttp's time, and follows no redirect."""
    connection = HTTPConnection(*address, timeout=_TIMEOUT_SECONDS)
    try:
        connection.request("GET", "/status")
        status = json.loads(connection.getresponse().read(_MAX_BYTES))
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        raise RunError(f"no node answers at {address} ({cause}): give its --api address") from None
    except (HTTPException, ValueError, RecursionError):
        status = None
    finally:
        connection.close()
    if isinstance(status, dict) and "model_age" in status:
        return status
    if isinstance(status, dict) and "error" in status:
        raise RunError(_printable(f"{address} refused: {status['error']}"))
    raise RunError(
        f"{address} is no node's API: that is on port {_API_PORT} by default, "
        f"and gossip on {GOSSIP_PORT}"
    )


def _lines(name: str, value: Any) -> list[str]:
    match value:
        case dict() if name == "traffic":
            return [
                f"{way}: {n['messages']:,} messages, {n['bytes']:,} bytes"
                for way, n in value.items()
            ]
        case dict():
            pairs = ((key, _lines(key, item)) for key, item in value.items())
            return [f"{key}: {line}" for key, lines in pairs for line in lines]
        case bool():
            return ["yes" if value else "no"]
        case int() | float():
            return [f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"]
        case list():
            return [str(item) for item in value] or ["none"]
        case _:
            return ["none" if value is None else str(value)]


def _printable(text: str) -> str:
    """Text from the network must not steer the terminal."""
    return "".join(char if char.isprintable() else "\ufffd" for char in text)
