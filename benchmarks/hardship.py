"""The default learner where real clusters differ from the paper's. Means of three seeds."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.datasets import central_error, dataset
from benchmarks.figures import Contrast, Figure, main
from benchmarks.learning import SEEDS, mean_curve
from peer.data import Dataset
from peer.rows import Holdings
from peer.simulation.experiment import Experiment

SETS = ("SpamBase", "banknote", "wine", "pendigits")


def error_at(experiment: Experiment, cycle: int) -> float:
    return experiment.run([cycle]).curve[0]["error"]


def uneven(found: Dataset, nodes: int, seed: int) -> Experiment:
    """The nth node's share is in proportion to 1 / n^1.5."""
    experiment = Experiment(found, nodes=nodes, seed=seed)
    rows, shares = experiment.nodes.holdings.rows, np.cumsum(np.arange(1, nodes + 1) ** -1.5)
    bounds = np.r_[0, np.rint(shares / shares[-1] * len(rows)).astype(int)]
    experiment.nodes.holdings = Holdings(rows, bounds)
    return experiment


def skewed_shares(name: str, found: Dataset) -> Figure:
    errors = [
        error
        for nodes in (4, 16, 100)
        for error in (
            mean_curve(found, [100], nodes=nodes, split="by-label")[0],
            np.mean([error_at(uneven(found, nodes, seed), 100) for seed in SEEDS]),
        )
    ]
    case = f"{name}, worst of 4, 16 and 100 nodes, by label or uneven"
    return Figure(case, "error", max(errors), "scikit-learn", central_error(found), False)


def sixteen_rows(name: str, found: Dataset) -> Figure:
    draws = [Experiment(found, nodes=16, rows_per_node=1, seed=seed) for seed in range(10)]
    ours = np.mean([error_at(draw, 100) for draw in draws])
    theirs = np.mean([central_error(replace(found, train=d.nodes.holdings.rows)) for d in draws])
    return Figure(
        f"{name}, 16 nodes of one row, 10 draws", "error", ours, "scikit-learn", theirs, False
    )


def odd_values(found: Dataset) -> Iterator[Figure]:
    def changed(change: Callable[[np.ndarray], np.ndarray]) -> Dataset:
        train, test = (replace(r, dense=change(r.dense)) for r in (found.train, found.test))
        return replace(found, train=train, test=test)

    wild = found.train.dense.copy()
    wild[0] = 1e12
    cases = {
        "columns times 10⁻⁶": changed(lambda x: x * 1e-6),
        "columns plus 1.7·10⁹": changed(lambda x: x + 1.7e9),
        "one row of 10¹²": replace(found, train=replace(found.train, dense=wild)),
    }
    (plain,) = mean_curve(found, [100])
    for case, odd in cases.items():
        yield Contrast(f"SpamBase, {case}", "error", mean_curve(odd, [100])[0], "as it is", plain)


def old_age(found: Dataset) -> Iterator[Figure]:
    """One seed, with 1,000 nodes. The flipped network's error is 1 less the unflipped labels'."""
    experiment = Experiment(found, nodes=1000, rows_per_node=1)
    young, old = error_at(experiment, 100), error_at(experiment, 10_000)
    yield Contrast("SpamBase, 1,000 nodes, cycle 10,000", "error", old, "cycle 100", young)
    labels = experiment.nodes.holdings.rows.y
    labels[:] = 1 - labels
    flipped = 1 - error_at(experiment, 10_300)
    yield Contrast("the same, 300 cycles after all labels flip", "error", flipped, "before", old)


def run(data: Path) -> list[Figure]:
    sets = {name: dataset(data, name) for name in SETS}
    return [
        *(skewed_shares(*item) for item in sets.items()),
        *(sixteen_rows(*item) for item in sets.items()),
        *odd_values(sets["SpamBase"]),
        *old_age(sets["SpamBase"]),
    ]


if __name__ == "__main__":
    main(run)
