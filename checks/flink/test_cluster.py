"""A JobManager and two TaskManagers, as the scripts that come with Flink start them."""

import json
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np

from peer.model import load_model
from tests.stream import plain

ROWS = 400_000
SLOWED = Path(__file__).with_name("slowed.py")  # Its job lasts 40 s, unless it is ended.
OPTIONS = [
    "taskmanager.numberOfTaskSlots=2",
    "taskmanager.load-balance.mode=SLOTS",
    "heartbeat.interval=1s",
    "cluster.registration.error-delay=500ms",
]


def serve(start, script, *options):
    """pytest shows its log if the check fails."""
    options = [*OPTIONS, *options, f"io.tmp.dirs={Path.cwd()}"]
    words = [word for option in options for word in ("-D", option)]
    return start(script, "start-foreground", *words, stdout=None, stderr=None)


def ask(path):
    with build_opener(ProxyHandler({})).open(f"http://localhost:8081{path}", timeout=30) as answer:
        return json.load(answer)


def wait_for(find):
    deadline = time.monotonic() + 300
    while True:
        with suppress(OSError):
            if found := find():
                return found
        assert time.monotonic() < deadline
        time.sleep(0.1)


def running_job(besides=None):
    jobs = ask("/jobs/overview")["jobs"]
    running = [job["jid"] for job in jobs if job["state"] == "RUNNING" and job["jid"] != besides]
    return running and running[0]


def checkpoint_with_rows(job):
    """The latest checkpoint, once both subtasks' samples of rows are in it."""
    latest = ask(f"/jobs/{job}/checkpoints")["latest"]["completed"]
    return latest and latest["state_size"] > 1_500_000 and latest


def report(process):
    output, said = process.communicate(timeout=300)
    assert process.returncode == 0, said
    return json.loads(output)


def test_a_killed_taskmanager_and_a_killed_client_change_nothing(start, monkeypatch):
    monkeypatch.setenv("JVM_ARGS", "-XX:TieredStopAtLevel=1")
    serve(start, "jobmanager.sh")
    managers = {
        name: serve(start, "taskmanager.sh", f"taskmanager.resource-id={name}")
        for name in ("first", "second")
    }
    x, y = plain.halves(ROWS)
    plain.write_csv("train.csv", x, y)
    wait_for(lambda: ask("/overview")["taskmanagers"] == 2)
    words = ["stream", "train.csv", "--json", "--window", 10, "--slide", 5]
    words += ["--engine", "flink", "--parallelism", 2, "--jobmanager", "localhost:8081"]
    unbroken = report(start("gossiplearn", *words, "--save", "unbroken.json"))
    wait_for(lambda: [job["state"] for job in ask("/jobs/overview")["jobs"]] == ["FINISHED"])

    words += ["--save", "model.json", "--checkpoint", "kept", "--save-every", 0.2]
    client = start("python", SLOWED, *words)
    job = wait_for(running_job)
    wait_for(lambda: checkpoint_with_rows(job))
    (train,) = (v["id"] for v in ask(f"/jobs/{job}")["vertices"] if "train" in v["name"])
    subtasks = ask(f"/jobs/{job}/vertices/{train}")["subtasks"]
    assert all(subtask["status"] == "RUNNING" for subtask in subtasks)
    managers[subtasks[0]["taskmanager-id"]].kill()
    wait_for(lambda: ask(f"/jobs/{job}/checkpoints")["counts"]["restored"])

    client.kill()
    broken = report(start("gossiplearn", *words))
    later = [each["jid"] for each in ask("/jobs/overview")["jobs"]]
    assert sum(ask(f"/jobs/{each}/checkpoints")["counts"]["restored"] > 0 for each in later) == 2

    assert broken == unbroken | {"rows_per_second": broken["rows_per_second"]}
    assert (broken["rows"], broken["ranks"]) == (ROWS, 2)
    assert Path("model.json").read_bytes() == Path("unbroken.json").read_bytes()
    assert np.mean(load_model("model.json").predict(x) != y) < 0.045
