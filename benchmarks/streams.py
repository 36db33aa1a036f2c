"""`gossiplearn stream` beside River, scikit-learn and Vowpal Wabbit, on ijcnn1.

Calls are timed in CPU seconds on one thread, and whole commands by the clock.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from river import linear_model, optim
from sklearn.cluster import MiniBatchKMeans
from sklearn.datasets import load_svmlight_files
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import pairwise_distances_argmin_min
from threadpoolctl import threadpool_limits

from benchmarks.figures import Contrast, Figure, main
from benchmarks.stream_files import csv_of, launcher, repeat, vw_of
from peer.stream import learn_stream

CSV_ROWS = 5_000_000
RANKS_ROWS = 2_000_000
CENTROIDS = 1000
SPEED = "rows per CPU second"


def run(data: Path) -> list[Figure]:
    """Every figure for streams but that of live nodes."""
    files = [data / "ijcnn1" / f"ijcnn1.{part}.bz2" for part in ("trn", "tst")]
    x, y, test_x, test_y = load_svmlight_files(files)
    x, test_x = x.toarray(), test_x.toarray()
    order = np.random.default_rng(0).permutation(len(y))
    orders = {"shuffled": (x[order], y[order]), "file order": (x, y)}
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        folder = Path(name)
        return [
            *accuracy(orders, test_x, test_y, folder),
            *svm_speed(*orders["shuffled"]),
            *whole_command(*orders["shuffled"], folder),
            *kmeans(orders, test_x),
            *two_ranks(*orders["shuffled"], folder),
        ]


def accuracy(
    orders: dict, test_x: np.ndarray, test_y: np.ndarray, folder: Path
) -> Iterator[Figure]:
    """The SVM on 1, 2 and 4 ranks, against scikit-learn's one pass in the same order."""
    train, test = folder / "train.csv", folder / "test.csv"
    test.write_bytes(csv_of(test_x, test_y))
    for name, (x, y) in orders.items():
        train.write_bytes(csv_of(x, y))
        rival = SGDClassifier(shuffle=False).partial_fit(x, y, classes=[-1, 1])
        for slide in (10, 5):
            for ranks in (1, 2, 4):
                report = stream(
                    train, "--test", test, "--window", 10, "--slide", slide, ranks=ranks
                )
                case = f"SVM, {name}, windows of 10 by {slide}, {ranks} rank(s)"
                theirs = rival.score(test_x, test_y)
                yield Figure(
                    case, "% right", 100 - 100 * report["error"], "scikit-learn", 100 * theirs
                )


def svm_speed(x: np.ndarray, y: np.ndarray) -> Iterator[Figure]:
    """One pass over arrays, against the faster rival at each window."""
    records = [dict(enumerate(row)) for row in x.tolist()]

    def river() -> None:
        model = linear_model.LogisticRegression(optim.SGD(0.01), loss=optim.losses.Hinge())
        for record, label in zip(records, (y > 0).tolist(), strict=True):
            model.learn_one(record, label)

    def scikit_learn(window: int) -> None:
        model, classes = SGDClassifier(shuffle=False), np.unique(y)
        for at in range(0, len(y), window):
            model.partial_fit(x[at : at + window], y[at : at + window], classes=classes)

    river_seconds = cpu_seconds(river)
    for window in (10, 1000):
        ours = cpu_seconds(partial(learn_stream, x, y, window=window))
        theirs, rival = min(
            (river_seconds, "River"), (cpu_seconds(partial(scikit_learn, window)), "scikit-learn")
        )
        case = f"SVM from arrays, windows of {window:,}"
        yield Figure(case, SPEED, len(y) / ours, rival, len(y) / theirs)


