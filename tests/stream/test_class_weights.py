"""Rare classes in a stream."""

import numpy as np
import pytest

from peer.errors import InputError
from peer.model import load_model
from peer.stream import learn_stream
from tests.stream import plain
from tests.stream.test_command import report, run


@pytest.mark.parametrize("learner", ["svm", "logistic", "mlp"])
@pytest.mark.parametrize("ordered", [False, True])
def test_balanced_weights_find_a_rare_class(learner, ordered):
    x, y = plain.rare(8000, 0.01)
    order = np.argsort(y * ordered, kind="stable")
    model = learn_stream(x[order], y[order], learner=learner, class_weight="balanced")
    assert plain.recalls(model).min() > 0.8


def test_a_class_too_rare_for_a_uniform_sample():
    x, y = plain.rare(400_000, 0.0001)
    assert plain.recalls(learn_stream(x, y))[1] < 0.5
    assert plain.recalls(learn_stream(x, y, class_weight="balanced")).min() > 0.85


@pytest.mark.parametrize("count", [3000, 100_000])  # With a review, and without.
def test_a_weight_multiplies_the_odds(count):
    x, y = plain.rare(count, 0.5)
    model = learn_stream(x, y, learner="logistic", class_weight={1: 5})
    assert model.decision_function([[0.0] * 4])[0] == pytest.approx(np.log(5), abs=0.3)


def test_the_command_takes_weights_from_its_option_or_a_config(tmp_path):
    data, saved = plain.write_csv(tmp_path / "a.csv", *plain.rare(5000, 0.02)), tmp_path / "m.json"
    told = report(data, "--class-weight", "1=49", "--test", data, "--save", saved)
    assert told["recall"]["1"] > 0.85 > report(data, "--test", data)["recall"]["1"]
    assert load_model(saved).config.class_weight == {"1": 49}
    run("init", data, "--class-weight", "1=49", "-o", tmp_path / "c")
    known = report(data, "--config", tmp_path / "c/cluster.toml", "--test", data)
    assert known["recall"] == told["recall"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"exact": True}, "leave out exact"),
        ({"learner": "regression"}, "not regression"),
        ({"class_weight": {7: 2}}, "the classes are"),
    ],
)
def test_weights_that_cannot_apply_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        learn_stream(*plain.rare(100, 0.5), **{"class_weight": "balanced"} | options)
