"""The compiled kernels say what `peer.models` says, and a learner without one needs no more."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from peer.model import load_model
from peer.models import make_learner, ward
from peer.rows import Rows, Shape, Sparse
from peer.stream import learn_stream, linear_kernels
from peer.stream.kmeans import KMeans
from peer.stream.linear import Linear
from peer.stream.method import Start
from peer.stream.team import Team
from peer.stream.windows import Window
from tests.stream import plain

NETWORK = "tests.stream.own:Network"


def start_of(shape, head):
    return Start(shape, head, np.zeros(len(head), int), 1, Team())


@pytest.mark.parametrize(
    ("name", "classes"),
    [("svm", 2), ("svm", 4), ("logistic", 2), ("logistic", 4), ("regression", 1)],
)
def test_the_linear_kernel_has_the_learners_scaling_scores_and_slopes(name, classes):
    rng, count = np.random.default_rng(0), 400
    x = rng.standard_t(2, (count, 4))  # Some values are past the cutoff.
    y = x[:, 0] + rng.normal(size=count) if classes == 1 else x[:, :classes].argmax(axis=1)
    x = np.where(rng.random(x.shape) < 0.1, np.nan, x) * [1, 1e6, 1e-6, 0] + 7
    words = rng.integers(9, size=2 * count, dtype=np.int32), rng.random(2 * count, np.float32) * 2
    rows = replace(Rows.of(x, y), sparse=Sparse(2 * np.arange(count + 1), *words))
    learner = make_learner(name, Shape(4, 9, classes))
    method, window = Linear(start_of(learner.shape, rows), learner, name, 0), Window(1)
    state = method._state
    method.learn(window.push(method.admit(rows[:20])))
    for at in range(20, count):
        row, before = rows[at : at + 1], method._published()
        mean, scale = before["mean"][0, -1], before["scale"][0, -1]
        latest = before | {"weights": state.weights[None].copy()}
        scores = np.concatenate([learner.scores(each, row)[0] for each in (latest, before)])
        target = learner.signs(row.y)
        if name == "regression":
            scores, target = (scores - mean) / scale, (row.y[None] - mean) / scale
        method.learn(window.push(method.admit(row)))
        expected = np.vstack([scores, learner.slopes(scores[:1], target)])
        np.testing.assert_allclose(state.scores, expected, atol=1e-4, rtol=1e-4)
    assert state.clock[linear_kernels.STEPS] == count


def test_the_kmeans_kernel_joins_as_ward_does():
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=(60, 3)), rng.integers(1, 50, 60).astype(float)
    method = KMeans(start_of(Shape(3, 0, 7), Rows.of(points)), exact=False)
    method._place(0, np.vstack([weights, (points * weights[:, None]).T]))
    method._join(0, 7)
    (members,) = ward.join(points[None], weights[None], 7)
    expected = (members * weights) @ np.column_stack([np.ones(60), points])
    found = method._state.sums[:, :7].T
    np.testing.assert_allclose(*(each[np.argsort(each[:, 1])] for each in (found, expected)))


@pytest.mark.parametrize("ordered", [False, True])
def test_a_network_of_the_users_own_learns_what_no_plane_can(ordered, tmp_path):
    x = np.random.default_rng(0).normal(size=(8000, 2))
    y, x = x[:, 0] * x[:, 1] > 0, x * [1e6, 1e-3] + 1e3
    order = np.argsort(y[:6000] * ordered, kind="stable")
    learn_stream(x[order], y[order], learner=NETWORK).save(tmp_path / "model.json")
    model = load_model(tmp_path / "model.json", NETWORK)
    assert np.mean(model.predict(x[6000:]) != y[6000:]) < 0.03


def test_a_curve_of_the_users_own():
    x = np.random.default_rng(0).uniform(-2, 2, (5000, 1))
    model = learn_stream(x, 500 + x[:, 0] ** 2, learner="tests.stream.own:Curve")
    np.testing.assert_allclose(model.predict([[-1.5], [0], [1]]), [502.25, 500, 501], atol=0.1)


def test_an_update_of_the_users_own():
    x, y = plain.halves(5000)
    model = learn_stream(x, y, learner="tests.stream.own:Perceptron")
    assert np.mean(model.predict(x) != y) < 0.06
    assert 0.03 < model.report.loss < 0.08


@pytest.mark.parametrize("options", [{}, {"learner": "kmeans", "k": 3}])
def test_a_kernel_lets_go_of_the_rows_that_it_borrows(options):
    x, y = plain.halves(200_000)
    learn_stream(x[:300], y[:300], **options)
    tracemalloc.start()
    learn_stream(x, y, **options)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < x.nbytes / 10
