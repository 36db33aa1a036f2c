"""What `learn_stream` takes and refuses."""

import doctest
import tracemalloc

import numpy as np
import pytest

from peer.errors import InputError
from peer.model import load_model
from peer.stream import arrays, learn_stream, windows
from tests.stream import plain

X, Y = plain.halves(9000)


@pytest.mark.parametrize("module", [arrays, windows])
def test_the_examples(module):
    result = doctest.testmod(module)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("options", [{}, {"learner": "kmeans", "k": 4}])
def test_chunks_in_a_reused_buffer_give_the_model_of_the_whole(options):
    def chunks():
        buffer = np.empty((90, 5))
        for at in range(0, len(X), 90):
            buffer[:] = X[at : at + 90]
            yield buffer, Y[at : at + 90]

    options = options | {"window": 100, "slide": 30}
    whole, pieces = learn_stream(X, Y, **options), learn_stream(chunks(), **options)
    assert (pieces.report.rows, pieces.report.windows) == (9000, 298)
    for name, array in whole.published.items():
        np.testing.assert_allclose(pieces.published[name], array, rtol=1e-6)


def test_memory_does_not_grow_with_the_stream():
    def peak(chunks):
        tracemalloc.start()
        learn_stream((X, Y) for _ in range(chunks))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    learn_stream(X, Y)
    assert peak(200) < 1.2 * peak(20)


def test_a_saved_model_answers_alike(tmp_path):
    model = learn_stream(X.tolist(), np.where(Y > 0, "yes", "no").tolist(), learner="logistic")
    model.save(tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    assert loaded.classes_.tolist() == ["no", "yes"]
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_classes_may_be_listed_for_a_sorted_stream():
    chunks = [(X[label == Y], Y[label == Y]) for label in (1, -1)]
    assert np.mean(learn_stream(chunks, classes=[1, -1]).predict(X) != Y) < 0.05
    with pytest.raises(InputError, match="give classes"):
        learn_stream(chunks)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X,), {}, "needs labels"),
        ((X, Y[1:]), {}, "each of 9,000 rows"),
        ((X[:, 0], Y), {}, "rows and columns"),
        (([["a"], ["b"]], [0, 1]), {}, "rows of numbers"),
        (([[0], [np.inf]], [0, 1]), {}, "row 2, column 1 is too large"),
        (([[0], [1], [2]], [0, 1, np.nan]), {}, "cannot be a class"),
        (([[0], [1]], [0, np.nan]), {"learner": "regression"}, "row 2: .* no number"),
        (([(X, Y), (X, Y + 3)],), {}, "row 9,001: .* none of the classes"),
        (([(X, Y), (X[:, 1:], Y)],), {}, "4 columns"),
        (([],), {}, "no rows"),
        ((X[:3],), {"learner": "kmeans", "k": 4}, "only 3 rows"),
        ((X,), {"learner": "kmeans"}, "needs k"),
        ((X, Y), {"learner": "forest"}, "no learner"),
        ((X, Y), {"passes": 0}, "passes"),
        ((X, Y), {"sync_every": 0}, "1 or more"),
        ((X, Y), {"alpha": 0.1}, "exact"),
        ((X, Y), {"exact": True, "alpha": 1}, "between 0 and 1"),
        ((X, Y), {"exact": True, "cost": np.nan}, "positive"),
        ((X * 1e29, Y), {"exact": True, "cost": 1e20}, "too large for"),
    ],
)
def test_bad_calls_name_the_cause(arguments, options, message):
    with pytest.raises(InputError, match=message):
        learn_stream(*arguments, **options)
