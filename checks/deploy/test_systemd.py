"""The unit is verified by systemd, and its command is run in containers that play the hosts."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from checks.deploy.tools import ROOT, run, wait_for_answers

UNIT = (ROOT / "deploy/systemd/gossiplearn.service").read_text()
SETTINGS = dict(re.findall(r"^(\w+)=(.*)$", UNIT, re.MULTILINE))
PROGRAM, *ARGUMENTS = shlex.split(SETTINGS["ExecStart"])


def test_systemd_accepts_the_unit_without_a_warning(tmp_path: Path) -> None:
    unit = tmp_path / "gossiplearn.service"
    unit.write_text(UNIT.replace(PROGRAM, sys.executable))  # It looks for the program.
    # Without --recursive-errors, an unknown setting is only a warning.
    assert run("systemd-analyze", "verify", "--recursive-errors=no", unit) == ""


def test_a_host_without_rows_learns_from_the_one_it_joins(
    dealt: Path, start_host: Callable[..., str], tmp_path: Path
) -> None:
    etc = tmp_path / "etc"
    shutil.copytree(dealt, etc)
    for path in (etc, *etc.rglob("*")):
        path.chmod(0o750 if path.is_dir() else 0o640)

    def start(variable: str) -> str:
        options = [
            f"--entrypoint={PROGRAM}",
            f"--user={SETTINGS['User']}",
            f"--group-add={os.getgid()}",
            f"--volume={etc}:/etc/gossiplearn:ro",
            f"--volume=/var/lib/{SETTINGS['StateDirectory']}",
            f"--env={variable}",
        ]
        return start_host(options, ARGUMENTS)

    first = start("GOSSIPLEARN_DATA=/etc/gossiplearn/test.jsonl")
    wait_for_answers(first, start(f"GOSSIPLEARN_JOIN={first}"))
