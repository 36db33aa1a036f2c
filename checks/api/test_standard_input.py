"""A node process under each kind of standard input that a shell can give it."""

import os
import pty
import signal
import subprocess
import sys

import pytest

from benchmarks.live import Server, free_ports, wait_until
from peer.data import load, write_cluster

NODE = (
    '"$0" -m peer node --config cluster.toml --data nodes/0.jsonl --period 0.05 '
    '--listen 127.0.0.1:0 --api "127.0.0.1:$1"'
)


@pytest.mark.parametrize(
    ("redirection", "samples"),
    [
        ("", 0),  # The terminal, from the background: a read would stop the process.
        ("<&-", 0),
        ("</dev/null", 0),
        ("0>/dev/null", 0),
        ("<test.jsonl", 30),
        ("<pipe", 30),
    ],
)
def test_it_serves_and_stops(tmp_path, redirection, samples):
    write_cluster(tmp_path, load(), nodes=1)
    os.mkfifo(tmp_path / "pipe")
    node = Server(*free_ports(1))
    script = f"set -m; {NODE} {redirection} 2>log & echo $! >pid; wait $!"
    master, terminal = pty.openpty()
    command = ["setsid", "--ctty", "--wait", "bash", "-c", script, sys.executable, str(node.port)]
    with (
        (tmp_path / "pipe").open("r+b", buffering=0) as pipe,  # It stays open to the end.
        subprocess.Popen(command, cwd=tmp_path, stdin=terminal, stderr=terminal) as shell,
    ):
        try:
            pipe.write((tmp_path / "test.jsonl").read_bytes())
            os.write(master, b"typed\n")
            wait_until(node.is_ready)
            wait_until(lambda: node.metric("gossiplearn_loop_lag_seconds_count") > 10)
            wait_until(lambda: node.metric("gossiplearn_samples_total") == samples)
        finally:
            os.kill(int((tmp_path / "pid").read_text()), signal.SIGTERM)
        log = tmp_path / "log"
        assert shell.wait(60) == 0, log.read_text()
    assert "Traceback" not in log.read_text()
    os.close(master)
    os.close(terminal)
