"""The checks that every learner passes, including the two that docs/own-learner.md shows."""

import re
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

from peer import GradientLearner, simulate
from peer.checks import CHECKS, check_learner
from peer.errors import InputError
from peer.models import LEARNERS, learner_class
from tests.networks import blobs, network_of, run

PAGE = Path(__file__).parents[2] / "docs" / "own-learner.md"


@pytest.fixture(
    params=[*(n for n in LEARNERS if n != "mlp-regression"), "own:Network", "own:Perceptron"]
)
def name(request, monkeypatch):
    module = ModuleType("own")
    for code in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        if "torch" not in code:
            exec(code, module.__dict__)
    monkeypatch.setitem(sys.modules, "own", module)
    return request.param


@pytest.mark.parametrize("check", CHECKS)
def test_it_passes(name, check):
    check(name)


def test_a_learner_that_learns_nothing_fails_and_is_told_where():
    class Idle(LEARNERS["pegasos"]):
        def update(self, models, batch, rng):
            models["age"] += 1

    with pytest.raises(AssertionError, match=r"(?s)the error is 0.5.*learns_with_many_rows"):
        check_learner(Idle)


def test_a_snapshot_of_another_network_is_refused():
    with pytest.raises(ValueError, match="another learner, shape or number"):
        network_of(blobs(31)).nodes.restore(network_of(blobs(30)).nodes.snapshot())


def test_probabilities_sum_to_one_and_agree_with_the_label():
    for classes in (2, 4):
        nodes = run(network_of(blobs(200, classes=classes), "logistic"), 15).nodes
        answer = nodes.learner.answer(nodes.queue_of(0), blobs(500, classes=classes, seed=1))
        np.testing.assert_allclose(answer["probabilities"].sum(axis=1), 1)
        assert (answer["probabilities"].argmax(axis=1) == answer["label"]).all()


@pytest.mark.parametrize("wrong", ["swm", "no.such:Learner", "os:getcwd", "../x:Y"])
def test_an_unknown_learner_is_named(wrong):
    with pytest.raises(InputError, match=re.escape(wrong)):
        learner_class(wrong)


@pytest.mark.parametrize("mistake", [lambda g: g.sum(axis=0), lambda g: g.mT, lambda g: None])
def test_a_gradient_of_the_wrong_shape_is_named(mistake):
    class Misshapen(GradientLearner):
        def initial(self, rng):
            return {"weights": np.zeros((self.inputs, self.outputs))}

        def forward(self, parameters, x):
            return x @ parameters["weights"]

        def backward(self, parameters, x, slopes):
            return {"weights": mistake(x.mT @ slopes)}

    x = np.random.default_rng(0).normal(size=(60, 4))
    with pytest.raises(InputError, match=r"backward must give 'weights' the shape \(\d+, 5, 3\)"):
        simulate(x, np.arange(60) % 3, learner=Misshapen, nodes=1, cycles=20)


def test_a_wrong_gradient_is_named():
    class Careless(LEARNERS["logistic"]):
        def backward(self, parameters, x, slopes):
            return {"weights": 3 * np.sign(slopes).mT @ x}

    with pytest.raises(AssertionError, match=r"backward gives a slope of .* by 'weights'"):
        check_learner(Careless)
