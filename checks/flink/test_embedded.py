"""The embedded mini-cluster, under the command and under a DataStream of the user's own."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from peer.model import load_model
from tests.manual import ROOT
from tests.stream import plain

X, Y = plain.halves(30_000)
FLINK = "gossiplearn", "stream", "--engine", "flink"


def test_rows_sorted_by_label_and_then_a_bad_one(start):
    order = np.argsort(Y, kind="stable")
    with Path(plain.write_csv("train.csv", X[order], Y[order])).open("a") as file:
        file.write("1,2,oops,4,5,1\n")
    start("gossiplearn", "init", plain.write_csv("head.csv", X[:99], Y[:99]), "-o", "c").wait()
    options = "--config", "c/cluster.toml", "--parallelism", 4, "--save", "model.json"
    process = start(*FLINK, "train.csv", *options)
    _, said = process.communicate(timeout=300)
    assert process.returncode == 2 and "train.csv, line 30001" in said
    assert "Traceback" not in said and not Path("model.json").exists()
    assert np.mean(load_model("model.json.partial").predict(X) != Y) < 0.047


def test_the_manuals_datastream_emits_models_as_it_goes(start):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/streams.md").read_text(), re.DOTALL)
    (example,) = (block for block in blocks if "pyflink" in block)
    start(
        "gossiplearn", "init", plain.write_csv("head.csv", X[:99], Y[:99]), "-o", "cluster"
    ).wait()
    rows = [json.dumps({"x": x, "y": y}) for x, y in zip(X.tolist(), Y.tolist(), strict=True)]
    Path("inbox").mkdir()
    Path("inbox/first.jsonl").write_text("\n".join(rows[:3000]))
    process = start("python", "-u", "-c", example)
    counts = (int(line.split()[0]) for line in process.stdout)
    assert 3000 in counts
    Path("second.jsonl").write_text("\n".join(rows[3000:6000]))
    Path("second.jsonl").rename("inbox/second.jsonl")
    assert 6000 in counts
    assert np.mean(load_model("model.json").predict(X) != Y) < 0.05


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["-"], 2, "read it again after a failure"),
        (["a.csv", "--parallelism", 2, "--learner", "kmeans", "--k", 3, "--exact"], 2, "feeds no"),
        (["a.csv", "--jobmanager", "localhost:1"], 1, "no JobManager answers"),
    ],
)
def test_refusals_give_the_reason(start, words, status, message):
    plain.write_csv("a.csv", X[:99], Y[:99])
    process = start(*FLINK, *words)
    assert message in process.communicate(timeout=120)[1]
    assert process.returncode == status
