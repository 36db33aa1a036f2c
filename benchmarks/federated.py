"""Eight real sites on loopback: the CPU seconds to a given error, beside Flower's FedAvg.

Nodes get raw columns and default settings, seal every message and hide their gradients in secure
sums. Flower sends plain updates to its server, and is given columns that were standardised
centrally and the best of several step sizes. All processes of a side count, and scoring does not.

Needs flwr. Fashion-MNIST is run if the data folder has its four files in `fashion-mnist`.
"""

import math
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import StandardScaler

from benchmarks.datasets import central_error, dataset
from benchmarks.fashion import fashion
from benchmarks.federated_processes import SITES, passes
from benchmarks.figures import Figure, main
from benchmarks.live import free_ports
from peer.data import Dataset, deal, write_cluster

RUNS = 5
EPOCH = 10**9


@dataclass(frozen=True)
class Race:
    name: str
    found: Dataset
    split: str
    error: float
    period: float
    """Long enough that no node falls behind."""
    cycles: int
    rates: tuple[float, ...]
    rounds: dict[int, int]
    """How many Flower gets, by the most rows that a client meets in one."""


class Cost(NamedTuple):
    learning: float
    with_start: float
    steps: float


@contextmanager
def started(role: str, folder: Path, *arguments: object) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-m", "benchmarks.federated_processes", role, folder, *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with (
        (folder / "log").open("ab") as log,
        subprocess.Popen(list(map(str, command)), stderr=log, **pipes) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def cost(folder: Path, error_of: Callable[[Any], float], target: float) -> Cost:
    """Up to the first step after which the mean error of the models is within the target."""
    with ExitStack() as stack:
        traces = [stack.enter_context(path.open("rb")) for path in folder.glob("*.trace")]
        start, step = sum(pickle.load(trace)[0] for trace in traces), 0
        while all(trace.peek(1) for trace in traces):
            seconds, models = zip(*map(pickle.load, traces), strict=True)
            step += 1
            if np.mean([error_of(model) for model in models if model is not None]) <= target:
                return Cost(sum(seconds) - start, sum(seconds), step)
    return Cost(math.inf, math.inf, math.inf)


def ours(race: Race, shares: Path) -> Cost:
    (port,), learner, test = free_ports(1), race.found.config.make_learner(), race.found.test

    def error_of(model: Any) -> float:
        return learner.loss(learner.answer(model, test), test) if len(model["mean"]) else 1

    with tempfile.TemporaryDirectory(dir=shares) as name:
        write_cluster(folder := Path(name), race.found)
        with ExitStack() as stack:
            nodes = [
                stack.enter_context(started("node", folder, site, port, race.cycles, race.period))
                for site in range(SITES)
            ]
            assert all(node.stdout.readline() for node in nodes), (folder / "log").read_text()
            for node in nodes:
                node.stdin.write(b"\n")
            assert all(node.stdout.readline() for node in nodes), (folder / "log").read_text()
        return cost(folder, error_of, race.error)


def flower(race: Race, shares: Path, rate: float, rows: int) -> Cost:
    shape, (x, y) = race.found.config.shape, np.load(shares / "standard-test.npz").values()
    common, widths = (
        (*free_ports(1), race.rounds[rows]),
        (shape.dense, *shape.hidden, shape.outputs),
    )
    with tempfile.TemporaryDirectory(dir=shares) as name, ExitStack() as stack:
        server = stack.enter_context(started("server", folder := Path(name), "_", *common, *widths))
        assert server.stdout.readline(), (folder / "log").read_text()
        for site in range(SITES):
            stack.enter_context(started("client", folder, site, *common, rate, rows))
        assert server.wait(3600) == 0, (folder / "log").read_text()
        return cost(
            folder, lambda layers: np.mean(passes(layers, x)[-1].argmax(1) != y), race.error
        )


def write_shares(race: Race, shares: Path) -> None:
    scaler = StandardScaler().fit(race.found.train.dense)
    holdings = deal(race.found, SITES, split=race.split)
    for name, rows in {"test": race.found.test, **{n: holdings[n] for n in range(SITES)}}.items():
        standard = scaler.transform(rows.dense).astype(np.float32)
        np.savez(shares / f"raw-{name}.npz", x=rows.dense, y=rows.y)
        np.savez(shares / f"standard-{name}.npz", x=standard, y=rows.y.astype(int))


def figures(race: Race) -> list[Figure]:
    """Flower's settings are chosen first. Then the two take turns, and each gives its median."""
    with tempfile.TemporaryDirectory() as name:
        write_shares(race, shares := Path(name))
        best = min(product(race.rates, race.rounds), key=lambda each: flower(race, shares, *each))
        runs = [(ours(race, shares), flower(race, shares, *best)) for _ in range(RUNS)]
    rival = f"Flower, step {best[0]}, {'all' if best[1] == EPOCH else best[1]} rows a round"
    units = "CPU seconds", "CPU seconds with start-up", "cycles or rounds"
    return [
        Figure(f"{race.name}, {race.split}, to {race.error:.3f}", unit, mine, rival, theirs, False)
        for unit, mine, theirs in zip(units, *np.median(runs, axis=0), strict=True)
    ]


def races(data: Path) -> Iterator[Race]:
    spam = dataset(data, "SpamBase")
    for split in ("random", "dirichlet:0.5"):
        target = central_error(spam) + 0.01
        yield Race("SpamBase", spam, split, target, 0.1, 100, (0.1, 0.3, 1, 3), {EPOCH: 100})
    if (data / "fashion-mnist").exists():
        clothes, rounds = fashion(data / "fashion-mnist"), {400: 100, EPOCH: 12}
        yield Race("Fashion-MNIST", clothes, "dirichlet:0.5", 0.15, 1, 60, (0.05, 0.1, 0.2), rounds)


def run(data: Path) -> list[Figure]:
    return [figure for race in races(data) for figure in figures(race)]


if __name__ == "__main__":
    main(run)
