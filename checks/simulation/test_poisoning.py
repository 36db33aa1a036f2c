"""Members whose lies are plausible. benchmarks/poisoning.py measures them on public data."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.liars import ATTACKS, STEERING, Poisoned
from peer import tuning
from peer.rows import Holdings
from peer.simulation.network import Network
from tests.networks import blobs, central_error, loss, network_of, run

WORLD = {"columns": 12, "classes": 4, "gap": 4}
TRAIN, TEST = blobs(4000, **WORLD), blobs(3000, seed=1, **WORLD)


def error_under(attack):
    return loss(run(Poisoned(network_of(TRAIN, nodes=100).nodes, attack), 100), TEST)


@pytest.fixture(scope="module")
def honest():
    return error_under({})


@pytest.mark.parametrize("name", ATTACKS)
def test_two_members_of_a_hundred_cost_two_points_at_most(honest, name):
    assert error_under(ATTACKS[name]) < honest + 0.02


def test_clipping_takes_most_of_the_force_from_a_steered_sum(honest, monkeypatch):
    attack = STEERING["shares that steer their sums"]
    clipped = error_under(attack) - honest
    monkeypatch.setattr(tuning, "RADIUS", 1e6)
    assert clipped < (error_under(attack) - honest) / 3


def test_the_only_two_sites_that_have_a_class_are_not_shut_out():
    own, others = (np.flatnonzero(which) for which in (TRAIN.y == 0, TRAIN.y > 0))
    rows = TRAIN[np.r_[own[:60], others[:2940]]]
    test = TEST[np.flatnonzero(TEST.y == 0)]
    network = run(network_of(Holdings.evenly(rows, 100)), 150)
    assert loss(network, test) < central_error(rows, test) + 0.15


def test_where_one_member_spoils_every_sum_the_model_stays_and_every_node_counts_them():
    class Spoiling(Network):
        spoils = False

        def _deliver(self, batch):
            if self.spoils and batch.kind.endswith("-share"):
                garbage = batch.body["vector"] + np.int32(12345) * (batch.senders == 0)[:, None]
                batch = replace(batch, body={**batch.body, "vector": garbage})
            return super()._deliver(batch)

    network = run(network_of(TRAIN[np.argsort(TRAIN.y)], nodes=4, kind=Spoiling), 100)
    network.spoils = True
    before, ages = loss(run(network, 10), TEST), network.nodes.ages.max()
    assert loss(run(network, 200), TEST) == pytest.approx(before, abs=0.003)
    assert network.nodes.ages.max() < ages + 20
    assert network.nodes.spoiled > 4 * 150
