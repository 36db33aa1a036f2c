"""Nodes that die, pause, jump in time or never answer."""

import os
import signal
import socket
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from benchmarks.live import wait_until
from benchmarks.processes import megabytes
from checks.faults.watching import keep_answering, learned


def test_half_the_nodes_are_killed_and_a_newcomer_joins(make_fleet):
    fleet = make_fleet(8)
    nodes = learned(fleet.start())
    for node in nodes[:4]:
        node.kill()
    assert min(keep_answering(nodes[4:], cycles=60)) >= 20
    assert all(set(node.get()["view"]) <= {n.address for n in nodes[4:]} for node in nodes[4:])

    newcomer = fleet.add(join=nodes[-1].address, period=0.5)
    wait_until(lambda: newcomer.is_serving() and newcomer.get().get("test_voted_error", 1) <= 0.15)
    assert newcomer.get()["cycles"] <= 10


def test_a_node_is_paused_for_a_minute(make_fleet):
    paused, *others = learned(make_fleet(4).start())
    cycles = paused.get()["cycles"]
    paused.process.send_signal(signal.SIGSTOP)
    assert min(keep_answering(others, cycles=600, seconds=60)) >= 200
    paused.process.send_signal(signal.SIGCONT)
    assert keep_answering([paused, *others], cycles=30)[0] > 0
    assert paused.get()["cycles"] < cycles + 100, "the missed ticks came in a burst"
    assert all(paused.address in node.get()["view"] for node in others)


def test_a_clock_jumps_a_year_each_way(make_fleet, tmp_path):
    (offset := tmp_path / "offset").write_text("+0")
    environment = os.environ | {
        "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_CACHE_DURATION": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    fleet = make_fleet(4)
    jumping = fleet.add({"env": environment})
    nodes = learned(fleet.start())
    for days in (365, -365):
        (draft := tmp_path / "draft").write_text(f"{days:+}d")
        draft.replace(offset)  # The node must never find it empty.
        year = time.strftime(" %Y ", time.gmtime(time.time() + days * 86_400))
        wait_until(lambda year=year: year in _date_header(jumping))
        assert min(keep_answering(nodes, cycles=40)) >= 20
        assert [node.get()["peers"] for node in nodes] == [3] * 4
    jumping.kill()
    wait_until(lambda: all(node.get()["peers"] == 2 for node in nodes[1:]))


def _date_header(node):
    with socket.create_connection(("127.0.0.1", node.api.port)) as connection:
        connection.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        return connection.recv(999).decode().partition("Date:")[2].partition("\r")[0]


def test_a_peer_accepts_and_never_answers(make_fleet):
    mute, *others = learned(make_fleet(4).start())
    mute.kill()
    with socket.create_server(("127.0.0.1", mute.port)) as server, ExitStack() as held:
        accepted = []

        def accept():
            with suppress(OSError):
                while True:
                    accepted.append(held.enter_context(server.accept()[0]))

        (thread := threading.Thread(target=accept)).start()
        try:
            assert min(keep_answering(others, cycles=150)) >= 50
            wait_until(lambda: len(accepted) >= 10)  # A node has one request out, for 5 s.
        finally:
            server.shutdown(socket.SHUT_RDWR)
            thread.join()
        assert max(node.descriptors for node in others) < 30


def test_a_node_is_small_and_stops_within_two_seconds(make_fleet, tmp_path):
    fleet = make_fleet(3)
    node = fleet.add(state=tmp_path / "state")
    _, paused, _ = learned(fleet.start())
    node.api.ask("/metrics")
    paused.process.send_signal(signal.SIGSTOP)
    keep_answering([node], cycles=10)
    assert megabytes(node.process.pid, "VmHWM") <= 70
    with socket.create_connection(("127.0.0.1", node.port)) as stalled:
        stalled.sendall(b"POST /gossip HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n")
        node.get()
        node.process.terminate()
        assert node.process.wait(2) == 0
