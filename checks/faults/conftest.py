import ctypes
import os
import subprocess
from contextlib import ExitStack

import pytest

from benchmarks.processes import Fleet
from peer.data import load

PERIOD = 0.1
CLONE_NEWNET = 0x40000000


@pytest.fixture
def make_fleet(tmp_path):
    """Deals Iris into so many shares. No node may log a traceback."""
    with ExitStack() as stack:

        def make_fleet(shares, **options):
            options = {"period": PERIOD, "test": tmp_path / "test.jsonl"} | options
            return stack.enter_context(Fleet(tmp_path, load(), shares, **options))

        yield make_fleet
    for log in tmp_path.glob("*.log"):
        assert "Traceback" not in log.read_text()


@pytest.fixture
def own_network():
    """Moves the check, and what it starts, into a new network namespace with only a loopback."""
    libc = ctypes.CDLL(None, use_errno=True)
    home = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
    try:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        yield
    finally:
        assert libc.setns(home, CLONE_NEWNET) == 0
        os.close(home)
