"""The bytes that a node sends until the network reaches an error, views and sums included."""

from pathlib import Path

from benchmarks.datasets import dataset
from benchmarks.figures import Figure, main
from peer.data import Dataset
from peer.simulation.experiment import Experiment

TARGETS = {"Reuters": 0.030, "SMS": 0.025}
MOST_CYCLES = 600


def megabytes_until(found: Dataset, target: float) -> tuple[float, bool]:
    """Per node, and whether the target was reached at all."""
    experiment = Experiment(found)
    for cycle in [*range(2, 60, 2), *range(60, MOST_CYCLES + 1, 10)]:
        (point,) = experiment.run([cycle]).curve
        if point["error"] <= target:
            break
    return point["bytes"] / experiment.nodes.count / 1e6, point["error"] <= target


def run(data: Path) -> list[Figure]:
    figures = []
    for name, target in TARGETS.items():
        ours, reached = megabytes_until(dataset(data, name), target)
        assert reached
        merging = dataset(data, name, learner="pegasos", merge="average")
        theirs, reached = megabytes_until(merging, target)
        rival = "merging Pegasos" + ("" if reached else f", not there at cycle {MOST_CYCLES}")
        figures.append(
            Figure(f"{name}, to error {target:.3f}", "MB a node", ours, rival, theirs, False)
        )
    return figures


if __name__ == "__main__":
    main(run)
