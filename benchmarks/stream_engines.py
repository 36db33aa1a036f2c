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

from benchmarks.figures import Figure, main
from benchmarks.stream_files import csv_of, launcher, repeat

FLINK = Path(__file__).parents[1] / ".venv-flink/bin/python"
SHUT_IN = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
PR_SET_CHILD_SUBREAPER = 36

LARGE_ROWS, PAPER_ROWS, ROW_BY_ROW_ROWS, FEW_ROWS = 20_000_000, 5_000_000, 100_000, 2000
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
            *by_window(shuffled),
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
            yield Figure(case, "% right", flink, "MPI", mpi)


def kmeans(train: Path, test: Path, label: int) -> Figure:
    words = train, "--test", test, "--learner", "kmeans", "--k", 1000, "--ignore", label
    flink, local = (stream(engine, 4, *words)[0]["inertia"] for engine in ("flink", "local"))
    case = f"k-means on Flink, 1,000 centroids, {train.name}, 4 subtasks"
    return Figure(case, "test inertia", flink, "local", local, more_is_better=False)


def cost(train: Path) -> Iterator[Figure]:
    """Start-up is what the same command takes for a few rows."""
    few, many = train.with_name("few"), train.with_name("many")
    repeat(train.read_bytes(), FEW_ROWS, few)

    def speed(rows: int, seconds_for) -> float:
        repeat(train.read_bytes(), rows, many)
        return (rows - FEW_ROWS) / (seconds_for(many) - seconds_for(few))

    flink, local = (
        speed(LARGE_ROWS, lambda path, engine=engine: stream(engine, 2, path, "--window", 10)[1])
        for engine in ("flink", "local")
    )
    rival = [*SHUT_IN, FLINK, Path(__file__).with_name("stream_row_by_row.py")]
    row_by_row = speed(ROW_BY_ROW_ROWS, lambda path: measure([*rival, path])[1])
    case = f"SVM on Flink, a CSV of {LARGE_ROWS:,} rows, 2 subtasks, less start-up"
    yield Figure(case, SPEED, flink, "local", local)
    yield Figure(case, SPEED, flink, "PyFlink row by row", row_by_row)


def by_window(train: Path) -> Iterator[Figure]:
    """The speed that the command reports: reading and learning, but not start-up."""
    repeat(train.read_bytes(), PAPER_ROWS, many := train.with_name("many"))
    for window, slide in WINDOWS:
        local, mpi, flink = (
            stream(engine, 2, many, "--window", window, "--slide", slide)[0]["rows_per_second"]
            for engine in ("local", "mpi", "flink")
        )
        case = f"{PAPER_ROWS:,} rows, windows of {window:,} by {slide:,}"
        yield Figure(f"SVM on 2 MPI ranks, {case}", "rows per second", mpi, "local", local)
        yield Figure(f"SVM on 2 subtasks, {case}", "rows per second", flink, "local", local)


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
