"""The streaming paper's comparison on ijcnn1: one process, MPI and Flink.

Flink comes from the environment that checks/flink/setup.sh makes, and runs in a network namespace
that has loopback alone. CPU seconds are those of the whole tree of processes, the JVM included.
"""

import ctypes
import json
import os
import resource
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from sklearn.datasets import load_svmlight_files

from benchmarks.figures import Contrast, Figure, main
from benchmarks.stream_files import csv_of, launcher, repeat

FLINK = Path(__file__).parents[1] / ".venv-flink/bin/python"
SHUT_IN = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
PR_SET_CHILD_SUBREAPER = 36

LARGE_ROWS, PAPER_ROWS, ROW_BY_ROW_ROWS, FEW_ROWS = 20_000_000, 5_000_000, 22_000, 2000
WINDOWS = [(10, 10), (10, 5), (1000, 1000), (1000, 500)]
SPEED = "rows per CPU second"


def run(data: Path) -> list[Figure]:
    """Every figure with Flink in it."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)  # PyFlink never waits for its JVM.
    files = [data / "ijcnn1" / f"ijcnn1.{part}.bz2" for part in ("trn", "tst")]
    x, y, test_x, test_y = load_svmlight_files(files)
    order = np.random.default_rng(0).permutation(len(y))
    with tempfile.TemporaryDirectory() as name:
        shuffled, ordered, test = (Path(name, part) for part in ("shuffled", "file order", "test"))
        shuffled.write_bytes(csv_of(x[order].toarray(), y[order]))
        ordered.write_bytes(csv_of(x.toarray(), y))
        test.write_bytes(csv_of(test_x.toarray(), test_y))
        return [
            *(figure for train in (shuffled, ordered) for figure in accuracy(train, test)),
            *(kmeans(train, test, x.shape[1] + 1) for train in (shuffled, ordered)),
            *cost(shuffled),
        ]


def accuracy(train: Path, test: Path) -> Iterator[Figure]:
    """No feedback, against an all-reduce after every window."""
    for slide in (10, 5):
        for workers in (1, 2, 4):
            words = train, "--test", test, "--window", 10, "--slide", slide
            flink, mpi = (
                100 - 100 * stream(engine, workers, *words)[0]["error"]
                for engine in ("flink", "mpi")
            )
            case = f"SVM on Flink, {train.name}, windows of 10 by {slide}, {workers} subtask(s)"
            yield Contrast(case, "% right", flink, "MPI", mpi)


def kmeans(train: Path, test: Path, label: int) -> Figure:
    words = train, "--test", test, "--learner", "kmeans", "--k", 1000, "--ignore", label
    flink, local = (stream(engine, 4, *words)[0]["inertia"] for engine in ("flink", "local"))
    case = f"k-means on Flink, 1,000 centroids, {train.name}, 4 subtasks"
    return Contrast(case, "test inertia", flink, "local", local)


def cost(train: Path) -> Iterator[Figure]:
    """Start-up is what the same command takes for a few rows."""
    few, many = train.with_name("few"), train.with_name("many")
    repeat(train.read_bytes(), FEW_ROWS, few)
    start_up = {engine: stream(engine, 2, few)[1] for engine in ("local", "mpi", "flink")}

    def speed(engine: str, window: int, slide: int) -> float:
        report, seconds = stream(engine, 2, many, "--window", window, "--slide", slide)
        return (report["rows"] - FEW_ROWS) / (seconds - start_up[engine])

    repeat(train.read_bytes(), ROW_BY_ROW_ROWS, many)
    rival = [*SHUT_IN, FLINK, Path(__file__).with_name("stream_row_by_row.py")]
    seconds = measure([*rival, many])[1] - measure([*rival, few])[1]
    repeat(train.read_bytes(), LARGE_ROWS, many)
    flink, case = speed("flink", 10, 10), f"SVM on 2 subtasks, {LARGE_ROWS:,} rows, windows of 10"
    yield Contrast(case, SPEED, flink, "local", speed("local", 10, 10))
    yield Figure(case, SPEED, flink, "PyFlink row by row", (ROW_BY_ROW_ROWS - FEW_ROWS) / seconds)

    repeat(train.read_bytes(), PAPER_ROWS, many)
    for window in WINDOWS:
        local, case = (
            speed("local", *window),
            "{:,} rows, windows of {:,} by {:,}".format(PAPER_ROWS, *window),
        )
        yield Contrast(f"SVM on 2 MPI ranks, {case}", SPEED, speed("mpi", *window), "local", local)
        yield Contrast(f"SVM on 2 subtasks, {case}", SPEED, speed("flink", *window), "local", local)


def stream(engine: str, workers: int, *arguments: object) -> tuple[dict, float]:
    """The command's JSON and its CPU seconds."""
    words = ["-m", "peer", "stream", *arguments, "--json"]
    if engine == "flink":
        words = [*SHUT_IN, FLINK, *words, "--engine", "flink", "--parallelism", workers]
    else:
        words = [*launcher(workers if engine == "mpi" else None), *words]
    output, seconds = measure(words)
    return json.loads(output), seconds


def measure(words: list) -> tuple[bytes, float]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.run(list(map(str, words)), check=True, capture_output=True).stdout
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return output, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


if __name__ == "__main__":
    main(run)
