import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from peer.gossip import Options
from peer.simulation import measures
from tests.networks import blobs, loss, network_of, run

ROWS = blobs(1000)


def receipts(network):
    return (network.nodes.visits - 1).sum()


def test_every_node_sends_one_model_a_cycle_and_all_arrive():
    network = run(network_of(ROWS, "pegasos"), 10)
    assert network.messages == receipts(network) == 10_000


def test_drop_loses_its_share():
    assert receipts(run(network_of(ROWS, "pegasos", drop=0.5), 10)) == pytest.approx(5000, rel=0.05)


def test_delay_holds_messages_for_the_stated_time():
    network = run(network_of(ROWS, "pegasos", delay=(2, 6)), 2)
    assert receipts(network) == 0
    assert receipts(run(network, 8)) == pytest.approx(6000, rel=0.05)


def test_churn_keeps_the_stated_share_online():
    network = run(network_of(ROWS, "pegasos", online=0.8), 30)
    assert network.online.mean() == pytest.approx(0.8, abs=0.05)
    assert network.messages == pytest.approx(24_000, rel=0.05)


@pytest.mark.parametrize("count", [16, 300])
def test_halves_mix_within_30_cycles_of_a_partition_of_200(count):
    network = run(network_of(ROWS[:count], "pegasos", partition=(10, 210)), 210)
    views = network.nodes.views.entries
    assert measures.connectivity(views, network.online) == 0.5
    run(network, 30)
    across = network.side[views] != network.side[:, None]
    assert across[views >= 0].mean() > 0.35


def test_connectivity_agrees_with_scipy():
    rng = np.random.default_rng(0)
    for _ in range(50):
        views, online = rng.integers(-40, 60, (60, 2)).clip(-1), rng.random(60) < 0.8
        nodes, places = np.nonzero((views >= 0) & online[:, None] & online[views])
        graph = coo_array((np.ones(len(nodes)), (nodes, views[nodes, places])), (60, 60))
        sizes = np.bincount(connected_components(graph, directed=False)[1][online])
        assert measures.connectivity(views, online) == sizes.max() / online.sum()


def test_a_newcomer_predicts_well_within_ten_cycles():
    network = network_of(ROWS[:200])
    late = np.arange(200) == 199
    churn, network._churn = network._churn, lambda: np.logical_not(late, out=network.online)
    test = blobs(2000, seed=1)
    settled = loss(run(network, 100), test)
    network._churn = churn
    run(network, 10)
    assert measures.losses(network.nodes, np.array([199]), test)[1] < min(settled, 0.1) + 0.03


def test_settled_nodes_seldom_ask_for_a_model():
    network = run(network_of(ROWS[:300]), 60)
    before = network.messages
    assert run(network, 20).messages - before < 1.1 * 20 * 300


def test_rows_of_a_large_network_are_said_to_wait_only_where_no_sum_covers_them():
    healthy = network_of(ROWS)
    assert not any(run(healthy, 5).nodes.uncovered_rows() for _ in range(10))
    starved = network_of(ROWS[:60], options=Options(min_batch=64))
    assert run(starved, 15).nodes.uncovered_rows() == 60
