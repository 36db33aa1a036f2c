import asyncio
import json
import re
import socket

from click.testing import CliRunner

from peer.cli import gossiplearn


async def status(*arguments):
    return await asyncio.to_thread(
        CliRunner().invoke, gossiplearn, ["status", *map(str, arguments)]
    )


async def test_a_table_or_json(client):
    table = (await status(client.node.api_address)).stdout
    assert re.search(r"^cluster +test$", table, re.MULTILINE)
    assert re.search(r"^ready +yes$", table, re.MULTILINE)
    assert json.loads((await status(client.url("/"), "--json")).stdout)["id"] == client.node.id


async def test_text_cannot_steer_the_terminal(client):
    client.node.current.id = "\x1b]0;title\x07"
    assert "\ufffd]0;title\ufffd" in (await status(client.node.api_address)).stdout


async def test_wrong_addresses(client):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        cases = [
            (f"127.0.0.1:{closed.getsockname()[1]}", 1, "no node answers"),
            (client.node.service.address, 1, "no node's API"),
            ("a/b", 2, "is not HOST:PORT"),
        ]
        for address, code, cause in cases:
            result = await status(address)
            assert (result.exit_code, result.stdout) == (code, "")
            assert cause in result.stderr
