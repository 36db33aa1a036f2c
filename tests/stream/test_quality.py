"""The figures beside the loss, against scikit-learn's, and the calibration of saved models."""

import numpy as np
import pytest
from sklearn import metrics

from peer.model import load_model
from peer.models.losses import softmax
from peer.rows import Rows
from peer.stream import learn_stream
from tests.stream import plain
from tests.stream.test_command import report, run


def noisy(count, classes, seed=0, lean=0):
    """The best classifier is often wrong. With `lean`, the first class is that much likelier."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 4))
    odds = 1.5 * x[:, :classes] + lean * (np.arange(classes) == 0)
    return x, (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)


def chances(model, x):
    return softmax(model.config.make_learner().scores(model.published, Rows.of(x))[:, -1])


def test_the_figures_of_a_test_file(tmp_path):
    train = plain.write_csv(tmp_path / "train.csv", *noisy(5000, 2, lean=4))
    x, y = noisy(10_000, 2, seed=1, lean=4)
    test, saved = plain.write_csv(tmp_path / "test.csv", x, y), tmp_path / "model.json"
    found = report(train, "--test", test, "--save", saved)
    model = load_model(saved)
    recall = metrics.recall_score(y, model.predict(x), average=None)
    assert found["recall"] == pytest.approx({"0": recall[0], "1": recall[1]})
    assert found["majority_error"] == pytest.approx(y.mean())
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, chances(model, x)), 1e-4)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, chances(model, x)[:, 1]), 1e-4)

    unseen = report(train)
    for name in ("majority_error", "log_loss", "auc"):
        assert unseen[name] == pytest.approx(found[name], abs=0.03)
    said = run("stream", train).stdout
    assert "on rows not yet learnt" in said and "Recall: 0 0.9" in said


def test_regression_stands_beside_the_mean():
    x, _ = noisy(30_000, 2)
    y = 1.7e9 + np.sort(x[:, 0])
    assert learn_stream(x, y, learner="regression").report.quality["mean_rmse"] == pytest.approx(
        y.std()
    )


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
def test_an_svms_scores_give_the_chance_of_being_right(classes, ordered):
    x, y = noisy(6000, classes)
    order = np.argsort(y * ordered, kind="stable")
    test_x, test_y = noisy(10_000, classes, seed=1)
    answer = learn_stream(x[order], y[order]).answer(Rows.of(test_x))
    confidence, right = answer["confidence"], answer["label"] == test_y
    gaps = np.bincount((10 * confidence).astype(int), confidence - right)
    assert np.abs(gaps).sum() / len(right) < 0.03
