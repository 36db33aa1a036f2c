"""The state folder under `kill -9` and on a full disk."""

import json
import random
import subprocess
import threading
import time
from contextlib import suppress
from http.client import HTTPException
from itertools import count

import pytest

from benchmarks.live import wait_until
from checks.faults.watching import SETOSA, keep_answering, learned
from peer.daemon import stored


def sample(number):
    return json.dumps({"x": [5.1, 3.5, 1.4, 0.2 + number / 1e9], "y": "setosa"}).encode()


def test_no_acknowledged_sample_is_lost_whenever_the_kill_comes(make_fleet, tmp_path):
    state = tmp_path / "state"
    fleet = make_fleet(2)
    node = fleet.add(state=state, window=100_000)
    learned(fleet.start())
    identity, numbers, acknowledged = node.get()["id"], count(), set()
    rng = random.Random(0)

    def post():
        number = next(numbers)
        assert node.api.ask("/samples", sample(number))[0] == 200
        acknowledged.add(number)

    for _ in range(15):
        post()  # So each round has a sample to lose, however slow the disk is.
        threading.Timer(rng.uniform(0.02, 0.4), node.process.kill).start()
        with suppress(OSError, HTTPException):
            while True:
                post()
        node.process.wait()
        wait_until(node.start().is_serving)
        assert (node.get(SETOSA)["label"], node.get()["id"]) == ("setosa", identity)
        kept = stored.loads((state / "state").read_bytes())["samples"]["dense"][:, 3]
        assert acknowledged <= {round((value - 0.2) * 1e9) for value in kept}
    node.process.terminate()
    node.process.wait()
    assert [path.name for path in state.iterdir()] == ["state"]


def test_a_whole_cluster_restarts_without_relearning_or_a_join_address(make_fleet, tmp_path):
    fleet, states = make_fleet(4), [tmp_path / f"state-{number}" for number in range(4)]
    for state in states:
        fleet.add(state=state)
    nodes = learned(fleet.start())
    learned_at = time.time()
    keep_answering(nodes, cycles=30)
    # On a slow disk a node saves seldom.
    wait_until(lambda: all((state / "state").stat().st_mtime > learned_at for state in states))
    for node in nodes:
        node.kill()
    for node in nodes:
        node.options["join"] = None
        wait_until(node.start().is_serving)
        assert node.get()["test_voted_error"] <= 0.15
    wait_until(lambda: all(node.get()["peers"] == 3 for node in nodes))
    assert min(keep_answering(nodes, cycles=30)) >= 10


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", disk], check=True)
    yield disk
    subprocess.run(["umount", disk], check=True)


def test_a_disk_fills_up(small_disk, make_fleet):
    def fill():
        with suppress(OSError):
            (small_disk / "filler").write_bytes(bytes(2**17))

    fleet = make_fleet(2)
    node = fleet.add(state=small_disk / "state")
    learned(fleet.start())
    wait_until(lambda: fill() or node.api.ask("/samples", sample(0))[0] == 503)
    saved = (small_disk / "state/state").read_bytes()
    keep_answering([node], cycles=20)
    node.kill()
    fill()  # A save that was under way may have left room.
    assert node.start().process.wait(60) == 1
    assert node.log.read_text().endswith("No space left on device\n")
    assert (small_disk / "state/state").read_bytes() == saved

    (small_disk / "filler").unlink()
    wait_until(node.start().is_serving)
    assert node.get(SETOSA)["label"] == "setosa"
