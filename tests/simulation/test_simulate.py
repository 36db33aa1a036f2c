"""The commands and the Python function."""

import csv
import json
import re

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import sparse

from peer import InputError, Scenario, simulate
from peer.cli import gossiplearn
from tests.networks import blobs

TRAIN, TEST = blobs(200), blobs(200, seed=1)
ARRAYS = TRAIN.dense, np.where(TRAIN.y, "yes", "no"), TEST.dense, np.where(TEST.y, "yes", "no")


@pytest.fixture
def data(tmp_path):
    np.savetxt(tmp_path / "rows.csv", np.column_stack([TRAIN.dense, TRAIN.y]), "%.8g", ",")
    return tmp_path / "rows.csv"


def call(*arguments):
    return CliRunner().invoke(gossiplearn, list(map(str, arguments)))


def test_json_csv_and_plot_tell_of_one_run(data, tmp_path):
    files = ["--csv", tmp_path / "curve.csv", "--plot", tmp_path / "curve.png"]
    result = json.loads(
        call("simulate", data, "--cycles=45", "--eval-every=20", "--json", *files).stdout
    )
    assert (result["nodes"], result["train_rows"], result["test_rows"]) == (160, 160, 40)
    assert [point["cycle"] for point in result["curve"]] == [20, 40, 45]
    last = result["curve"][-1]
    assert last["error"] < 0.2 < last["similarity"]
    assert last["bytes"] > last["messages"] > 160 * 35
    *_, line = csv.DictReader((tmp_path / "curve.csv").read_text().splitlines())
    assert {name: float(value) for name, value in line.items()} == last
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_the_table_has_a_line_for_each_point_and_the_spread_of_several_seeds(data):
    result = call("simulate", data, "--cycles=6", "--eval-every=3", "--seeds=2")
    heading, *lines = result.stdout.splitlines()[:3]
    assert re.split(r"\s\s+", heading)[:3] == ["cycle", "error", "voted error"]
    assert [line.split()[0] for line in lines] == ["3", "6"]
    assert all(len(line) == len(heading) and line.count("±") == 2 for line in lines)


def test_a_seed_gives_one_curve_however_often_it_is_measured():
    def last(**options):
        return simulate(*ARRAYS, scenario="all", learner="pegasos", cycles=20, **options).curve[-1]

    assert last(seed=1) == last(seed=1, eval_every=20) != last(seed=2)
    assert simulate(*ARRAYS, cycles=10).curve == simulate(*ARRAYS, cycles=10).curve


def test_python_takes_sparse_matrices_scenarios_and_other_tasks():
    x, y, x_test, y_test = ARRAYS
    cut = simulate(
        sparse.csr_array(x),
        y,
        sparse.csr_array(x_test),
        y_test,
        cycles=60,
        nodes=50,
        scenario=Scenario(partition=(5, 60)),
    )
    assert cut.curve[-1]["connectivity"] == 0.5
    fitted = simulate(x, 3 * x[:, 0], x_test, 3 * x_test[:, 0], learner="regression", nodes=5)
    assert fitted.curve[-1]["rmse"] < x_test[:, 0].std() / 2
    with pytest.raises(InputError, match="no scenario 'storm'"):
        simulate(*ARRAYS, scenario="storm")


def test_python_refuses_arrays_that_would_give_a_meaningless_error():
    x, y, x_test, y_test = ARRAYS
    with pytest.raises(InputError, match="X_test must have X's columns"):
        simulate(sparse.csr_array(x), y, sparse.csr_array(x_test[:, 1:]), y_test)
    with pytest.raises(InputError, match='learner="regression"'):
        simulate(x, x[:, 0], x, x[:, 0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--nodes", 10**11], r"needs about [\d,.]+ GB"),
        (["--drop", 2], "drop is a chance"),
        (["--delay", 5, 1], "the lower first"),
        (["--plot", "curve.doc"], r"end the name in \.png"),
        (["--csv", "no/such/folder.csv"], "folder is missing"),
    ],
)
def test_a_wrong_call_is_refused_before_the_run(data, arguments, message):
    result = call("simulate", data, *arguments)
    assert result.exit_code == 2
    assert re.search(message, result.stderr)


def test_it_says_when_the_error_is_that_of_nodes_without_a_model(data):
    assert "80 of the 80 measured nodes had no model" in call("simulate", data, "--drop=1").stderr
    assert "no model" not in call("simulate", data, "--cycles=20").stderr


def test_the_input_is_never_overwritten(data):
    before = data.read_text()
    assert call("simulate", data, "--csv", data).exit_code == 2
    assert data.read_text() == before


def test_the_study_gives_tables_curves_and_a_plot(data, tmp_path):
    result = call(
        "study", "--set", "toy", data, data, "-o", tmp_path, "--cycles=12", "--failure-cycles=7"
    )
    assert re.search(r"\| gossip, voted, cycle 12 \| 0\.\d{3} \|", result.stdout)
    assert re.search(r"\| Cycle 7 \| toy \|.*\| similarity, all \| -?\d", result.stdout, re.DOTALL)
    assert len(list(tmp_path.glob("toy*"))) == 6
