"""The HTTP client against servers that misbehave, and the gossip port against strangers."""

import asyncio
import gzip
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from sampler import Sampler, transport
from sampler.addresses import Address
from sampler.refusals import Reason, Refused
from sampler.sealing import HEADER_BYTES, Keyring
from sampler.transport import HttpTransport
from tests.sampler.fakes import KEY, OTHER_KEY
from tests.waiting import until


class Small:
    limit = 1000


@asynccontextmanager
async def answering(response):
    """A server that answers one request so. Gives its address and the requests' heads."""
    heads = []

    async def answer(reader, writer):
        heads.append(await reader.readuntil(b"request"))
        writer.write(response)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", heads


@pytest.fixture
async def client():
    http = HttpTransport()
    async with http.serve(Address("127.0.0.1", 0), Small()):
        yield http


async def test_a_response_is_not_inflated(client):
    body = gzip.compress(bytes(100_000))
    head = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(body)
    async with answering(head + body) as (host, _):
        assert await client.exchange(host, b"request") == body


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (b"307 Moved\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n", Reason.MALFORMED),
        (b"200 OK\r\nContent-Length: 1001\r\n\r\n", Reason.SIZE),
        (b"200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", Reason.MALFORMED),
        (b"403 No\r\nContent-Length: 6\r\n\r\nschema", Reason.SCHEMA),
        (b"403 No\r\nContent-Length: 6\r\n\r\nwhimsy", Reason.MALFORMED),
    ],
)
async def test_a_strange_response_is_refused_and_not_followed(client, response, reason):
    async with answering(b"HTTP/1.1 " + response) as (host, heads):
        with pytest.raises(Refused) as refusal:
            await client.exchange(host, b"request")
    assert (refusal.value.reason, len(heads)) == (reason, 1)


@pytest.mark.parametrize(
    "response", [b"", b"SSH-2\r\n", b"HTTP/1.1 200\r\nContent-Length: 9\r\n\r\n"]
)
async def test_a_broken_response_is_an_ordinary_failure(client, response):
    async with answering(response) as (host, _):
        with pytest.raises(ConnectionError):
            await client.exchange(host, b"request")


async def test_idle_connections_are_bounded(client, monkeypatch):
    monkeypatch.setattr(transport, "MAX_KEPT_CONNECTIONS", 2)
    closed = []
    async with AsyncExitStack() as stack:
        for _ in range(4):
            server = answering(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
            host, heads = await stack.enter_async_context(server)
            await client.exchange(host, b"request")
            closed.append(b"Connection: close" in heads[0])
    assert closed == [False, False, True, True]


async def test_a_stranger_is_refused_before_the_body_arrives():
    async with Sampler([KEY], listen="127.0.0.1:0") as sampler:
        reader, writer = await asyncio.open_connection(*sampler.address)
        writer.write(b"POST /gossip HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000\r\n\r\n")
        writer.write(Keyring([OTHER_KEY]).seal(b"")[:HEADER_BYTES])
        response = await reader.read()
        writer.close()
    assert response.startswith(b"HTTP/1.1 403 ")
    assert response.endswith(b"\r\n\r\nkey")


def test_a_lone_join_address_is_not_taken_for_a_list_of_letters():
    assert Sampler([KEY], join="127.0.0.1:9")._join == [Address("127.0.0.1", 9)]


async def test_samplers_find_each_other_over_real_sockets():
    def start(*join):
        return Sampler([KEY], listen="127.0.0.1:0", join=join, period=0.02)

    async with start() as a, start(f"localhost:{a.address.port}") as b, start(str(b.address)) as c:
        await until(lambda: set(a.peers()) == {str(b.address), str(c.address)})
        assert a.sample() in (str(b.address), str(c.address))