def whole_command(x: np.ndarray, y: np.ndarray, folder: Path) -> Iterator[Figure]:
    """From a large file to a saved model, start-up included. Vowpal Wabbit's file has no zeros."""
    csv, own = folder / "large.csv", folder / "large.vw"
    repeat(csv_of(x, y), CSV_ROWS, csv)
    repeat(vw_of(x, y), CSV_ROWS, own)
    vw = [sys.executable, "-m", "vowpalwabbit", "--quiet", "--loss_function", "hinge"]
    vw += ["-d", own, "-f", folder / "model.vw"]
    ours = clock_seconds(partial(stream, csv, "--save", folder / "model.json"))
    theirs = clock_seconds(partial(subprocess.run, vw, check=True))
    case = f"SVM from a CSV of {CSV_ROWS:,} rows, whole command"
    yield Figure(case, "rows per second", CSV_ROWS / ours, "Vowpal Wabbit", CSV_ROWS / theirs)


def kmeans(orders: dict, test_x: np.ndarray) -> Iterator[Figure]:
    """Speed and test inertia. MiniBatchKMeans needs as many rows as centroids to start."""
    found = {}

    def ours(x: np.ndarray, window: int) -> None:
        model = learn_stream(x, learner="kmeans", k=CENTROIDS, window=window)
        found[ours] = model.published["centroids"][0]

    def theirs(x: np.ndarray, window: int) -> None:
        model = MiniBatchKMeans(CENTROIDS, batch_size=window, compute_labels=False, random_state=0)
        model.partial_fit(x[:CENTROIDS])
        for at in range(CENTROIDS, len(x), window):
            model.partial_fit(x[at : at + window])
        found[theirs] = model.cluster_centers_

    for name, (x, _) in orders.items():
        for window in (10, 1000):
            case = f"k-means, {CENTROIDS:,} centroids, {name}, windows of {window:,}"
            a, b = (len(x) / cpu_seconds(partial(fit, x, window)) for fit in (ours, theirs))
            yield Figure(case, SPEED, a, "MiniBatchKMeans", b)
            a, b = (inertia(test_x, found[fit]) for fit in (ours, theirs))
            yield Figure(case, "test inertia", a, "MiniBatchKMeans", b, more_is_better=False)


def two_ranks(x: np.ndarray, y: np.ndarray, folder: Path) -> Iterator[Figure]:
    """The speed that the command reports: reading and learning, but not start-up.

    A rank keeps to one core. Without mpiexec, the command parses on the other cores too.
    """
    csv = folder / "large.csv"
    repeat(csv_of(x, y), RANKS_ROWS, csv)
    options = "--learner", "kmeans", "--k", CENTROIDS, "--window", 1000, "--ignore", x.shape[1] + 1
    two, one, alone = (
        max(stream(csv, *options, ranks=ranks)["rows_per_second"] for _ in range(2))
        for ranks in (2, 1, None)
    )
    case = f"k-means from a CSV of {RANKS_ROWS:,} rows, windows of 1,000, 2 ranks"
    yield Contrast(case, "rows per second", two, "1 rank", one)
    yield Contrast(case, "rows per second", two, "no mpiexec", alone)


def stream(*arguments: object, ranks: int | None = None) -> dict:
    """Run the command, under mpiexec if given ranks, and return its JSON."""
    words = [*launcher(ranks), "-m", "peer", "stream", *arguments, "--json"]
    return json.loads(subprocess.run(list(map(str, words)), check=True, capture_output=True).stdout)


def inertia(x: np.ndarray, centroids: np.ndarray) -> float:
    return float((pairwise_distances_argmin_min(x, centroids)[1] ** 2).sum())


def _best(clock: Callable[[], float], budget: float, job: Callable[[], object]) -> float:
    """The best of two to ten runs, as the budget's seconds allow. The first may have to compile."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 10 and sum(times) < budget):
        began = clock()
        job()
        times.append(clock() - began)
    return min(times)


cpu_seconds = partial(_best, time.process_time, 1.0)
clock_seconds = partial(_best, time.perf_counter, 8.0)

if __name__ == "__main__":
    main(run)
