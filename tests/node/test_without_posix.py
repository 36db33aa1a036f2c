"""A process that lacks the modules and signals that Windows lacks."""

import subprocess
import sys

from tests.manual import ROOT

SCRIPT = """
import os, signal, sys
import aiohttp, click, prometheus_client  # They and asyncio go by the real platform.

click.progressbar(length=0)  # Loads click's code for this platform's terminals.
for name in ("fcntl", "grp", "pwd", "resource", "termios", "uvloop"):
    sys.modules[name] = None
del signal.SIGHUP, signal.SIGKILL, os.O_DIRECTORY
del os.chown, os.fork, os.killpg, os.sysconf

from click.testing import CliRunner
from peer import *
from peer.cli import gossiplearn

folder, iris = sys.argv[1:]
config = f"--config={folder}/cluster.toml"
lines = ["--help"], ["init", "-o", folder], ["reset", config], ["simulate", iris, "--cycles=2"]
for line in (*lines, ["stream", os.devnull], ["node", config], ["cluster"]):
    if line[0] == "stream":  # No earlier, as shutil uses it on the real platform.
        del os.O_NONBLOCK
    result = CliRunner().invoke(gossiplearn, line, catch_exceptions=False)
    print(result.exit_code, "POSIX" in result.output and len(result.output.splitlines()))
"""


def test_only_nodes_need_posix_and_say_so_in_a_line(tmp_path):
    command = [sys.executable, "-c", SCRIPT, tmp_path, ROOT / "peer/data/bundled/iris.csv"]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert printed.splitlines() == ["0 False"] * 4 + ["2 False"] + ["1 1"] * 2
