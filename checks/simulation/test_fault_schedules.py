"""Seeded random faults, then calm. A failing seed replays exactly."""

import numpy as np
import pytest

from peer.simulation import measures
from peer.simulation.scenario import Scenario
from tests.networks import blobs, central_error, loss, network_of, run

TEST = blobs(1000, seed=10**6)


def random_faults(rng):
    def maybe(fault, none):
        return fault if rng.random() < 0.6 else none

    return Scenario(
        drop=maybe(rng.uniform(0, 0.9), 0),
        delay=maybe((0, rng.uniform(0, 12)), (0, 0)),
        online=maybe(rng.uniform(0.3, 1), 1),
        session=rng.uniform(0.5, 20),
        partition=maybe((0, 10**9), (0, 0)),
    )


def assert_invariants(nodes):
    for node in range(nodes.count):
        peers = nodes.views.peers(node).tolist()
        assert node not in peers
        assert len(set(peers)) == len(peers) <= 20
        assert len(nodes.queue_of(node)["weights"]) <= 10
    assert all(np.isfinite(array).all() for array in nodes.directions(np.arange(nodes.count)))


@pytest.mark.parametrize("seed", range(60))
def test_the_network_keeps_its_invariants_and_converges_after_healing(seed):
    rng = np.random.default_rng(seed)
    count, train = int(rng.choice([6, 16, 40, 100])), blobs(400, seed=seed)
    network = run(network_of(train, nodes=count, seed=seed), 1)
    ready = set()
    for _ in range(rng.integers(1, 5)):
        network.scenario, network.side = random_faults(rng), rng.random(count) < rng.random()
        assert_invariants(run(network, rng.integers(5, 30)).nodes)
        assert all(map(network.nodes.ready, ready))
        ready = set(filter(network.nodes.ready, range(count)))
    network.scenario = Scenario()
    assert_invariants(run(network, 100).nodes)
    assert measures.connectivity(network.nodes.views.entries, network.online) == 1
    assert loss(network, TEST) < central_error(train, TEST) + 0.025
