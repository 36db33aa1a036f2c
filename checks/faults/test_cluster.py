"""`gossiplearn cluster` at its real size: its targets, and members that fail."""

import json
import os
import signal
import subprocess
from statistics import mean

import numpy as np
import pytest

from benchmarks.live import Server, free_ports, wait_until
from benchmarks.processes import COMMAND, children
from peer.data import load
from tests.networks import blobs, central_error


def voted_error(*arguments):
    command = [*COMMAND, "cluster", "--cycles=100", "--api=127.0.0.1:0", "--json"]
    output = subprocess.run([*command, *arguments], stdout=subprocess.PIPE, check=True).stdout
    return json.loads(output)["voted_error"]


def test_eighteen_flowers_in_eighteen_processes():
    """A seed fixes the rows but not the gossip, and a mean of ten runs varies by 0.015."""

    def rounds(count):
        return [voted_error(f"--seed={seed}") for seed in [*range(10)] * count]

    errors = rounds(1)
    if mean(errors) > 0.10:  # Too close to call.
        errors += rounds(3)
    print(f"voted error {mean(errors):.3f}")
    assert mean(errors) <= 0.12


@pytest.mark.parametrize("split", ["random", "by-label"])
def test_raw_columns_on_twelve_nodes_come_within_two_points_of_central_learning(split, tmp_path):
    """A table of SpamBase's size, in columns of very different units."""
    rows, path = blobs(4600, columns=57), tmp_path / "rows.csv"
    np.savetxt(path, np.column_stack([rows.dense, rows.y]), "%.6g", ",")
    found = load(path)
    bound = central_error(found.train, found.test) + 0.02
    assert voted_error(path, "--nodes=12", f"--split={split}") <= bound


def test_it_goes_on_past_a_paused_and_a_killed_member():
    api = Server(free_ports(4)[0])

    def pass_cycles(count):
        """Returns a measured cycle that lies well within them."""
        began = json.loads(api.ask("/status")[1])["cycles"]
        wait_until(lambda: json.loads(api.ask("/status")[1])["cycles"] >= began + count)
        return round(began + count // 2, -1)

    options = ["--nodes=4", "--period=0.05", f"--api=127.0.0.1:{api.port}", "--json"]
    with subprocess.Popen([*COMMAND, "cluster", *options], stdout=subprocess.PIPE) as cluster:
        try:
            wait_until(api.is_ready)
            *_, paused, killed = children(cluster.pid)
            os.kill(paused, signal.SIGSTOP)
            os.kill(killed, signal.SIGKILL)
            while_paused = pass_cycles(60)
            os.kill(paused, signal.SIGCONT)
            afterwards = pass_cycles(60)
        finally:
            cluster.terminate()
        result = json.loads(cluster.communicate(timeout=60)[0])
    ready = {point["cycle"]: point["ready"] for point in result["curve"]}
    assert (ready[while_paused], ready[afterwards]) == (2, 3)
