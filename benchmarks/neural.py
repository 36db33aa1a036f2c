"""`mlp` beside scikit-learn's network of the same size, and beside FedAvg on Fashion-MNIST."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

from benchmarks.datasets import dataset, standardised
from benchmarks.fashion import fashion
from benchmarks.figures import Figure, main
from peer.data import Config, Dataset, deal
from peer.data.arrays import columns_of, schema_of
from peer.models.mlp import DEFAULT_HIDDEN
from peer.rows import Rows, Task
from peer.simulation import measures
from peer.simulation.baselines import FedAvg
from peer.simulation.experiment import Experiment

SITES = {"nodes": 16, "split": "dirichlet:0.5"}


def classes(data: Path, name: str) -> Dataset:
    found, rng = dataset(data, name), np.random.default_rng(0)
    train = found.train[rng.permutation(len(found.train))[: 4000 if name == "ijcnn1" else None]]
    return Dataset(replace(found.config, learner="mlp"), train, found.test)


def values(data: Path, name: str) -> Dataset:
    """Wine's quality, or Friedman's first function (1991)."""
    if name == "wine":
        return dataset(data, name, learner="mlp-regression")
    rng = np.random.default_rng(0)
    x = rng.random((5000, 10))
    a, b, c, d, e = x.T[:5]
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + rng.normal(size=5000)
    config = Config(name, schema_of(columns_of(x), Task.REGRESS, []), "mlp-regression")
    return Dataset(config, Rows.of(x, y)[:4000], Rows.of(x, y)[4000:])


def central(found: Dataset) -> float:
    """The error or the RMSE of scikit-learn's network on the pooled rows."""
    is_value = found.config.schema.task is Task.REGRESS
    kind = MLPRegressor if is_value else MLPClassifier
    model = standardised(kind(hidden_layer_sizes=DEFAULT_HIDDEN, random_state=0))
    misses = model.fit(found.train.dense, found.train.y).predict(found.test.dense) - found.test.y
    return np.sqrt(np.mean(misses**2)) if is_value else np.mean(misses != 0)


def losses(found: Dataset, *cycles: int, **design: Any) -> Iterator[float]:
    """The mean loss of four nodes' current models, at each of these cycles."""
    experiment = Experiment(found, **design)
    observed = experiment.observed[:: len(experiment.observed) // 4][:4]
    for cycle in cycles:
        while experiment.network.cycle < cycle:
            experiment.network.run_cycle()
        yield measures.losses(experiment.nodes, observed, found.test)[0]


def tables(data: Path) -> Iterator[Figure]:
    designs = {
        "one row a node": (300, {}),
        "16 sites by Dirichlet(0.5)": (200, SITES),
        "16 sites by label": (200, SITES | {"split": "by-label"}),
    }
    for name in ("pendigits", "ijcnn1", "wine"):
        theirs = central(found := classes(data, name))
        for design, (cycle, options) in designs.items():
            (ours,), case = losses(found, cycle, **options), f"{name}, {design}, cycle {cycle}"
            yield Figure(case, "error", ours, "scikit-learn", theirs, False)
    for name in ("wine", "Friedman"):
        (ours,) = losses(found := values(data, name), 200, nodes=16)
        case = f"{name}, 16 sites, cycle 200"
        yield Figure(case, "RMSE", ours, "scikit-learn", central(found), False)


def images(data: Path) -> Iterator[Figure]:
    found, cycles = fashion(data / "fashion-mnist"), (50, 100, 300)
    server = FedAvg(found.config.make_learner(), deal(found, **SITES), np.random.default_rng(0))
    theirs = server.loss_after(100, found.test)
    for cycle, ours in zip(cycles, losses(found, *cycles, **SITES), strict=True):
        rival = ("FedAvg, round 100", theirs, False) if cycle == 100 else ()
        yield Figure(f"Fashion-MNIST, 16 sites, cycle {cycle}", "error", ours, *rival)


def run(data: Path) -> list[Figure]:
    has_images = (data / "fashion-mnist").exists()
    return [*tables(data), *(images(data) if has_images else ())]


if __name__ == "__main__":
    main(run)
