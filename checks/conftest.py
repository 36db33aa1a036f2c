import ctypes
import os
import subprocess

import pytest

CLONE_NEWNET = 0x40000000

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Or ONNX Runtime reports to its maker.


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
