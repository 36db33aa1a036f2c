"""The gossip port under strangers' requests, and a long run."""

import os
import random
import resource
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import cycle
from statistics import median

from benchmarks.live import wait_until
from benchmarks.processes import megabytes
from checks.faults.watching import SETOSA, keep_answering, learned
from peer.data import read_keys
from sampler.listener import MAX_CONNECTIONS
from sampler.sealing import Keyring

SOAK_SECONDS = float(os.environ.get("SOAK_SECONDS", 600))
HEAD = b"POST /gossip HTTP/1.1\r\nHost: a\r\n"


def post(body, length=None):
    return HEAD + b"Content-Length: %d\r\n\r\n" % (length or len(body)) + body


def malformed(rng, keyring):
    noise = rng.randbytes(rng.randrange(1, 300))
    return rng.choice(
        [
            b"\0" + noise + b"\r\n\r\n",
            HEAD + b"\0" + noise + b"\r\n\r\n",
            HEAD + b"Transfer-Encoding: chunked\r\n\r\nz" + noise,
            HEAD + b"Content-Encoding: gzip\r\n" + post(noise)[len(HEAD) :],
            b"GET /%s HTTP/1.1\r\nHost: a\r\n\r\n" % noise.hex().encode(),
            post(noise),
            post(noise, 2**40),
            post(b"GL\1" + noise),
            post(keyring.seal(noise)),
            post(keyring.seal(noise)[:-1]),
        ]
    )


def test_malformed_requests_and_stalled_connections(make_fleet, tmp_path):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    nodes = learned(make_fleet(3).start())
    target, address = nodes[0], ("127.0.0.1", nodes[0].port)
    resource.prlimit(target.process.pid, resource.RLIMIT_NOFILE, (1024, 1024))
    before = megabytes(target.process.pid)
    rng, keyring = random.Random(0), Keyring(read_keys(tmp_path / "cluster.key"))

    def load():
        statuses = set()
        with ExitStack() as stalled:
            for number in range(1000):
                connection = stalled.enter_context(socket.create_connection(address))
                with suppress(ConnectionError):
                    beginnings = [b"", HEAD, post(b"GL", 10**6), post(bytes(200_000), 10**6)]
                    connection.sendall(beginnings[number % 4])
            for _ in range(10_000):
                with socket.create_connection(address, timeout=30) as connection:
                    connection.sendall(malformed(rng, keyring))
                    statuses.add(int(connection.recv(999).split()[1]))
            assert target.descriptors <= MAX_CONNECTIONS + 30
        return statuses

    with ThreadPoolExecutor() as pool:
        loading = pool.submit(load)
        while not loading.done():
            assert keep_answering(nodes, cycles=30)[0] > 0
    assert loading.result() == {400, 403, 413}
    assert megabytes(target.process.pid, "VmHWM") < before + 15
    assert len(target.log.read_text().splitlines()) < 10
    wait_until(lambda: target.descriptors < 30)


def test_a_soak_shows_flat_memory_and_descriptors(make_fleet, tmp_path):
    fleet = make_fleet(4, period=0.02)
    node = fleet.add(state=tmp_path / "state", window=200)
    *_, restarting = learned(fleet.start())
    samples = cycle((tmp_path / "nodes/0.jsonl").read_bytes().splitlines())
    readings, began = [], time.monotonic()
    while time.monotonic() < began + SOAK_SECONDS:
        for _ in range(20):
            assert node.get(SETOSA)["label"] == "setosa"
            assert node.api.ask("/samples", next(samples))[0] == 200
            time.sleep(0.04)
        node.api.ask("/metrics")
        readings.append((megabytes(node.process.pid), node.descriptors))
        if len(readings) % 20 == 0:  # A peer comes back at a new address.
            restarting.kill()
            restarting.options["listen"] = f"127.0.0.{2 + len(readings) // 20 % 250}:0"
            restarting.start()
    fifth = len(readings) // 5
    early, late = (
        [median(column) for column in zip(*part, strict=True)]
        for part in (readings[fifth : 2 * fifth], readings[-fifth:])
    )
    print(f"{node.get()['cycles']} cycles; MB and descriptors went from {early} to {late}")
    assert late[0] <= early[0] + 2
    assert late[1] <= early[1] + 2
