"""The manual's MPI commands, and real signals, under Open MPI and under MPICH."""

import json
import os
import re
import signal
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import pytest

from benchmarks.live import wait_until
from benchmarks.processes import children
from peer.model import load_model
from tests.manual import ROOT
from tests.stream import plain

ROWS = 40_000
OPEN_MPI = {
    "MPI4PY_LIBMPI": f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/libmpi.so.40",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "3",  # With 1 s, a stall would cost the model.
    "OMPI_MCA_plm": "isolated",  # One machine needs no ssh.
}
HELD = Path(__file__).with_name("held.py")


@pytest.fixture(params=["Open MPI", "MPICH"])
def start(request, tmp_path, monkeypatch, own_network):
    """Starts a shell's command line in a folder of data, with that library's mpiexec."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["train.csv", "part-0.csv", "part-1.csv"]):
        plain.write_csv(name, *plain.halves(ROWS, seed))
    if request.param == "Open MPI":
        (tmp_path / "mpiexec").symlink_to("/usr/bin/mpiexec.openmpi")
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        for name, value in OPEN_MPI.items():
            monkeypatch.setenv(name, value)
    return lambda line: subprocess.Popen(["bash", "-c", f"exec {line}"], stdout=subprocess.PIPE)


def report(process):
    output, _ = process.communicate(timeout=120)
    assert process.returncode == 0
    return json.loads(output)


def ranks_of(process):
    """The launcher's last descendants."""
    return [rank for child in children(process) for rank in ranks_of(child)] or [process]


def test_the_manuals_commands(start):
    lines = re.findall(r"^mpiexec -n (\d) (.*)", (ROOT / "docs/streams.md").read_text(), re.M)
    assert len(lines) >= 3
    for ranks, line in lines:
        found = report(start(f"mpiexec -n {ranks} {line} --json"))
        assert (found["ranks"], found["rows"]) == (int(ranks), ROWS * (1 + ("{rank}" in line)))


def test_ctrl_c_and_kill_9_lose_nothing(start, capfd):
    options = "stream train.csv --window 100 --sync-every 5 --json"
    report(start(f"mpiexec -n 2 gossiplearn {options} --save unbroken.json"))
    options += " --save model.json --checkpoint kept --save-every 0"
    model, held = Path("model.json"), Path("held")

    for number in (signal.SIGINT, signal.SIGKILL):
        process = start(f"mpiexec -n 2 {sys.executable} {HELD} {options}")
        wait_until(held.exists)
        held.unlink()
        for target in ranks_of(process.pid) if number == signal.SIGKILL else [process.pid]:
            with suppress(ProcessLookupError):  # The launcher ends the rest when one dies.
                os.kill(target, number)
        process.communicate(timeout=60)
        if number == signal.SIGINT:
            assert load_model(model).dumps() != Path("unbroken.json").read_bytes()
            model.unlink()
    assert not model.exists()
    assert report(start(f"mpiexec -n 2 gossiplearn {options}"))["rows"] == ROWS
    assert model.read_bytes() == Path("unbroken.json").read_bytes()
    said = re.findall(r"Going on after ([\d,]+) rows", capfd.readouterr().err)
    stopped, killed = (int(rows.replace(",", "")) for rows in said)
    assert 0 < stopped < killed < ROWS


def test_a_signal_ends_an_endless_pipe_with_a_model(start):
    endless = "<(while cat train.csv; do sleep 0.2; done)"
    process = start(f"mpiexec -n 2 gossiplearn stream {endless} --save model.json --save-every 5")
    wait_until(Path("model.json").exists)
    Path("model.json").unlink()
    process.send_signal(signal.SIGTERM)
    process.communicate(timeout=60)
    x, y = plain.halves(2000, seed=9)
    assert (load_model("model.json").predict(x) != y).mean() < 0.06
