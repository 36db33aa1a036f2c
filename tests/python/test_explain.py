import json

import numpy as np
import pytest
from click.testing import CliRunner

from peer import InputError, explain, export_onnx, simulate, weights
from peer.cli import gossiplearn


def total(why):
    return why["base"] + sum(reason["effect"] for reason in why["reasons"]) + why["rest"]


@pytest.mark.parametrize("learner", ["svm", "pegasos", "mlp"])
def test_reasons_add_up_to_the_score(frame, learner):
    options = {"learner": learner, "nodes": 2, "cycles": 15, "eval_every": 15}
    model, rows = simulate(frame, label="plan", ignore="since", **options).model, frame[:5]
    scores = model.decision_function(rows)
    for answer, expected in zip(explain(model, rows, top=2), scores, strict=True):
        output = model.classes_.tolist().index(answer["label"])
        assert total(answer["explanation"]) == pytest.approx(expected[output], rel=1e-3, abs=1e-4)


def test_reasons_name_what_the_caller_wrote(result):
    row = {"bill": 500, "plan": "BASIC", "note": "Please, CANCEL my café"}
    (answer,) = explain(result.model, [row], top=None)
    reasons = {(r["column"], r["value"]): r["effect"] for r in answer["explanation"]["reasons"]}
    assert set(list(reasons)[:2]) == {("plan", "BASIC"), ("note", "CANCEL")}
    assert reasons["since", None] == 0 and ("note", "café") in reasons
    assert total(answer["explanation"]) == pytest.approx(result.model.decision_function([row])[0])


def test_weights_are_in_the_datas_own_units():
    x = np.random.default_rng(0).normal([5, 3000], [0.1, 200], (300, 2))
    y = 7 + x @ [40, -0.02]
    model = simulate(x, y, learner="regression", nodes=2, cycles=60, eval_every=60).model
    found = {line["column"]: line["weight"] for line in weights(model)}
    assert [found["1"], found["2"]] == pytest.approx([40, -0.02], rel=0.05)
    by_hand = found["(intercept)"] + x @ [found["1"], found["2"]]
    np.testing.assert_allclose(by_hand, model.predict(x), rtol=1e-5)


def test_the_command_gives_weights_and_reasons(frame, result, tmp_path):
    frame[:50].to_csv(data := tmp_path / "rows.csv", index=False)
    result.model.save(path := tmp_path / "model.json")

    def run(*more):
        return CliRunner().invoke(gossiplearn, ["explain", str(path), *map(str, more)]).stdout

    lines = json.loads(run("--values", data, "--json"))["weights"]
    assert {"Basic", "Cancel"} <= {line["value"] for line in lines if line["weight"] > 0}
    assert len(json.loads(run(data, "--json"))["predictions"]) == run(data).count("(base)") == 50


def test_text_is_not_exported_and_the_error_says_why(result, tmp_path):
    with pytest.raises(InputError, match=r"text column.* 'note'.*CRC-32"):
        export_onnx(result.model, tmp_path / "model.onnx")
