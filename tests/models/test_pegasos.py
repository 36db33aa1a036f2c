"""The published update, with λ = 10⁻⁴, against values worked by hand."""

import numpy as np
import pytest

from peer.models import Batch, make_learner
from peer.rows import Holdings, Rows, Shape, Sparse

RNG = np.random.default_rng(0)


def step(weights, age, rows, shape=None):
    learner = make_learner("pegasos", shape or Shape(2, 0, 2))
    models = {"age": np.array([age], float), "weights": np.array([[weights]], np.float32)}
    batch = Batch.draw(Holdings.evenly(rows, 1), np.array([0]), RNG)
    learner.update(models, batch, RNG)
    return models["weights"][0, 0].tolist(), models["age"][0]


@pytest.mark.parametrize(
    ("weights", "age", "x", "y", "expected"),
    [
        ([0, 0], 0, [1, 2], 1, [10_000, 20_000]),  # t = 1: η = 10⁴, w = ηyx
        ([10_000, 20_000], 1, [2, 1], 0, [-5_000, 5_000]),  # t = 2: w/2 − 5,000x
        ([3, -6], 2, [1, 0], 1, [2, -4]),  # t = 3, and a margin of 3: only 2w/3
        ([1, 0], 3, [1, 5], 1, [0.75, 0]),  # A margin of 1 before the step is enough.
        ([0.5, 0], 9_999, [1, 2], 1, [1.49995, 2]),  # t = 10⁴: η = 1
    ],
)
def test_one_step(weights, age, x, y, expected):
    assert step(weights, age, Rows.of([x], [y])) == (pytest.approx(expected), age + 1)


def test_sparse_rows_take_the_same_step():
    sparse = Sparse(np.array([0, 2]), np.array([2, 0], np.int32), np.float32([1, 2]))
    rows = Rows(np.zeros((1, 0)), sparse, np.array([0.0]))
    assert step([10_000, 8, 20_000], 1, rows, Shape(0, 3, 2))[0] == [-5_000, 4, 5_000]


def test_several_rows_step_along_their_mean_and_none_leave_the_model_alone():
    assert step([0, 0], 0, Rows.of([[1, 0], [0, 1]], [1, 0])) == ([5_000, -5_000], 1)
    assert step([3, 4], 7, Rows.of(np.zeros((0, 2)))) == ([3, 4], 7)


def test_merging_averages_and_keeps_the_larger_age():
    own = {"age": np.array([3.0]), "weights": np.float32([[[2, 0]]])}
    received = {"age": np.array([9.0]), "weights": np.float32([[[4, -2]]])}
    make_learner("pegasos", Shape(2, 0, 2), "average").merge(own, received)
    assert (own["weights"].tolist(), own["age"][0]) == ([[[3, -1]]], 9)


def test_zero_counts_as_positive_and_the_majority_decides():
    learner = make_learner("pegasos", Shape(1, 0, 2))
    queue = {"weights": np.float32([[[1]], [[1]], [[1]], [[-1]]])}
    answer = learner.answer(queue, Rows.of([[2], [-2], [0]]))
    assert answer["label"].tolist() == [1, 0, 1]
    assert answer["confidence"].tolist() == [0.75, 0.75, 1]
