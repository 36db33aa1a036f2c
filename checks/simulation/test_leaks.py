"""Trained estimators read all that a member is sent. benchmarks/leaks.py does so on public data."""

import numpy as np
import pytest

from benchmarks.leaks_estimators import measure
from benchmarks.leaks_tap import Setting
from peer import tuning
from peer.models import make_learner
from peer.rows import Rows, Shape
from peer.training import surveys
from sampler.sums import adding

COLUMNS, ALLOWED = 12, 0.05
SMALL = Setting(16, clusters=16, cycles=100, drop=0.1)
LARGE = Setting(200, clusters=3, cycles=60, drop=0.1, viewers=50)
POSTED = Setting(16, clusters=16, cycles=100, drop=0.1, window=20, viewers=8)


def leaks(learner, setting):
    """On classes that overlap, so that no row's gradient vanishes."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=4000)
    rows = Rows.of(rng.exponential(size=(len(y), COLUMNS)) + 0.5 * y[:, None], y)
    shape = Shape(COLUMNS, 0, 1 if learner == "regression" else 2)
    return measure(make_learner(learner, shape), rows, setting)


@pytest.mark.parametrize(
    ("learner", "setting"),
    [
        ("svm", SMALL),
        ("regression", SMALL),
        ("kmeans", SMALL),
        ("mlp", SMALL),
        ("logistic", LARGE),
        ("svm", POSTED),
    ],
)
def test_messages_tell_little_more_than_the_served_model(learner, setting):
    found = leaks(learner, setting)
    assert not {name: leak for name, leak in found.items() if leak.excess > ALLOWED}


def test_the_estimators_succeed_on_pegasos():
    found = leaks("pegasos", SMALL)
    assert min(found[name].excess for name in ("row", "values", "label")) > 2 * ALLOWED


def test_they_succeed_on_sums_without_noise(monkeypatch):
    """Just above the size of a view, where no sum waits for everybody."""
    monkeypatch.setattr(tuning, "NOISE", 0)
    monkeypatch.setattr(surveys, "contribute", without_noise(surveys.contribute))
    assert leaks("svm", Setting(24, 12, 300, drop=0.1, viewers=12))["row"].excess > ALLOWED


def test_they_succeed_on_sums_that_wait_for_nobody(monkeypatch):
    monkeypatch.setattr(adding, "QUORUM_PERIODS", 0)
    assert leaks("svm", SMALL)["row"].excess > ALLOWED


class Still:
    """In the place of a generator: no noise, and even weights."""

    def standard_normal(self, shape, dtype=float):
        return np.zeros(shape, dtype)

    def standard_exponential(self, shape):
        return np.ones(shape)


def without_noise(contribute):
    return lambda *arguments: contribute(*arguments[:-1], Still())
