"""Workers that learn apart and are joined at the end, as Flink's subtasks are."""

import numpy as np
import pytest

from peer.config import Config
from peer.data.arrays import encode, schema_of
from peer.rows import Task
from peer.stream import learn_stream
from peer.stream.settings import Settings
from peer.stream.snapshot import pack, unpack
from peer.stream.team import Team
from peer.stream.trainer import Trainer
from tests.stream import plain

X, Y = plain.halves(20_000)
BY_LABEL = np.argsort(Y, kind="stable")


def apart(x, y, pieces, task=Task.CLASSIFY, k=None, workers=4, **options):
    """Pieces are dealt to the workers in turn."""
    schema = schema_of(list("abcde")[: x.shape[1]], task, [-1, 1] * (task is Task.CLASSIFY))
    config = Settings(**options).saved_config(
        Config("apart", schema, Settings(**options).saved_learner, k)
    )
    joined = Trainer(config, Settings(**options), Team())
    for worker in range(workers):
        trainer = Trainer(config, Settings(seed=worker, **options), Team())
        for piece in np.array_split(np.arange(len(x)), pieces)[worker::workers]:
            for rows in encode([(x[piece], y[piece])], schema):
                trainer.learn(rows)
        trainer.end()
        joined.absorb(unpack(pack(trainer.snapshot())))
    model = joined.finish()
    assert model.report.rows == len(x)
    return model


@pytest.mark.parametrize("pieces", [4, 32])
@pytest.mark.parametrize("key", [0 * Y, Y, X[:, 0]], ids=["mixed", "by label", "by a column"])
def test_the_order_of_the_rows_does_not_matter(key, pieces):
    order, x = np.argsort(key, kind="stable"), X + np.array([1.7e9, 0, 0, 0, 0])
    model = apart(x[order], Y[order], pieces)
    assert np.mean(model.predict(x) != Y) < 0.045
    np.testing.assert_allclose(model.published["scale"][0], 1, atol=0.03)


def test_regression_on_workers_with_different_ranges():
    y = 1e6 + 50 * X.sum(axis=1) + np.random.default_rng(5).normal(0, 20, len(X))
    order = np.argsort(y)
    model = apart(X[order], y[order], 4, Task.REGRESS, learner="regression")
    assert np.sqrt(np.mean((model.predict(X) - y) ** 2)) < 20.5


def test_kmeans_on_workers_with_different_clusters():
    x, numbers = plain.blobs(2000)
    model = apart(x, numbers, 4, Task.CLUSTER, 9, learner="kmeans")
    found = plain.inertia(x, model.published["centroids"][0])
    assert found < 2.1 * len(x)
    assert model.report.loss == pytest.approx(found, rel=0.1)


def test_the_published_svm_is_averaged():
    model = apart(X[:800], Y[:800], 4, exact=True, alpha=0.05, cost=3.0)
    shares = list(zip(np.split(X[:800], 4), np.split(Y[:800], 4), strict=True))
    expected = plain.svm(shares, 1000, 1000, 1, 0.05, 3.0)
    np.testing.assert_allclose(model.published["weights"][0, 0], expected, rtol=1e-6)


def test_a_published_svm_that_sorted_rows_have_spoilt_says_so():
    x, options = np.column_stack([X[:, :4], np.ones(len(X))]), {"exact": True, "alpha": 0.01}
    assert "sorted" in apart(x[BY_LABEL], Y[BY_LABEL], 32, **options).report.warning
    assert "sorted" in learn_stream(x[BY_LABEL], Y[BY_LABEL], **options).report.warning
    assert apart(x, Y, 32, **options).report.warning is None


def test_class_weights_hold_though_some_workers_lack_the_rare_class():
    x, y = plain.rare(20_000, 0.01)
    order = np.argsort(y, kind="stable")
    assert plain.recalls(apart(x[order], y[order], 4, class_weight="balanced")).min() > 0.85
