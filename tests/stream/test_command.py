"""`gossiplearn stream` as one worker."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from peer.cli import gossiplearn
from peer.model import load_model
from tests.stream import plain


def run(*words, stdin=None):
    return CliRunner().invoke(gossiplearn, list(map(str, words)), stdin, catch_exceptions=False)


def report(*words, stdin=None):
    result = run("stream", *words, "--json", stdin=stdin)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture
def train(tmp_path):
    return Path(plain.write_csv(tmp_path / "train.csv", *plain.halves(3005)))


def test_predict_gives_the_saved_models_test_error(train, tmp_path):
    x, y = plain.halves(20_000, seed=1)
    test, saved = plain.write_csv(tmp_path / "test.csv", x, y), tmp_path / "model.json"
    found = report(train, "--window", 10, "--slide", 5, "--test", test, "--save", saved)
    assert found.keys() >= {"rows", "windows", "ranks", "rows_per_second", "error"}
    assert (found["rows"], found["windows"], found["ranks"]) == (3005, 600, 1)
    labels = [line.split(",")[0] for line in run("predict", saved, test).stdout.splitlines()[1:]]
    assert found["error"] == pytest.approx(np.mean(np.array(labels, int) != y))
    assert found["error"] < 0.05


def test_a_pipe_gives_the_files_result(train):
    piped = report("-", stdin=train.read_bytes().rstrip())
    assert piped["measured"] == "test-then-train"
    assert piped["error"] == report(train)["error"] < 0.06
    assert "Test-then-train error: 0.0" in run("stream", train).stdout


def test_a_sorted_pipe_shows_its_second_class_late(train):
    lines = sorted(train.read_text().splitlines(True) * 15, key=lambda line: line[-3:])
    assert report("-", "--test", train, stdin="".join(lines))["error"] < 0.05


def test_inertia_and_rmse_add_up_over_a_long_test_file(tmp_path):
    x, _ = plain.blobs(1000)
    data, saved = plain.write_csv(tmp_path / "blobs.csv", *x.T), tmp_path / "model.json"
    found = report(data, "--learner", "kmeans", "--k", 9, "--test", data, "--save", saved)
    centroids = load_model(saved).published["centroids"][0]
    assert found["inertia"] == pytest.approx(plain.inertia(x, centroids), rel=1e-4)
    found = report(data, "--learner", "regression", "--test", data, "--save", saved)
    misses = load_model(saved).predict(x[:, :1]) - x[:, 1]
    assert found["rmse"] == pytest.approx(np.sqrt(np.mean(misses**2)), rel=1e-4)


def test_text_categories_and_gaps(tmp_path):
    words = {"spam": "claim your free prize now", "ham": "see you at lunch today"}
    lines = ["size,colour,note,kind"] + [
        f"{i if i % 5 else ''},{['red', 'blue', 'green'][i % 3]},{words[kind]} {i},{kind}"
        for kind in words
        for i in range(200)
    ]
    (data := tmp_path / "mail.csv").write_text("\n".join(lines))
    assert report(data, "--text", "note", "--test", data)["error"] == 0


def test_a_config_names_classes_that_come_late(train, tmp_path):
    run("init", train, "-o", tmp_path / "cluster")
    ones = [line for line in train.read_text().splitlines(True) if line.endswith(",1\n")]
    found = report("-", "--config", tmp_path / "cluster/cluster.toml", stdin="".join(ones))
    assert found["rows"] == len(ones)


@pytest.mark.parametrize("cell", [b"oops", b"caf\xe9"])  # Found in parsing, and in reading ahead.
def test_a_bad_row_is_named_and_the_model_so_far_is_kept(train, tmp_path, cell):
    train.write_bytes(train.read_bytes() * 8 + b"1,2,%s,4,5,1\n" % cell)
    (saved := tmp_path / "model.json").write_text("yesterday's")
    result = run("stream", train, "--save", saved)
    assert result.exit_code == 2
    assert "line 24041" in result.stderr and "model.json.partial" in result.stderr
    assert saved.read_text() == "yesterday's"
    x, y = plain.halves(1000, seed=1)
    assert np.mean(load_model(f"{saved}.partial").predict(x) != y) < 0.06


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--window", 5, "--slide", 6], "would skip rows"),
        (["--save", "train.csv"], "would overwrite the data"),
        (["--save", "nowhere/model.json"], "a folder that exists"),
        (["--test", "missing.csv"], "cannot read missing.csv"),
        (["--config", "cluster.toml", "--label", "1"], "--config sets the columns"),
    ],
)
def test_wrong_calls(train, monkeypatch, options, message):
    monkeypatch.chdir(train.parent)
    result = run("stream", train, *options)
    assert result.exit_code == 2 and message in result.stderr


def test_a_file_for_each_rank_needs_ranks(train):
    result = run("stream", train.with_name("part-{rank}.csv"))
    assert result.exit_code == 2 and "start it with mpiexec" in result.stderr


def test_a_signal_ends_an_endless_pipe_and_loses_no_row(train, tmp_path):
    script = "import sys; sys.modules['mpi4py'] = None; from peer.cli import main; main()"
    words = [sys.executable, "-c", script, "stream", "-", "--json", "--save", tmp_path / "m.json"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(train.read_bytes() * 10 + b"0.1,0.2,half a li")
        process.stdin.flush()
        process.send_signal(signal.SIGTERM)
        process.wait(timeout=120)
        output = process.stdout.read()
    assert json.loads(output)["rows"] == 30_050
    assert load_model(tmp_path / "m.json").classes_.tolist() == [-1, 1]


def test_numba_is_needed_only_to_learn(train):
    script = "import sys; sys.modules['numba'] = None; from peer.cli import main; main()"
    result = subprocess.run([sys.executable, "-c", script, "stream", train], capture_output=True)
    assert result.returncode == 1
    assert b"pip install 'gossiplearn[stream]'" in result.stderr
    assert b"Traceback" not in result.stderr
