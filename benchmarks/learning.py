"""How quickly and how well the default learners learn, with one row a node."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.datasets import central_error, dataset, standardised
from benchmarks.figures import Figure, main
from peer.data import Dataset
from peer.simulation.experiment import Experiment

SEEDS = range(3)
MOST_NODES = 7500


def mean_curve(found: Dataset, cycles: Sequence[int], **options: Any) -> np.ndarray:
    """The loss of the current model at these cycles, over nodes and seeds."""
    loss = found.config.make_learner().loss_name
    runs = (Experiment(found, seed=seed, **options).run(cycles) for seed in SEEDS)
    return np.mean([[point[loss] for point in run.curve] for run in runs], axis=0)


def first_within(cycles: Sequence[int], curve: np.ndarray, target: float) -> float:
    return next((c for c, loss in zip(cycles, curve, strict=True) if loss <= target), np.inf)


def races(data: Path) -> Iterator[Figure]:
    """Cycles to an error that is given."""
    spam = "SpamBase, authors' split"
    for name, scenario, target, cycles in (
        (spam, "none", 0.074, range(10, 26)),
        (spam, "all", 0.085, range(100, 171, 5)),
        ("Reuters", "none", 0.030, range(20, 101, 10)),
    ):
        curve = mean_curve(dataset(data, name), cycles, scenario=scenario)
        case = f"{name}, scenario {scenario}, to error {target:.3f}"
        yield Figure(case, "cycles", first_within(cycles, curve, target))
        yield Figure(f"the same, cycle {cycles[-1]}", "error", curve[-1])


def classifiers(data: Path) -> Iterator[Figure]:
    """The error at cycle 100, and the cycles to within a point of central learning."""
    for name in ("SpamBase", "banknote", "wine", "pendigits", "ijcnn1", "SMS", "adult"):
        found = dataset(data, name)
        cycles = range(10, 251 if name == "pendigits" else 101, 10)
        count, curves, misses = min(len(found.train), MOST_NODES), [], []
        for seed in SEEDS:
            experiment = Experiment(found, nodes=count, seed=seed)
            curves.append([point["error"] for point in experiment.run(cycles).curve])
            misses.append(_calibration_error(experiment, found))
        curve, central = np.mean(curves, axis=0), central_error(found)
        needed = first_within(cycles, curve, central + 0.01)
        yield Figure(f"{name}, cycle 100", "error", curve[9], "scikit-learn", central, False)
        yield Figure(f"{name}, to within a point of it", "cycles", needed)
        yield Figure(f"{name}, at the end", "calibration error", np.mean(misses))


def _calibration_error(experiment: Experiment, found: Dataset) -> float:
    """Of one node's confidences, in ten bins."""
    said = experiment.nodes.learner.answer(experiment.nodes.queue_of(0), found.test)
    bins = np.minimum(10 * said["confidence"], 9).astype(int)
    surplus = np.bincount(bins, said["confidence"] - (said["label"] == found.test.y))
    return np.abs(surplus).sum() / len(found.test)


def other_learners(data: Path) -> Iterator[Figure]:
    wine = dataset(data, "wine", learner="regression")
    ridge = standardised(Ridge()).fit(wine.train.dense, wine.train.y)
    theirs = root_mean_squared_error(wine.test.y, ridge.predict(wine.test.dense))
    (ours,) = mean_curve(wine, [100])
    yield Figure("wine, regression, cycle 100", "RMSE", ours, "Ridge", theirs, False)

    spam = dataset(data, "SpamBase", learner="logistic")
    central = standardised(LogisticRegression(max_iter=2000)).fit(spam.train.dense, spam.train.y)
    theirs = log_loss(spam.test.y, central.predict_proba(spam.test.dense))
    ours = np.mean([_log_loss(spam, seed) for seed in SEEDS])
    yield Figure("SpamBase, logistic, cycle 100", "log loss", ours, "scikit-learn", theirs, False)

    s1 = dataset(data, "S1", learner="kmeans", k=15)
    theirs = -KMeans(15, n_init=10, random_state=0).fit(s1.train.dense).score(s1.test.dense)
    (ours,) = mean_curve(s1, [100])
    yield Figure("S1, k = 15, cycle 100", "inertia", ours, "KMeans, 10 starts", theirs, False)


def _log_loss(found: Dataset, seed: int) -> float:
    experiment = Experiment(found, seed=seed)
    experiment.run([100])
    nodes = experiment.nodes
    answers = (nodes.learner.answer(nodes.queue_of(n), found.test) for n in experiment.observed)
    return np.mean([log_loss(found.test.y, answer["probabilities"]) for answer in answers])


def run(data: Path) -> list[Figure]:
    return [*races(data), *classifiers(data), *other_learners(data)]


if __name__ == "__main__":
    main(run)
