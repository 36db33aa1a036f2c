"""The published updates, against plain loops."""

import numpy as np
import pytest
from scipy import sparse

from peer.stream import learn_stream
from tests.stream import plain

SHAPES = [(10, 10, 1), (10, 5, 3), (7, 1, 2), (1000, 1000, 2)]
EXACT = {"exact": True, "alpha": 0.05, "cost": 3.0}


def weights(model):
    return model.published["weights"][0]


@pytest.mark.parametrize(("window", "slide", "passes"), SHAPES)
def test_the_svm_is_the_published_one(window, slide, passes):
    x, y = plain.halves(803)
    model = learn_stream(x, y, window=window, slide=slide, passes=passes, **EXACT)
    expected = plain.svm([(x, y)], window, slide, passes, 0.05, 3.0)
    np.testing.assert_allclose(weights(model)[0], expected, rtol=1e-6)
    assert model.predict(x).tolist() == np.where(x @ expected >= 0, 1, -1).tolist()


def test_sparse_rows_and_gaps_count_as_zeros():
    x, y = plain.halves(300)
    x[x < 0.2] = 0
    expected = plain.svm([(x, y)], 10, 10, 1, 0.05, 3.0)
    for form in (sparse.csr_matrix(x), np.where(x == 0, np.nan, x)):
        model = learn_stream(form, y, window=10, **EXACT)
        np.testing.assert_allclose(weights(model)[0], expected, rtol=1e-5)


def test_many_classes_are_learnt_one_against_the_rest():
    x, _ = plain.halves(300)
    y = x[:, :3].argmax(axis=1)
    expected = [plain.svm([(x, np.where(y == c, 1, -1))], 10, 10, 1, 0.05, 3.0) for c in range(3)]
    np.testing.assert_allclose(weights(learn_stream(x, y, **EXACT)), expected, rtol=1e-6)


def test_pegasos_and_its_test_then_train_error():
    x, y = plain.halves(500)
    w, wrong = np.zeros(5), 0
    for t, (row, sign) in enumerate(zip(x, y, strict=True), 1):
        wrong += (w @ row >= 0) != (sign > 0)
        w = (1 - 1 / t) * w + (sign * (w @ row) < 1) * sign * row / (1e-4 * t)
    model = learn_stream(x, y, learner="pegasos")
    np.testing.assert_allclose(weights(model)[0], w, rtol=1e-6)
    assert model.report.loss == wrong / 500


@pytest.mark.parametrize(("window", "slide"), [(10, 10), (10, 5), (1000, 1000)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_kmeans_is_the_published_one(window, slide, form):
    x = plain.halves(603)[0].astype(np.float32).astype(np.float64)
    model = learn_stream(form(x), learner="kmeans", k=23, exact=True, window=window, slide=slide)
    expected = plain.kmeans([x], 23, window, slide)
    np.testing.assert_allclose(model.published["centroids"][0], expected, atol=1e-12)
