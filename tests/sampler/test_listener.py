import asyncio
import gzip
from contextlib import asynccontextmanager, suppress

import pytest
from aiohttp import web

from sampler import listener
from sampler.addresses import Address
from sampler.listener import BodyError, ListenError, listen, read_body

ANY_PORT = Address("127.0.0.1", 0)
HEAD = b"POST / HTTP/1.1\r\nHost: a\r\n"
WHOLE = HEAD + b"Content-Length: 2\r\n\r\nab"
STALLED = HEAD + b"Content-Length: 9\r\n\r\nab"


async def measure(request):
    try:
        return web.Response(text=f"{len(await read_body(request, 1000))} bytes")
    except BodyError as error:
        return web.Response(status=error.status, text=str(error))


@asynccontextmanager
async def client(address, data=b""):
    reader, writer = await asyncio.open_connection(*address)
    writer.write(data)
    try:
        yield reader, writer
    finally:
        writer.close()


async def ask(address, data):
    async with client(address, data) as (reader, _):
        return await reader.read(9999)


async def is_cut(reader):
    async with asyncio.timeout(20):
        with suppress(ConnectionError):
            return await reader.read() == b""
    return True


@pytest.fixture
async def address():
    async with listen(measure, ANY_PORT, max_connections=2) as bound:
        yield bound


async def test_a_port_in_use_is_explained(address):
    with pytest.raises(ListenError, match=f"{address}: the port is in use"):
        await listen(measure, address).__aenter__()


async def test_a_body_is_not_inflated(address):
    body = gzip.compress(bytes(100_000))
    head = HEAD + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(body)
    assert (await ask(address, head + body)).endswith(b"%d bytes" % len(body))


@pytest.mark.parametrize(
    "rest",
    [b"Content-Length: 1001\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\nfff\r\n" + bytes(2000)],
)
async def test_a_long_body_is_refused_before_its_end(address, rest):
    assert b" 413 " in await ask(address, HEAD + rest)


async def test_a_stalled_body_times_out(address, monkeypatch):
    monkeypatch.setattr(listener, "BODY_SECONDS", 0.02)
    assert b"did not arrive" in await ask(address, STALLED)


async def test_a_client_that_expects_continue_gets_it(address):
    head = HEAD + b"Expect: 100-continue\r\nContent-Length: 2\r\n\r\n"
    async with client(address, head) as (reader, writer):
        assert b"100 Continue" in await reader.readuntil(b"\r\n\r\n")
        writer.write(b"ab")
        assert (await reader.read(9999)).endswith(b"2 bytes")


@pytest.mark.parametrize("data", [b"", HEAD, STALLED])
async def test_an_idle_connection_is_cut(data, monkeypatch):
    monkeypatch.setattr(listener, "IDLE_SECONDS", 0.05)
    async with listen(measure, ANY_PORT) as address, client(address, data) as (reader, _):
        assert await is_cut(reader)


async def test_the_stalest_connection_makes_room(address):
    async with client(address, WHOLE) as (busy, writer), client(address, WHOLE) as (stale, _):
        await busy.readuntil(b"bytes")
        await stale.readuntil(b"bytes")
        writer.write(WHOLE)
        await busy.readuntil(b"bytes")
        assert b" 200 " in await ask(address, WHOLE)
        assert await is_cut(stale)
        writer.write(WHOLE)
        assert b" 200 " in await busy.read(9999)


async def test_a_stalled_body_does_not_hold_up_the_stop():
    server = listen(measure, ANY_PORT)
    address = await server.__aenter__()
    async with client(address, STALLED) as (reader, _):
        await ask(address, WHOLE)
        async with asyncio.timeout(listener.BODY_SECONDS / 2):
            await server.__aexit__(None, None, None)
        assert await is_cut(reader)


@pytest.mark.parametrize(
    "data",
    [b"\x16\x03\x01", HEAD + b"A B\r\n\r\n", HEAD + b"Transfer-Encoding: chunked\r\n\r\nz\r\n"],
)
async def test_what_is_not_http_gets_400_and_no_log_line(address, data, caplog):
    assert b" 400 " in await ask(address, data)
    assert not caplog.records
