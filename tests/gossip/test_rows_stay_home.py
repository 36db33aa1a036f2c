"""Rows reach others only through covered sums. checks/simulation/test_leaks.py reads those."""

import os
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chisquare

from benchmarks.leaks_estimators import measure
from benchmarks.leaks_tap import Setting
from peer.gossip import Options
from peer.models import make_learner
from peer.rows import Holdings, Shape, bounds_of
from peer.simulation.network import Network
from sampler.messages import Messages
from sampler.sums import NoCipher, X25519Cipher
from tests.networks import blobs, network_of, run

FEW_ROWS = np.resize([1, 3, 1, 0, 2, 7], 14)


class Recorded(Network):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.sent = []

    def _deliver(self, batch):
        self.sent.append(batch[np.arange(len(batch))])
        return super()._deliver(batch)

    def all(self, kind):
        return Messages.join([batch for batch in self.sent if batch.kind == kind and len(batch)])


class Fixed(X25519Cipher):
    """Notes what each sum comes to, or makes it come to what it did in another run."""

    def __init__(self, earlier=None):
        super().__init__()
        self.totals, self._earlier = [], earlier and iter(earlier.totals)

    def reveal(self, total, tags):
        sound = super().reveal(total, tags)
        if self._earlier:
            total[:] = next(self._earlier)
        self.totals.append(total.copy())
        return sound


@pytest.fixture
def same_keys(monkeypatch):
    """Call it to make the keys and nonces that follow the same each time."""
    return lambda: monkeypatch.setattr(os, "urandom", np.random.default_rng(0).bytes)


def recorded(sizes, cipher, learner="svm", cycles=20, rows_seed=0, min_batch=8, **faults):
    rows = blobs(sizes.sum(), seed=rows_seed)
    rows.dense[np.random.default_rng(rows_seed).random(rows.dense.shape) < 0.1] = np.nan
    holdings, options = Holdings(rows, bounds_of(sizes)), Options(min_batch, cipher)
    return run(network_of(holdings, learner, kind=Recorded, options=options, **faults), cycles)


def in_the_clear(network):
    """Every byte but for the ciphertext."""
    return [
        (batch.kind, name, array.tobytes())
        for batch in network.sent
        for name, array in {"from": batch.senders, "to": batch.receivers, **batch.body}.items()
        if not (name == "vector" and batch.kind.endswith(("-share", "-sum")))
    ]


@pytest.mark.parametrize("learner", ["svm", "logistic", "regression", "mlp", "kmeans"])
def test_with_the_sums_held_fixed_no_byte_in_the_clear_depends_on_rows(learner, same_keys):
    same_keys()
    first = recorded(FEW_ROWS, cipher := Fixed(), learner, drop=0.1)
    same_keys()
    second = recorded(FEW_ROWS, Fixed(cipher), learner, rows_seed=1, drop=0.1)
    assert {batch.kind for batch in first.sent} == set(first.nodes.layouts)
    assert first.nodes.ages.min() > 0
    assert in_the_clear(first) == in_the_clear(second)


@pytest.mark.parametrize("learner", ["svm", "pegasos"])
def test_otherwise_some_do(learner, same_keys):
    runs = []
    for seed in range(2):
        same_keys()
        runs.append(in_the_clear(recorded(FEW_ROWS, X25519Cipher(), learner, 8, rows_seed=seed)))
    assert runs[0] != runs[1]


@pytest.mark.parametrize("cipher", [X25519Cipher, NoCipher])
def test_shares_and_their_sums_look_uniform(cipher, same_keys):
    same_keys()
    network = recorded(FEW_ROWS, cipher())
    for kind in ("gradient-share", "gradient-sum", "survey-share", "survey-sum"):
        counts = np.bincount(network.all(kind).body["vector"].view(np.uint8).ravel(), minlength=256)
        assert (chisquare(counts).pvalue > 1e-9) == (cipher is X25519Cipher), kind


@pytest.mark.parametrize(
    ("nodes", "min_batch", "faults"),
    [(9, 8, {"drop": 0.3}), (9, 20, {"drop": 0.1}), (40, 8, {"drop": 0.4, "delay": (0, 2)})],
)
def test_every_viewer_finds_min_batch_foreign_rows_in_a_sum(nodes, faults, min_batch):
    sizes = np.resize([1, 1, 2, 0, 1, 5, 30, 1, 19], nodes)
    network = recorded(sizes, X25519Cipher(), cycles=30, min_batch=min_batch, **faults)
    giver_of = {}
    for batch in network.sent:
        if batch.kind.endswith("-share"):
            giver_of.update(zip(map(bytes, batch.body["tag"]), batch.senders, strict=True))
    sums = [batch for batch in network.sent if batch.kind.endswith("-sum") and len(batch)]
    assert sums
    for batch in sums:
        assert (batch.senders != batch.receivers).all()  # The collector cannot open it.
        for tags, count in zip(batch.body["tags"], batch.body["givers"], strict=True):
            rows = sizes[list({giver_of.pop(bytes(tag)) for tag in tags[:count]})]
            assert rows.sum() - rows.max() >= min_batch


def test_rows_that_cannot_be_covered_are_never_opened():
    network = recorded(np.array([1, 1, 1, 7, 1, 1, 2]), X25519Cipher())
    kinds = {batch.kind for batch in network.sent}
    assert "survey-share" in kinds
    assert not kinds & {"survey-sum", "gradient-sum", "model"}


def test_in_a_small_cluster_sums_wait_for_lost_shares():
    """Else a collector could solve for the rows that some of its sums lack."""
    network = recorded(np.resize([1, 1, 1, 0], 16), NoCipher(), cycles=60, drop=0.1)
    givers = network.all("gradient-sum").body["givers"]
    assert len(givers) > 10
    assert np.mean(givers == 16) > 0.9


def test_the_estimators_read_the_rows_of_pegasos():
    rows = blobs(1000, gap=1)
    rows = replace(rows, dense=(rows.dense - rows.dense.mean(axis=0)) / rows.dense.std(axis=0))
    leaks = measure(make_learner("pegasos", Shape(6, 0, 2)), rows, Setting(16, 8, 10))
    assert leaks["row"].excess > 0.3
