"""ONNX Runtime, in an environment without gossiplearn, answers as the model does."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse

from peer import InputError, export_onnx, simulate
from peer.cli import gossiplearn
from peer.data import encode_any
from tests.frames import customers

BARE = Path(sys.prefix, "onnxruntime-alone", "bin", "python")
PROGRAM = """
import importlib.util, json, sys, numpy, onnxruntime
assert not importlib.util.find_spec("peer")
session, columns = onnxruntime.InferenceSession(sys.argv[1]), json.load(sys.stdin)
types = {"tensor(string)": object, "tensor(double)": float}
found = session.run(None, {i.name: numpy.array(columns[i.name], types[i.type])
                           for i in session.get_inputs()})
json.dump({o.name: a.tolist() for o, a in zip(session.get_outputs(), found)}, sys.stdout)
"""
QUICK = {"nodes": 3, "cycles": 25, "eval_every": 25}


def run(path, columns):
    call = [BARE, "-I", "-c", PROGRAM, path]
    return json.loads(subprocess.check_output(call, input=json.dumps(columns).encode()))


def table(seed):
    frame = customers(500, seed).drop(columns="note")
    return frame.assign(area=np.random.default_rng(seed).choice(["N", "n", "East", "?"], 500))


@pytest.mark.parametrize(
    "options",
    [
        {"learner": "svm", "label": "left"},
        {"learner": "logistic", "label": "plan"},
        {"learner": "pegasos", "label": "plan"},
        {"learner": "mlp", "label": "left", "hidden": (8, 4)},
        {"learner": "regression", "label": "target"},
        {"learner": "mlp-regression", "label": "target"},
        {"learner": "kmeans", "k": 3},
        {"learner": "kmeans", "k": 3, "standardise": True},
    ],
    ids=str,
)
def test_every_learner(options, tmp_path):
    train, test = (table(seed).eval("target = bill.fillna(0) / 100") for seed in (0, 1))
    test.loc[0, "bill"] = 1e9
    model = simulate(train, **options, **QUICK).model
    model.save(saved := tmp_path / "model.json")
    train.to_csv(values := tmp_path / "rows.csv", index=False)
    call = ["export", saved, "-o", path := tmp_path / "model.onnx", "--values", values]
    assert CliRunner().invoke(gossiplearn, list(map(str, call))).stderr == f"Wrote {path}.\n"

    days = (test["since"] - pd.Timestamp(0)).dt.days
    found = run(path, test.assign(since=days, left=test["left"] == "yes").to_dict("list"))
    answer = model.answer(encode_any(test, model.config.schema))
    if "value" not in answer:
        assert found["label"] == model.predict(test).tolist()
    if "label" in answer:
        scores = model.decision_function(test)
        np.testing.assert_allclose(
            found["score"], scores, atol=1e-4 * np.median(abs(scores)), rtol=1e-4
        )
    for name in {"value", "distance"} & answer.keys():
        np.testing.assert_allclose(found[name], answer[name], rtol=1e-5, atol=1e-4)


def test_a_sparse_column_and_a_column_named_as_the_output(tmp_path):
    x = sparse.random_array((200, 30), density=0.2, rng=0).tocsr()
    model = simulate(x, x @ np.linspace(-1, 1, 30) > 0, **QUICK).model
    export_onnx(model, path := tmp_path / "model.onnx")
    assert run(path, {"features": x.toarray().tolist()})["label"] == model.predict(x).tolist()

    frame = pd.DataFrame({"value": np.random.default_rng(0).normal(size=99)})
    model = simulate(frame, 2 * frame["value"], learner="regression", **QUICK).model
    export_onnx(model, path)
    found = run(path, frame.to_dict("list"))["predicted_value"]
    np.testing.assert_allclose(found, model.predict(frame), atol=1e-4)


def test_categories_need_names(tmp_path):
    model = simulate(table(0), label="left", **QUICK).model
    with pytest.raises(InputError, match="'plan', 'area' only as hashes"):
        export_onnx(model, tmp_path / "model.onnx")
