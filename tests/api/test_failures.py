import asyncio
import threading

import pytest

from benchmarks.live import Server
from peer.daemon.api import limits
from peer.model import Model
from tests.api.rig import TEXT
from tests.waiting import until


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "no JSON"),
        (b"x=1,2", "no JSON"),
        (b'{"x": [NaN, 1]}', "no JSON"),
        (b'{"x": [1e999, 1]}', "no JSON"),
        (b'{"x": ["\xff", 1]}', "no JSON"),
        (b'{"x": ["\\ud800", 1]}', "no JSON"),
        pytest.param(b"[" * 100_000, "no JSON", id="deep"),
        pytest.param(b'{"x": [1, ' + b"[" * 1000 + b"]" * 1000 + b"]}", "'b'", id="nested"),
        (b'{"x": [1e31, 1]}', "too large"),
        (b'{"x": ["inf", 1]}', "too large"),
        (b'{"x": [1]}', "needs 2"),
        (b'{"x": {"c": 1}}', "no column is called 'c'"),
        (b'{"x": 1}', "list or an object"),
        (b"[1, 2]", "for one row"),
        (b'{"x": [1, 2], "rows": []}', "for one row"),
        (b'{"rows": 1}', "must be a list"),
        (b'{"rows": [[1, 2], [1, "a"]]}', "row 2, column 'b'"),
        (b'{"x": [1, 2], "vote": false}', "into the URL"),
    ],
)
async def test_a_bad_body_is_told_its_cause(client, body, cause):
    assert cause in (await client.ask("/predict", body, 400))["error"]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/predict", 400, "give a row"),
        ("/predict?x=", 400, "needs 2"),
        ("/predict?x=1,2&x=3,4", 400, "more than once"),
        ("/predict?x=1,2&votes=false", 400, "no parameter 'votes'"),
        ("/predict?x=1,2&vote=maybe", 400, "true or false"),
        ("/predict?x=1,2&node=1", 400, "from 0 to 0"),
        ("/predict?x=1,2&node=²", 400, "from 0 to 0"),
        ('/predict?x=1,"2', 400, "CSV"),
        ("/predict?x=%ff,%00", 400, "not a number"),
        ("/prediction", 404, "/predict"),
        ("/samples", 405, "POST"),
    ],
)
async def test_a_bad_url_is_told_its_cause(client, path, status, cause):
    assert cause in (await client.ask(path, status=status))["error"]


async def test_a_compressed_body_is_not_inflated(client):
    answer = await client.ask("/predict", b"\x1f\x8b\x08", 400, Content_Encoding="gzip")
    assert "compressed" in answer["error"]


async def test_too_many_rows_or_lists(client):
    rows = b'{"rows": [' + b"{}," * limits.MAX_BATCH_ROWS + b"{}]}"
    assert "100,000 at most" in (await client.ask("/predict", rows, 413))["error"]
    assert "100,000 at most" in (await client.ask("/samples", b"1\n" * 100_001, 413))["error"]
    assert "lists and objects" in (await client.ask("/predict", b"[]," * 500_000, 413))["error"]


async def test_too_many_values_or_too_long_a_text(start):
    client = await start([{"x": ["word"], "y": 0}] * 10, TEXT)
    assert "values" in (await client.ask("/predict", b"1," * 3_000_000, 413))["error"]
    for path in ["/predict", "/samples"]:
        assert "shorten" in (await client.ask(path, {"x": ["a" * 2**20], "y": 0}, 413))["error"]
    deep = b'{"rows": ' + b"[" * 1000 + b"]" * 1000 + b"}"
    assert "too deeply" in (await client.ask("/predict", deep, 400))["error"]


async def begin_upload(client, length):
    reader, writer = await asyncio.open_connection(*client.node.api_address)
    writer.write(
        b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % length
    )
    return reader, writer


async def test_a_long_body_is_refused_before_it_is_sent(client):
    reader, writer = await begin_upload(client, limits.MAX_BODY_BYTES + 1)
    assert b" 413 " in await reader.readline()
    writer.close()


async def test_a_client_that_sends_all_before_it_reads_still_hears_why(client):
    server = Server(client.node.api_address.port)
    for body in [b" " * (limits.MAX_BODY_BYTES + 1), iter([b" " * limits.MAX_BODY_BYTES] * 2)]:
        status, answer = await asyncio.to_thread(server.ask, "/predict", body)
        assert status == 413
        assert b"send less" in answer


async def test_large_jobs_wait_within_a_bound_and_small_ones_pass(client, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PENDING_BYTES", 50_000)
    began, release, answers = threading.Event(), threading.Event(), Model.answers

    def slow(model, rows, vote):
        if len(rows) > 1:
            began.set()
            release.wait()
        return answers(model, rows, vote)

    monkeypatch.setattr(Model, "answers", slow)
    batch = {"rows": [[1, 2]] * 5000}
    first = asyncio.create_task(client.ask("/predict", batch))
    try:
        await until(began.is_set)
        refused = await client.raw("/predict", batch)
        assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
        assert await client.ask("/predict", {"x": [1, 2]})
    finally:
        release.set()
    assert await first == await client.ask("/predict", batch)


async def test_stalled_uploads_keep_nobody_out(client):
    stalled = [await begin_upload(client, limits.MAX_BODY_BYTES) for _ in range(8)]
    await client.ask("/healthz")
    assert await client.ask("/predict", {"rows": [[1, 2]] * 5000})
    for _, writer in stalled:
        writer.close()


async def test_a_learner_that_crashes_gives_503(client, monkeypatch, caplog):
    monkeypatch.setattr(Model, "answers", lambda *_: 1 / 0)
    assert "its log" in (await client.ask("/predict?x=1,2", status=503))["error"]
    assert "ZeroDivisionError" in caplog.text


async def test_health_follows_the_node(client):
    async def crash():
        raise RuntimeError("a loop has died")

    assert await client.ask("/healthz") == {"healthy": True}
    client.node.service.tasks.start(crash())
    await until(lambda: not client.node.healthy)
    await client.ask("/healthz", status=503)
