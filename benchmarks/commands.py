"""Each command on generated data, at a usual size and at ten times that in one respect.

The commands that start nodes are timed as whole processes. The others are called in this one, as
their imports would hide how the work grows.
"""

import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from click.testing import CliRunner

from benchmarks.figures import Figure, main, tenfold
from benchmarks.live import wait_until
from benchmarks.processes import COMMAND, Fleet, cpu_seconds
from peer.cli import gossiplearn
from peer.data import load
from peer.estimators import GossipClassifier, GossipKMeans
from peer.stream import learn_stream


@dataclass(frozen=True)
class Size:
    rows: int
    columns: int = 57
    classes: int = 3
    nodes: int = 18
    cycles: int = 20
    processes: int = 2


def generate(path: Path, size: Size) -> Path:
    """A CSV of numbers that scatter around a centre for each class."""
    rng = np.random.default_rng(0)
    y = rng.permutation(size.rows) % size.classes
    x = rng.normal(size=(size.classes, size.columns))[y]
    x += rng.normal(size=x.shape)
    pl.DataFrame(x, orient="row").with_columns(y=y).write_csv(path, float_precision=3)
    return path


def call(*arguments: object) -> float:
    """The CPU seconds of a command in this process."""
    began = time.process_time()
    result = CliRunner().invoke(gossiplearn, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return time.process_time() - began


def init(data: Path, size: Size) -> float:
    return call("init", data, "-o", data.with_name("cluster"), f"--nodes={size.nodes}")


def check(data: Path, size: Size) -> float:
    init(data, size)
    return call("check", data, "--config", data.with_name("cluster") / "cluster.toml")


def with_model(*words: str, learner: str = "svm") -> "Command":
    """A command on a saved model. Among the words, {data} stands for the file."""

    def command(data: Path, size: Size) -> float:
        few = generate(data.with_name("few.csv"), replace(size, rows=500))
        call("stream", few, "--learner", learner, "--save", model := data.with_name("model.json"))
        return call(words[0], model, *(word.format(data=data) for word in words[1:]))

    return command


def on_frame(function: Callable[[pl.DataFrame, pl.Series], object]) -> "Command":
    """A Python call on the file as a data frame."""

    def command(data: Path, size: Size) -> float:
        frame, began = pl.read_csv(data), time.process_time()
        function(frame.drop("y"), frame["y"])
        return time.process_time() - began

    return command


predict = with_model("predict", "{data}")
weights = with_model("explain", "--values", "{data}")
reasons = with_model("explain", "{data}")
mlp_reasons = with_model("explain", "{data}", learner="mlp")
export = with_model("export", "--values", "{data}", "-o", "{data}.onnx")
classifier = on_frame(GossipClassifier(cycles=20, class_weight="balanced").fit)
kmeans = on_frame(GossipKMeans(3, cycles=20, standardise=True).fit)
weighted_stream = on_frame(partial(learn_stream, class_weight="balanced"))


def simulate(data: Path, size: Size) -> float:
    return call("simulate", data, f"--nodes={size.nodes}", f"--cycles={size.cycles}")


def stream(data: Path, size: Size) -> float:
    return call("stream", data)


def study(data: Path, size: Size) -> float:
    test = generate(data.with_name("test.csv"), replace(size, rows=200))
    return call("study", "--set", "a", data, test, "-o", data.parent, f"--cycles={size.cycles}")


def cluster(data: Path, size: Size) -> float:
    """All its processes, through one cycle."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    options = [f"--nodes={size.nodes}", f"--processes={size.processes}", "--api=127.0.0.1:0"]
    before = used()
    command = [*COMMAND, "cluster", data, "--cycles=1", *options]
    subprocess.run(command, check=True, capture_output=True)
    return used() - before


def node(data: Path, size: Size) -> float:
    """Until it serves, with a state folder."""
    with Fleet(data.parent, load(data), 1, nodes=size.nodes, period=60) as fleet:
        started = fleet.add(state=data.with_name("state"))
        wait_until(started.is_serving)
        return cpu_seconds(started.process.pid)


Command = Callable[[Path, Size], float]

CASES: list[tuple[str, Command, Size, str]] = [
    ("init", init, Size(10_000), "rows columns classes nodes"),
    ("predict", predict, Size(20_000), "rows columns classes"),
    ("simulate", simulate, Size(5_000, nodes=400), "rows columns classes nodes cycles"),
    ("stream", stream, Size(20_000), "rows columns classes"),
    ("check", check, Size(10_000), "rows columns classes"),
    ("explain, weights", weights, Size(2_000), "rows columns classes"),
    ("explain, reasons", reasons, Size(2_000), "rows columns classes"),
    ("explain, mlp", mlp_reasons, Size(20, columns=30), "rows columns classes"),
    ("export", export, Size(2_000), "rows columns classes"),
    ("GossipClassifier", classifier, Size(5_000), "rows columns classes"),
    ("GossipKMeans", kmeans, Size(5_000), "rows columns"),
    ("learn_stream, a frame, class weights", weighted_stream, Size(20_000), "rows columns classes"),
    ("study", study, Size(200, classes=2, cycles=50), "rows columns cycles"),
    ("cluster's start", cluster, Size(10_000, nodes=400), "rows columns classes nodes processes"),
    ("node's start", node, Size(10_000, nodes=400), "rows columns classes nodes"),
]


def seconds(command: Command, size: Size) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return command(generate(Path(folder, "data.csv"), size), size)


def run(data: Path) -> list[Figure]:
    figures = []
    for name, command, size, respects in CASES:
        usual = min(seconds(command, size) for _ in range(2))  # The first imports and compiles.
        for respect in respects.split():
            count = getattr(size, respect)
            large = seconds(command, replace(size, **{respect: 10 * count}))
            figures.append(tenfold(f"{name}, {count:,} {respect}", large, usual))
    return figures


if __name__ == "__main__":
    main(run)
