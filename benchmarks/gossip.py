"""Real node processes: what a model costs, what a node costs, and the paper's whole network."""

import json
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.figures import Figure, given_rival, main
from benchmarks.live import wait_until
from benchmarks.processes import COMMAND, Fleet, children, cpu_seconds, megabytes
from peer.data import Dataset, load
from sampler.timer import MIN_PERIOD

PROCESSES = 4


def run(data: Path) -> list[Figure]:
    files = data / "paper/spambase/train.dat", data / "paper/spambase/test.dat"
    dataset = load(files[0], test=files[1])
    merging = load(files[0], test=files[1], learner="pegasos", merge="average")
    share = len(dataset.train) // PROCESSES
    rates = {
        "merging Pegasos, one node of one row": models_per_cpu_second(merging, 1, 1, MIN_PERIOD),
        f"svm, one node of {share:,} rows": models_per_cpu_second(dataset, 1, share, MIN_PERIOD),
        f"svm, {share:,} nodes of one row": models_per_cpu_second(
            dataset, share, share, period=0.1
        ),
    }
    unit, rival = "models per CPU second", given_rival("decentralizepy")
    return [
        *(Figure(f"{case} a process", unit, rate, *rival) for case, rate in rates.items()),
        *cost_of_a_node(dataset),
        *whole_network(*files),
    ]


def models_per_cpu_second(dataset: Dataset, nodes: int, rows: int, period: float) -> float:
    """Flat out, as the rival runs. All CPU time counts: views, sealing, HTTP and learning."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Fleet(Path(folder), dataset, PROCESSES, rows, nodes=nodes, period=period) as fleet,
    ):

        def totals() -> tuple[float, float]:
            return (
                sum(node.api.metric("gossiplearn_models_received_total") for node in fleet.nodes),
                sum(cpu_seconds(node.process.pid) for node in fleet.nodes),
            )

        fleet.start()[0].pass_cycles(30)
        models, seconds = totals()
        time.sleep(8)
        later_models, later_seconds = totals()
    return (later_models - models) / (later_seconds - seconds)


def cost_of_a_node(dataset: Dataset) -> list[Figure]:
    """A node with a quarter of the rows and a state folder, at the default period."""
    with tempfile.TemporaryDirectory() as folder, Fleet(Path(folder), dataset, PROCESSES) as fleet:
        starts = []
        for number in range(PROCESSES):
            began = time.perf_counter()
            node = fleet.add(state=Path(folder, f"state-{number}"))
            wait_until(node.is_serving)
            starts.append(time.perf_counter() - began)
        pids = [node.process.pid for node in fleet.start()]
        time.sleep(5)
        before, seconds = sum(map(cpu_seconds, pids)), 15
        time.sleep(seconds)
        percent = 100 * (sum(map(cpu_seconds, pids)) - before) / seconds / PROCESSES
        memory = max(megabytes(pid, "VmHWM") for pid in pids)
    start = sum(starts) / len(starts)
    return [
        Figure("A node's start, until it serves", "s", start),
        Figure("A node's peak memory", "MB", memory),
        Figure("An idle node at a 1 s period", "% of a core", percent),
    ]


def whole_network(train: Path, test: Path) -> list[Figure]:
    """The paper's experiment over HTTP for 100 cycles, beside its simulation."""
    common = [train, "--test", test, "--cycles=100", "--eval-every=10", "--json"]
    options = ["--nodes=4140", f"--processes={PROCESSES}", "--api=127.0.0.1:0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    peaks: dict[int, float] = {}
    began = time.perf_counter()
    with subprocess.Popen([*COMMAND, "cluster", *common, *options], **pipes) as cluster:
        while cluster.poll() is None:
            with suppress(OSError, StopIteration):  # A process has just ended.
                for pid in (cluster.pid, *children(cluster.pid)):
                    peaks[pid] = megabytes(pid, "VmHWM")
            time.sleep(0.2)
        seconds = time.perf_counter() - began
        real = json.load(cluster.stdout)["curve"]
    simulation = subprocess.run([*COMMAND, "simulate", *common], check=True, **pipes)
    simulated = {point["cycle"]: point["error"] for point in json.loads(simulation.stdout)["curve"]}
    gap = max(abs(p["error"] - simulated[p["cycle"]]) for p in real if p["cycle"] >= 30)
    case = "4,140 nodes over HTTP"
    return [
        Figure(f"{case}, 100 cycles", "s", seconds),
        Figure(f"{case}, memory", "MB", sum(peaks.values())),
        Figure(f"{case}, widest gap to the simulator", "points", 100 * gap),
    ]


if __name__ == "__main__":
    main(run)
