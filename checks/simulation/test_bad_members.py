"""One node in a hundred holds the key and lies, from the first cycle on."""

from dataclasses import replace

import numpy as np
import pytest

from peer.simulation.network import Network
from sampler.messages import Messages
from tests.networks import blobs, loss, network_of, run, times

TRAIN, TEST = blobs(500), blobs(3000, seed=1)
LIARS = np.arange(0, 500, 100)


def stuffed(body):
    invented = np.random.default_rng(body["peers"].sum() % 2**32).integers(10**6, 10**9, 20)
    return {"peers": body["peers"] * 0 + invented, "ages": body["ages"] * 0}


LIES = {
    "NaN": ("model", times("weights", np.nan)),
    "huge weights": ("model", times("weights", -1e9)),
    "large weights": ("model", times("weights", -100)),
    "large lead": ("model", times("lead", -1000)),
    "absurd age": ("model", times("age", 1e12)),
    "great age": ("model", times("age", 1e3)),
    "absurd mean": ("model", times("mean", 1e9)),
    "absurd scale": ("model", times("scale", 1e13)),
    "tiny scale": ("model", times("scale", 1e-13)),
    "no scale": ("model", times("scale", 0)),
    "absurd rows": ("model", times("minima", 1e-9)),
    "a spoiled share": ("gradient-share", times("vector", -77_777)),
    "a spoiled survey": ("survey-share", times("vector", -77_777)),
    "a huge gradient": ("gradient", times("gradient", -1e6)),
    "a wild survey": ("survey", times("mean", 1e9)),
    "stuffed views": ("view", stuffed),
}


def lying(kind, lie):
    class Lying(Network):
        def _deliver(self, batch):
            bad = np.isin(batch.senders, LIARS)
            if batch.kind.removesuffix("-reply") == kind and bad.any():
                told = batch[bad]
                told = replace(told, body={**told.body, **lie(told.body)})
                batch = Messages.join([batch[~bad], told])
            return super()._deliver(batch)

    return Lying


@pytest.fixture(scope="module")
def honest():
    return loss(run(network_of(TRAIN), 80), TEST)


@pytest.mark.parametrize("name", LIES)
def test_a_lie_costs_the_rest_under_a_point(honest, name):
    network = run(network_of(TRAIN, kind=lying(*LIES[name])), 80)
    assert loss(network, TEST) < honest + 0.01
    assert all(np.isfinite(array).all() for array in network.nodes.snapshot().values())


@pytest.mark.parametrize("name", ["NaN", "huge weights", "absurd age"])
def test_pegasos_turns_away_the_absurd(name):
    nodes = run(network_of(TRAIN, "pegasos", kind=lying(*LIES[name])), 30).nodes
    assert np.abs(nodes.models["weights"]).max() < 1e9
    assert nodes.ages.max() < 200


def test_honest_models_are_hardly_ever_turned_away():
    network = run(network_of(TRAIN), 80)
    assert network.nodes.rejected < network.messages / 200


def test_saying_it_three_times_does_not_help(honest):
    class Insisting(lying(*LIES["large weights"])):
        def _deliver(self, batch):
            again = batch[np.isin(batch.senders, LIARS) & (batch.kind == "model")]
            return super()._deliver(Messages.join([batch, again, again]))

    assert loss(run(network_of(TRAIN, kind=Insisting), 80), TEST) < honest + 0.01
