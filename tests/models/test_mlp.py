"""The neural network. tests/models/test_every_learner.py covers what it shares with the others."""

from dataclasses import replace

import numpy as np
import pytest

from peer.data import Config, load
from peer.errors import InputError
from peer.model import Model, load_model
from peer.models import Batch, GradientLearner, make_learner
from peer.rows import Holdings, Rows, Shape
from tests.networks import documents, loss, network_of, run

SHAPE = Shape(3, 64, 4, hidden=(6, 5))


def mixed(count, rng):
    return replace(
        documents(count, 64), dense=rng.normal(size=(count, 3)), y=np.arange(count) % 4.0
    )


def squares(count, seed):
    """A chequerboard, which no line parts."""
    x = np.random.default_rng(seed).uniform(-1, 1, (count, 2))
    return Rows.of(x * [1e3, 1e-3] + 5, x[:, 0] * x[:, 1] > 0)


@pytest.mark.parametrize("nodes", [2, 20, 60])
def test_the_quick_gradient_is_the_plain_one(nodes):
    learner, rng = make_learner("mlp", SHAPE), np.random.default_rng(0)
    rows = mixed(60, rng)
    holdings = Holdings.evenly(learner.features(rows.dense, rows), nodes)
    batch = Batch.draw(holdings, np.arange(nodes), rng)
    given = rng.standard_normal((nodes, len(learner.first)), np.float32), batch
    quick = learner.clipped(*given, learner.signs(rows.y))
    plain = GradientLearner.clipped(learner, *given, learner.signs(rows.y))
    np.testing.assert_allclose(quick, plain, atol=1e-5)


def test_backward_is_the_derivative_of_forward():
    learner, rng = make_learner("mlp", SHAPE), np.random.default_rng(0)
    weights, change = rng.normal(size=(2, 1, len(learner.first)))
    x, slopes = rng.normal(size=(1, 7, learner.inputs)), rng.normal(size=(1, 7, 4))
    before, after = (learner.forward(learner.named(weights + h * change), x) for h in (0, 1e-7))
    found = learner.backward(learner.named(weights), x, slopes)
    expected = sum(np.vdot(found[name], part) for name, part in learner.named(change).items())
    assert np.vdot(after - before, slopes) / 1e-7 == pytest.approx(expected, rel=1e-4)


def test_a_value_survives_a_new_scaling_and_publishing():
    learner, rng = (
        make_learner("mlp-regression", replace(SHAPE, outputs=1)),
        np.random.default_rng(0),
    )
    rows, weights = mixed(9, rng), rng.normal(size=(1, len(learner.first)))
    trained = learner.forward(
        learner.named(weights), learner._matrix(learner.features(rows.dense, rows))[None]
    )
    mean, scale = rng.uniform(1, 2, (2, 1, 4))
    learner.rebase(weights, mean, scale)
    served = learner.scores(learner.publish(weights, mean, scale), rows)
    np.testing.assert_allclose(served[:, 0], trained[0], atol=1e-4)


def test_local_steps_meet_each_row_once():
    holdings = Holdings(Rows.of(np.arange(200)[:, None]), np.array([0, 0, 3, 80, 200]))
    batch = Batch.draw(holdings, np.arange(4), np.random.default_rng(0))
    parts = list(batch.parts(35))
    assert sorted(np.concatenate([part.rows.dense[:, 0] for part in parts])) == list(range(200))
    assert [part.counts.tolist() for part in parts] == [
        [0, 3, 39, 40],
        [0, 0, 38, 40],
        [0, 0, 0, 40],
    ]


def test_it_learns_what_no_line_can():
    assert loss(run(network_of(squares(300, 0), "mlp", nodes=2), 40), squares(500, 1)) < 0.12


def test_the_layers_are_part_of_the_config_and_of_a_saved_model(tmp_path):
    dataset = load(learner="mlp", hidden=[7, 5])
    config = dataset.config
    (tmp_path / "cluster.toml").write_text(config.dumps())
    assert Config.load(tmp_path / "cluster.toml").fingerprint == config.fingerprint
    assert config.fingerprint != replace(config, hidden=(7, 6)).fingerprint
    model = Model(config, config.make_learner().untrained())
    model.save(tmp_path / "model.json")
    assert load_model(tmp_path / "model.json").published["layer2"].shape == (1, 5, 8)


@pytest.mark.parametrize(
    ("learner", "hidden", "said"),
    [
        ("svm", [8], "go with the learners mlp"),
        ("mlp", [], "whole numbers"),
        ("mlp", [8, 0], "whole numbers"),
        ("mlp", ["8"], "whole numbers"),
        ("mlp", [10**6, 10**6], "limit of"),
    ],
)
def test_impossible_layers_are_refused(learner, hidden, said):
    with pytest.raises(InputError, match=said):
        load(learner=learner, hidden=hidden)
