"""`mlp` beside scikit-learn's network of the same size, and beside FedAvg on Fashion-MNIST.

python -m benchmarks.neural DATA {sites,rows,values} [SET ...]
python -m benchmarks.neural FOLDER_OF_FASHION_MNIST {fashion,fedavg}
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

from benchmarks.datasets import dataset, standardised
from benchmarks.fashion import fashion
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


def rival(name: str, found: Dataset) -> None:
    is_value = found.config.schema.task is Task.REGRESS
    kind = MLPRegressor if is_value else MLPClassifier
    model = standardised(kind(hidden_layer_sizes=DEFAULT_HIDDEN, random_state=0))
    said = model.fit(found.train.dense, found.train.y).predict(found.test.dense)
    loss = (
        np.sqrt(np.mean((said - found.test.y) ** 2)) if is_value else np.mean(said != found.test.y)
    )
    print(f"{name}, {kind.__name__}: {loss:.4f}", flush=True)


def ours(name: str, found: Dataset, cycles: tuple[int, ...], **design: Any) -> None:
    """The mean loss of four nodes' current models."""
    experiment = Experiment(found, **design)
    observed = experiment.observed[:: len(experiment.observed) // 4][:4]
    for cycle in cycles:
        while experiment.network.cycle < cycle:
            experiment.network.run_cycle()
        loss = measures.losses(experiment.nodes, observed, found.test)[0]
        print(f"{name}, {design or 'one row a node'}, cycle {cycle}: {loss:.4f}", flush=True)


def main(data: Path, case: str, names: list[str]) -> None:
    if case == "fashion":
        ours(case, fashion(data), (25, 50, 100, 300), **SITES)
    elif case == "fedavg":
        found = fashion(data)
        server = FedAvg(found.config.make_learner(), deal(found, **SITES), np.random.default_rng(0))
        print(f"FedAvg, round 100: {server.loss_after(100, found.test):.4f}")
    elif case == "values":
        for name in names or ["wine", "Friedman"]:
            rival(name, found := values(data, name))
            ours(name, found, (100, 200), nodes=16)
    else:
        for name in names or ["pendigits", "ijcnn1", "wine"]:
            rival(name, found := classes(data, name))
            if case == "rows":
                ours(name, found, (50, 100, 150, 200, 300))
            else:
                for split in ("dirichlet:0.5", "by-label"):
                    ours(name, found, (50, 200), nodes=16, split=split)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
