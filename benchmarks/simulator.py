"""The simulator's speed, on the authors' SpamBase split and at the size of their largest set."""

import resource
import time
from pathlib import Path

import numpy as np

from benchmarks.datasets import dataset
from benchmarks.figures import Figure, given_rival, main
from peer import simulate
from peer.simulation.experiment import Experiment

LARGEST = 2_155_622


def run(data: Path) -> list[Figure]:
    figures, rival = [], given_rival("GoLF")
    learners = {"merging Pegasos": {"learner": "pegasos", "merge": "average"}, "svm": {}}
    for name, options in learners.items():
        found = dataset(data, "SpamBase, authors' split", **options)
        speed = Experiment(found).run([300]).node_cycles_per_second
        unit = "node-cycles per CPU second"
        figures.append(Figure(f"4,140 nodes, {name}", unit, speed, *rival))
    return figures + largest()


def largest() -> list[Figure]:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(LARGEST + 10_000, 10))
    y = x @ rng.normal(size=10) + rng.normal(size=len(x)) > 0
    began = time.perf_counter()
    simulate(x[:LARGEST], y[:LARGEST], x[LARGEST:], y[LARGEST:], cycles=100)
    minutes = (time.perf_counter() - began) / 60
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    case = f"{LARGEST:,} nodes, 10 generated features, 100 cycles"
    return [
        Figure(case, "minutes", minutes),
        Figure("the same, peak memory", "GB", gigabytes),
    ]


if __name__ == "__main__":
    main(run)
