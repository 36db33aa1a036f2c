"""A real node under malformed, stalled and huge requests. It must go on gossiping."""

import random
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import orjson
import pytest

from benchmarks.live import live_cluster
from checks.metronome import Metronome
from peer.daemon.api.limits import MAX_BATCH_ROWS, MAX_BODY_BYTES
from peer.data import load
from sampler.listener import MAX_CONNECTIONS

PERIOD = 0.1
ROW = b'{"x": [1.5, "yes", "2024-01-31", "red", "win a prize"], "y": 1}'
BODIES = [ROW, ROW + b"\n" + ROW, b'{"rows": [{"size": 1e3, "note": "see you"}, {}]}']
SPLINTERS = [
    *(bytes([char]) for char in b'[]{}",:\\\0\xff\n-%&= '),
    *[b"NaN", b"1e999", b"1e30", b"null", b"true", b"\\ud800", b"9" * 400, b"[" * 2000, b"\r\n"],
]
STALLS = [
    b"",
    b"GET /status HTTP/1.1\r\nHo",
    b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 16000000\r\n\r\n"
    + b" " * 50_000,
    b"POST /samples HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\nff\r\n{",
    b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 100,  # And it reads none of the responses.
]


@contextmanager
def undisturbed(node, capfd, more_megabytes):
    """Asserts that the node kept its period, its memory and its log quiet during the block."""

    def ticks():
        return node.metric("gossiplearn_loop_lag_seconds_count")

    memory, before = node.peak_bytes(), ticks()
    with Metronome(PERIOD) as metronome:
        yield
    assert ticks() - before >= 0.85 * metronome.beats - 2
    assert node.peak_bytes() - memory < more_megabytes * 1e6
    assert node.ask("/predict", b'{"x": {}}')[0] == node.ask("/healthz")[0] == 200
    assert capfd.readouterr().err == ""


@pytest.fixture
def node(mixed, tmp_path, capfd):
    with live_cluster(tmp_path / "cluster", mixed(learner="logistic"), period=PERIOD) as node:
        yield node


def damaged(data, rng):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(data) + 1)
        data = data[:start] + rng.choice(SPLINTERS) + data[start + rng.randrange(4) :]
    return data


def malformed(rng):
    """A request with a damaged body, URL or head."""
    part = rng.choice(["body", "body", "url", "head"])
    body = damaged(rng.choice(BODIES), rng) if part == "body" else ROW
    line = b"POST " + rng.choice([b"/predict", b"/samples"])
    if part == "url":
        line = b"GET /predict?" + damaged(b"x=1.5,yes,2024-01-31,red,win&vote=true&node=0", rng)
    head = b"%b HTTP/1.1\r\nHost: localhost\r\nOrigin: http://localhost\r\n" % line
    head += b"Authorization: Bearer x\r\nContent-Length: %d" % len(body)
    return (damaged(head, rng) if part == "head" else head) + b"\r\n\r\n" + body


def status_of(port, request):
    """None if the node is still waiting for more of it."""
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(request)
        connection.settimeout(0.5)
        with suppress(TimeoutError, ConnectionResetError):
            return int(connection.recv(12)[9:] or 0)


def test_malformed_requests_beside_stalled_connections(node, capfd):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    rng = random.Random(0)
    with undisturbed(node, capfd, more_megabytes=60), ExitStack() as stalled:
        statuses = []
        for _ in range(10):
            for i in range(100):
                connection = stalled.enter_context(
                    socket.create_connection(("127.0.0.1", node.port))
                )
                connection.sendall(STALLS[i % len(STALLS)])
            with ThreadPoolExecutor(8) as pool:
                requests = [malformed(rng) for _ in range(1000)]
                statuses += pool.map(status_of, [node.port] * 1000, requests)
            assert node.metric("process_open_fds") < MAX_CONNECTIONS + 40
        assert set(statuses) <= {200, 400, 401, 404, 405, 413, None}
        assert statuses.count(400) > 7000
        assert statuses.count(None) < 200


def test_the_largest_batches(tmp_path, capfd):
    x = np.random.default_rng(0).normal(size=(MAX_BATCH_ROWS, 4)).tolist()
    batch = orjson.dumps({"rows": x})
    samples = b"\n".join(orjson.dumps({"x": row, "y": "setosa"}) for row in x)
    with (
        live_cluster(tmp_path, load(learner="logistic"), period=PERIOD) as node,
        undisturbed(node, capfd, more_megabytes=400),  # It takes 250 to 290.
        ThreadPoolExecutor(16) as pool,
    ):
        for path, body in [("/predict", batch), ("/samples", samples)]:
            statuses = [status for status, _ in pool.map(node.ask, [path] * 32, [body] * 32)]
            assert set(statuses) == {200, 429}
        assert node.metric("gossiplearn_samples_total") == statuses.count(200) * MAX_BATCH_ROWS


@pytest.mark.parametrize(
    ("start", "piece", "end", "status"),
    [
        (b'{"x": [', b"0.5,", b"1]}", 413),
        (b'{"rows": [', b"[],", b"1]}", 413),
        (b'{"rows": [', b"1,", b"1]}", 413),
        (b'{"x": {"note": "', b"a b ", b'"}}', 413),
        (b'{"x": {"size": "', b"1.", b'"}}', 413),
    ],
)
def test_the_longest_bodies(node, capfd, start, piece, end, status):
    body = start + piece * ((MAX_BODY_BYTES - 100) // len(piece)) + end
    with undisturbed(node, capfd, more_megabytes=150):
        for _ in range(100):
            assert node.ask("/predict", body)[0] == status
