"""`gossiplearn cluster`, with real processes."""

import asyncio
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from urllib.request import urlopen

import pytest
from click.testing import CliRunner

from benchmarks.live import wait_until
from benchmarks.processes import COMMAND, children, is_running
from peer.cli import gossiplearn
from peer.cluster import launcher
from peer.cluster.job import Schedule

QUICK = ("--processes", "2", "--period", "0.01", "--api", "127.0.0.1:0")


@contextmanager
def cluster(tmp_path, *arguments):
    with subprocess.Popen(
        [*COMMAND, "cluster", *QUICK, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def test_it_learns_for_so_many_cycles_and_prints_json_alone(tmp_path):
    with cluster(tmp_path, "--nodes", "30", "--cycles", "55", "--json") as process:
        output, progress = process.communicate(timeout=120)
    assert process.returncode == 0, progress
    result = json.loads(output)
    assert (result["nodes"], result["processes"], result["cycles"]) == (30, 2, 55)
    assert max(result["error"], result["voted_error"]) <= 0.2
    assert [point["cycle"] for point in result["curve"]] == [*range(1, 11), 20, 30, 40, 50, 55]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_its_curl_line_works_and_nothing_outlives_it(tmp_path, number, status):
    with cluster(tmp_path) as process:
        program, url = shlex.split(process.stdout.readline())
        with urlopen(f"http://{url}") as response:
            assert (program, json.load(response)["label"]) == ("curl", "setosa")
        members = children(process.pid)
        process.send_signal(number)
        assert process.wait(30) == status
        assert len(members) == 2
        wait_until(lambda: not any(map(is_running, members)), 30 if status else 0)
        assert "Traceback" not in process.stderr.read()
    assert not list(tmp_path.iterdir())


def test_a_port_in_use_is_one_message(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with cluster(tmp_path, "--api", address, "--processes", "1") as process:
            output, errors = process.communicate(timeout=120)
    assert (process.returncode, output) == (1, "")
    assert errors.splitlines()[-1].startswith(f"Error: cannot listen on {address}: the port is in")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--processes 19", "more than the 18 nodes"),
        ("--nodes 10000000000", "the limit of 100,000"),
        ("--period 0", "--period"),
        ("--api 127.0.0.1:65530", "no room for 18 ports"),
        ("--epsilon 0", "--epsilon"),
    ],
)
def test_a_wrong_call_starts_nothing(arguments, message):
    result = CliRunner().invoke(gossiplearn, ["cluster", *arguments.split()])
    assert result.exit_code == 2
    assert message in result.stderr


def test_the_last_cycle_is_always_measured():
    assert list(filter(Schedule(cycles=7, eval_every=3).measures, range(8))) == [3, 6, 7]


async def test_a_members_input_stays_open_until_it_has_ended():
    """Its end makes a member remove the key, which one that is still starting needs."""
    pipe, code = subprocess.PIPE, "import select; exit(len(select.select([0], [], [], 0.5)[0]))"
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", code, stdin=pipe, stdout=pipe
    )
    await launcher._ended(process)
    assert process.returncode == 0
