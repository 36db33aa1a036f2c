"""The default learners need no tuning, whatever the units and the order of the rows."""

import numpy as np
import pytest
from scipy import sparse

from peer.stream import learn_stream
from tests.stream import plain

X, Y = plain.halves(20_000)
TEST_X, TEST_Y = plain.halves(4000, seed=1)
GOOD = 0.047


def error(model, x=TEST_X, y=TEST_Y):
    return np.mean(model.predict(x) != y)


@pytest.mark.parametrize("learner", ["svm", "logistic"])
@pytest.mark.parametrize("key", [np.zeros(len(Y)), Y, -Y, X[:, 0]], ids=["mixed", "y", "-y", "x"])
def test_the_order_of_the_rows_does_not_matter(learner, key):
    order = np.argsort(key, kind="stable")
    assert error(learn_stream(X[order], Y[order], learner=learner)) < GOOD


@pytest.mark.parametrize("learner", ["svm", "logistic"])
def test_many_classes_one_after_another(learner):
    x, numbers = plain.blobs(2500)
    labels = np.array(list("abcdefghi"))[numbers]
    assert error(learn_stream(x, labels, learner=learner), x, labels) < 0.01


def test_a_world_that_changes_is_followed():
    flipped = np.where(np.arange(len(Y)) < 10_000, -Y, Y)
    assert error(learn_stream(X, flipped)) < 0.06


def test_units_and_constant_columns_do_not_matter():
    def raw(x):
        return np.column_stack([x * [1e-6, 1e6, 1, 1, 1] + [0, 0, 1.7e9, 0, 0], np.full(len(x), 7)])

    assert error(learn_stream(raw(X), Y), raw(TEST_X)) < GOOD


@pytest.mark.parametrize("row", [0, 1, 5, 15_000])
def test_one_wild_row_does_no_harm(row):
    x = X.copy()
    x[row] = 1e12
    assert error(learn_stream(x, Y)) < GOOD


def test_gaps():
    x = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    x[:500, 0] = np.nan
    assert error(learn_stream(x, Y)) < 0.055


def test_long_sparse_rows():
    x = sparse.random(8000, 300, 0.05, "csr", rng=np.random.default_rng(0)) * 1000
    y = x @ np.resize([1, -1], 300) > 0
    assert error(learn_stream(x[:7000], y[:7000]), x[7000:], y[7000:]) < 0.08


@pytest.mark.parametrize("ordered", [False, True])
def test_regression(ordered):
    y = 1e6 + 50 * X.sum(axis=1) + np.random.default_rng(5).normal(0, 20, len(X))
    order = np.argsort(y * ordered, kind="stable")
    model = learn_stream(X[order], y[order], learner="regression")
    assert np.sqrt(np.mean((model.predict(X) - y) ** 2)) < 20.5


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    ("row", "column"), [(None, 0), (0, 0), (2500, 0), (-3, 0), (5, 2), (-3, 2)]
)
def test_regression_follows_a_long_tail_but_not_one_wild_row(row, column, ordered):
    rng = np.random.default_rng(0)
    km = rng.lognormal(1, 0.7, 5000)
    km = np.sort(km) if ordered else km
    rides = np.column_stack([km, rng.normal(size=5000), 3 * km + rng.normal(size=5000)])
    if row is not None:
        rides[row, column] = 1e9
    model = learn_stream(rides[:, :2], rides[:, 2], learner="regression")
    np.testing.assert_allclose(model.predict([[20, 0], [100, 0]]), [60, 300], rtol=0.02)


def test_regression_follows_a_trend_in_time():
    days = 20_000 + np.arange(5000.0)
    model = learn_stream(days[:, None], 2 * (days - 20_000), learner="regression")
    assert model.predict([[40_000]])[0] == pytest.approx(40_000, rel=0.02)


def test_rows_are_tested_before_they_are_learnt_and_only_once():
    noise = np.random.default_rng(0).normal(size=(2000, 300))
    assert (
        0.45 < learn_stream(noise, X[:2000, 0] > 0, window=10, slide=2, passes=5).report.loss < 0.55
    )
    assert learn_stream(X, Y).report.loss < GOOD


@pytest.mark.parametrize("each", [30, 8000])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, 1.7e9), (1e20, 0), (1e-20, 0)])
def test_kmeans_finds_clusters_that_come_one_after_another(each, scale, shift):
    x, _ = plain.blobs(each)
    model = learn_stream(x * scale + shift, learner="kmeans", k=9, window=10, slide=5)
    found = plain.inertia(x, (model.published["centroids"][0] - shift) / scale)
    assert found < 2.1 * len(x)
    assert model.report.loss / scale**2 == pytest.approx(found, rel=0.1)


def test_kmeans_with_gaps_or_a_wild_row():
    x, _ = plain.blobs(500)
    damaged = np.tile(x, 3)
    damaged[np.random.default_rng(0).random(damaged.shape) < 0.03] = np.nan
    damaged[1000] = 1e30
    centroids = learn_stream(damaged, learner="kmeans", k=10).published["centroids"][0]
    assert plain.inertia(x, centroids[:, :2]) < 2.1 * len(x)


def test_kmeans_on_sparse_rows():
    x, _ = plain.blobs(500)
    centroids = learn_stream(sparse.csr_matrix(x), learner="kmeans", k=9).published["centroids"][0]
    assert plain.inertia(x, centroids) < 2.1 * len(x)


def test_kmeans_with_fewer_distinct_rows_than_clusters():
    model = learn_stream(np.tile(np.eye(3), (400, 1)), learner="kmeans", k=5)
    assert len(set(model.predict(np.eye(3)))) == 3
    assert model.report.loss == pytest.approx(0, abs=1e-9)
