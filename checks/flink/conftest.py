"""Flink's Python workers listen on every interface, so every check has a network of its own."""

import os
import signal
import subprocess
from contextlib import suppress

import pytest

from tests.manual import ROOT

VENV = ROOT / ".venv-flink"


@pytest.fixture
def start(own_network, tmp_path, monkeypatch):
    """Starts a program from Flink's environment. It ends with the check, as do its children."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(VENV / "bin"), prepend=os.pathsep)
    (home,) = VENV.glob("lib/*/site-packages/pyflink")
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("FLINK_LOG_DIR", str(tmp_path))
    monkeypatch.setenv("FLINK_PID_DIR", str(tmp_path))
    started = []

    def start(*words, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        started.append(subprocess.Popen(list(map(str, words)), process_group=0, **options))
        return started[-1]

    yield start
    for process in started:
        with suppress(ProcessLookupError), process:
            os.killpg(process.pid, signal.SIGKILL)
