"""The default learner where real clusters differ from the paper's."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peer.rows import Holdings, Rows, Shape
from peer.training import bfloat
from peer.training.gradients import MAX_AGE
from tests.networks import blobs, central_error, documents, loss, network_of, run

TRAIN, TEST = blobs(600), blobs(3000, seed=1)


def error_with(change, *, in_test=True, nodes=None):
    train = replace(TRAIN, dense=change(TRAIN.dense.copy()))
    test = replace(TEST, dense=change(TEST.dense.copy())) if in_test else TEST
    return loss(run(network_of(train, nodes=nodes), 60), test)


@pytest.fixture(scope="module")
def plain():
    return error_with(lambda x: x)


def test_one_row_a_node_comes_within_a_point_of_central_learning(plain):
    assert plain < central_error(TRAIN, TEST) + 0.01


@pytest.mark.parametrize("change", [lambda x: x * 1e-6, lambda x: x + 1.7e9])
def test_units_do_not_matter(plain, change):
    assert error_with(change) == pytest.approx(plain, abs=0.001)


def test_constant_and_rare_columns_do_no_harm(plain):
    def widen(x):
        rare = np.random.default_rng(len(x)).random((len(x), 4)) < 0.003
        return np.column_stack([x, np.full(len(x), 7.0), 50 * rare])

    assert error_with(widen) < plain + 0.01


@pytest.mark.parametrize("nodes", [1, 4, 200, 600])
def test_one_wild_row_costs_under_a_point(plain, nodes):
    def spoil(x):
        x[5] = 1e12
        return x

    assert error_with(spoil, in_test=False, nodes=nodes) < plain + 0.01


@pytest.mark.parametrize("nodes", [4, 16, 100])
@pytest.mark.parametrize("split", ["by label", "uneven"])
def test_skewed_shares_come_within_a_point(nodes, split):
    train = blobs(3000)
    if split == "by label":
        holdings = Holdings.evenly(train[np.argsort(train.y)], nodes)
    else:
        shares = np.cumsum(np.arange(1, nodes + 1) ** -1.5)
        holdings = Holdings(train, np.r_[0, np.rint(shares / shares[-1] * 3000).astype(int)])
    assert loss(run(network_of(holdings), 80), TEST) < central_error(train, TEST) + 0.01


@pytest.mark.parametrize("world", [{}, {"columns": 16, "classes": 8, "gap": 9}])
def test_sixteen_rows_come_within_four_points_of_central_learning_on_them(world):
    test = blobs(3000, seed=1, **world)
    draws = [blobs(16, seed=seed, **world) for seed in range(10, 18)]
    gaps = [loss(run(network_of(rows), 100), test) - central_error(rows, test) for rows in draws]
    assert np.mean(gaps) < 0.04


def test_the_oldest_network_follows_a_flip_of_every_label():
    network = run(network_of(TRAIN[:200]), 100)
    network.nodes.ages[:] = MAX_AGE
    before = loss(run(network, 50), TEST)
    network.nodes.holdings = Holdings.evenly(replace(TRAIN, y=1 - TRAIN.y)[:200], 200)
    assert loss(run(network, 300), replace(TEST, y=1 - TEST.y)) < before + 0.01


def test_it_learns_wide_sparse_rows():
    network = network_of(documents(200), shape=Shape(0, 2048, 2))
    assert loss(run(network, 40), documents(500, seed=1)) < 0.02


def test_regression_comes_near_least_squares_in_any_units():
    def sample(count, seed):
        x = blobs(count, seed=seed).dense
        noise = np.random.default_rng(seed).normal(size=count)
        return Rows.of(x, 1e6 + 300 * (x @ (1 / TRAIN.dense.std(axis=0)) + noise))

    assert loss(run(network_of(sample(1000, 0), "regression"), 100), sample(2000, 1)) < 1.06 * 300


def test_regression_on_a_few_rows_is_not_shrunk():
    x = np.linspace(-1, 1, 16)[:, None]
    line = Rows.of(x, 3 * x[:, 0])
    assert loss(run(network_of(line, "regression"), 100), line) < 0.1 * line.y.std()


@settings(derandomize=True, database=None, deadline=None)
@given(st.floats(-(2.0**100), 2.0**100, width=32, allow_subnormal=False))
def test_narrow_numbers_keep_their_range_and_eight_bits(value):
    (restored,) = bfloat.widen(bfloat.narrow(np.float32([value])))
    assert abs(float(restored) - value) <= abs(value) / 256


@pytest.mark.parametrize("offset", [0, 1e6])
def test_columns_of_mostly_gaps_come_near_central_learning_that_knows_their_means(offset):
    def filled(rows, filling):
        gaps = np.random.default_rng(len(rows)).random(rows.dense.shape) < 0.7
        return replace(rows, dense=offset + np.where(gaps, filling, rows.dense))

    means = TRAIN.dense.mean(axis=0)
    error = loss(run(network_of(filled(TRAIN, np.nan)), 100), filled(TEST, np.nan))
    assert error < central_error(filled(TRAIN, means), filled(TEST, means)) + 0.03


@pytest.mark.parametrize("nodes", [10, 300])
def test_regression_on_categories_is_stable(nodes):
    def sample(count, seed):
        rows = documents(count, 64, words=4, seed=seed)
        return replace(rows, y=np.sin(rows.sparse.indices).reshape(count, 4).sum(axis=1))

    network = network_of(sample(300, 0), "regression", nodes=nodes, shape=Shape(0, 64, 1))
    test = sample(500, 1)
    assert loss(run(network, 100), test) < test.y.std() / 2


def test_every_node_learns_about_how_many_rows_the_network_has():
    rows = run(network_of(TRAIN, nodes=50), 15).nodes.population(np.arange(50))
    assert 600 / 3 < rows.min() <= rows.max() < min(600 * 3, 1.2 * rows.min())
