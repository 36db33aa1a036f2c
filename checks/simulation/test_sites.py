"""Clusters that could be wrong while they look healthy: sites that differ, come, go and change."""

from dataclasses import replace

import numpy as np
import pytest

from peer.daemon.site import compare
from peer.rows import Holdings, Rows, Shape, bounds_of
from peer.simulation.network import Network
from peer.simulation.scenario import Scenario
from tests.networks import blobs, central_error, loss, network_of, run

TEST = blobs(3000, seed=1)


def holdings_of(*sites):
    return Holdings(Rows.join(sites), bounds_of(np.array([len(site) for site in sites])))


def answer(network, node, rows):
    return network.nodes.learner.answer(network.nodes.queue_of(node), rows)


def error(network, node, rows=TEST):
    return network.nodes.learner.loss(answer(network, node, rows), rows)


class Gated(Network):
    """Only the nodes that are `up` run, and each ticks once in so many `periods`."""

    up, periods = True, 1

    def _chunks(self, nodes):
        due = np.broadcast_to(self.cycle % self.periods == 0, self.nodes.count)
        return super()._chunks(nodes[due[nodes]])

    def _churn(self):
        super()._churn()
        self.online &= self.up


@pytest.mark.parametrize("learner", ["svm", "logistic"])
@pytest.mark.parametrize("apart", [150, 1e6])
@pytest.mark.parametrize("cycles_alone", [0, 60])
def test_sites_with_distant_dates_and_different_classes_reach_one_model(
    learner, apart, cycles_alone
):
    def site(number, seed):
        rows = blobs(300, classes=3, gap=8, seed=seed)
        rows = rows[np.flatnonzero(rows.y != number)]
        days = 19_700 + apart * number + np.random.default_rng(seed).uniform(0, 30, len(rows))
        return replace(rows, dense=np.column_stack([rows.dense, days]))

    train, test = (holdings_of(*(site(n, seed + n) for n in range(3))) for seed in (0, 10))
    network = network_of(train, learner)
    for node in range(3 * bool(cycles_alone)):  # Each on its own first, as when they start apart.
        for _ in range(cycles_alone):
            network.nodes.tick(np.array([node]))
    run(network, 60)
    central = central_error(train.rows, test.rows)
    assert max(error(network, node, test.rows) for node in range(3)) < central + 0.01


@pytest.mark.parametrize("learner", ["regression", "svm", "kmeans"])
def test_the_model_stays_as_it_was_when_only_relays_are_left(learner):
    rows = blobs(400)
    network = run(network_of(holdings_of(rows[:200], rows[200:], *[rows[:0]] * 3), learner), 100)
    before = error(network, 4)
    network.nodes.holdings = Holdings.evenly(rows[:0], 5)
    assert error(run(network, 300), 4) == pytest.approx(before, rel=0.05)


def test_a_site_with_inverted_labels_is_the_one_that_disagrees():
    sites = [blobs(300, seed=seed) for seed in range(4)]
    sites[2] = replace(sites[2], y=1 - sites[2].y)
    nodes = run(network_of(holdings_of(*sites)), 100).nodes
    verdicts = [
        compare(nodes.learner, nodes.queue_of(node), rows, nodes.quality(node))
        for node, rows in enumerate(sites)
    ]
    assert [verdict["disagrees"] for verdict in verdicts] == [False, False, True, False]


@pytest.mark.parametrize("seed", range(3))
def test_a_crowd_of_newcomers_sets_no_trained_node_back_and_is_soon_ready(seed):
    world = {"columns": 16, "classes": 6, "gap": 5}
    test = blobs(3000, seed=1, **world)
    network = network_of(blobs(3000, **world), nodes=30, kind=Gated, seed=seed)
    network.up = np.arange(30) < 3
    network.nodes.views.introduce(np.arange(30), np.tile(np.arange(3), (30, 1)))
    run(network, 150)
    before = max(error(network, node, test) for node in range(3))
    network.up = True
    for cycle in range(1, 30):
        run(network, 1)
        settled = [node for node in range(30) if network.nodes.is_settled(node)]
        assert max(error(network, node, test) for node in range(3)) < before + 0.01
        assert max(error(network, node, test) for node in settled) < before + 0.02
        assert cycle < 10 or len(settled) == 30


@pytest.mark.parametrize("count", [3, 16, 60])
def test_a_newcomer_is_ready_within_five_cycles_at_the_clusters_error(count):
    network = network_of(blobs(3000), nodes=count, kind=Gated)
    network.up = np.arange(count) > 0
    before = error(run(network, 100), 1)
    network.up = True
    network.nodes.views.introduce(np.arange(1), np.array([[1]]))
    assert run(network, 5).nodes.is_settled(0)
    assert error(network, 0) < before + 0.01


def test_a_newcomer_that_runs_five_times_faster_than_its_only_peer_shares_its_model():
    rows, test = blobs(600, classes=3, gap=8), blobs(3000, classes=3, gap=8, seed=1)
    sites = holdings_of(*(rows[np.flatnonzero(rows.y != lacking)] for lacking in range(2)))
    network = network_of(sites, kind=Gated)
    network.up, network.periods = np.array([True, False]), np.array([5, 1])
    run(network, 100).up = True
    network.nodes.views.introduce(np.arange(2), np.array([[1], [0]]))
    run(network, 5 * 60)
    assert max(error(network, node, test) for node in range(2)) < central_error(rows, test) + 0.01


@pytest.mark.parametrize("nodes", [1, 4, 30])
@pytest.mark.parametrize("learner", ["svm", "regression"])
def test_a_column_that_was_in_a_much_larger_unit_is_learnt_again(learner, nodes):
    train, test = (blobs(count, columns=2, seed=count) for count in (900, 3000))
    right = loss(run(network_of(train, learner, nodes=nodes), 100), test)
    network = network_of(replace(train, dense=train.dense * 1e4), learner, nodes=nodes)
    run(network, 100).nodes.holdings = Holdings.evenly(train, nodes)
    assert loss(run(network, 200), test) < right + 0.01


def test_a_restart_brings_no_noise_back():
    network = run(network_of(blobs(16), "logistic"), 200)
    nodes, served = network.nodes, network.nodes.queue_of(0)["weights"][-1]
    noise = np.linalg.norm(nodes.directions(np.arange(1)) - served)
    nodes.restore(nodes.snapshot())
    assert np.linalg.norm(run(network, 3).nodes.queue_of(0)["weights"][-1] - served) < noise / 2


@pytest.mark.parametrize("from_the_start", [True, False])
def test_a_column_that_has_long_stuck_is_learnt_again_within_100_cycles(from_the_start):
    train, test = (blobs(count, columns=2, seed=count) for count in (600, 3000))
    stuck = replace(train, dense=np.column_stack([np.full(600, 7.0), train.dense[:, 1]]))
    network = network_of(stuck if from_the_start else train, nodes=2)
    run(network, 50).nodes.holdings = Holdings.evenly(stuck, 2)
    run(network, 1500).nodes.holdings = Holdings.evenly(train, 2)
    assert loss(run(network, 100), test) < central_error(train, test) + 0.01


@pytest.mark.parametrize("nodes", [1, 4, 200])
def test_regression_follows_a_heavy_tail(nodes):
    km = np.random.default_rng(0).lognormal(1, 0.8, (1000, 1))
    network = run(network_of(Rows.of(km, 3 * km[:, 0]), "regression", nodes=nodes), 150)
    assert answer(network, 0, Rows.of([[100]]))["value"][0] == pytest.approx(300, rel=0.02)


@pytest.mark.parametrize("learner", ["svm", "logistic"])
@pytest.mark.parametrize(("classes", "nodes"), [(2, 4), (5, 4), (2, 300)])
def test_confidence_is_the_chance_of_being_right(learner, classes, nodes):
    train, test = (blobs(3000, classes=classes, gap=2, seed=seed) for seed in (0, 1))
    said = answer(run(network_of(train, learner, nodes=nodes), 80), 0, test)
    bins = np.minimum(10 * said["confidence"], 9).astype(int)
    surplus = np.bincount(bins, said["confidence"] - (said["label"] == test.y))
    assert np.abs(surplus).sum() / len(test) < 0.05
    assert said["votes"].mean() > said["confidence"].mean() + 0.1


def test_the_network_knows_its_quality_and_that_it_misses_a_rare_class():
    rows = blobs(20_000, gap=1)
    rows = rows[np.flatnonzero((rows.y == 0) | (np.arange(20_000) < 120))]
    network = run(network_of(rows[np.random.default_rng(0).permutation(len(rows))], nodes=4), 100)
    quality = network.nodes.quality(1)
    assert quality["rows"] == pytest.approx(len(rows), rel=0.03)
    assert quality["error"] == pytest.approx(error(network, 1, rows), abs=0.002)
    assert quality["majority_error"] == pytest.approx(rows.y.mean(), abs=0.002)
    assert quality["recall"][1] < 0.2 < 0.99 < quality["recall"][0]


@pytest.mark.parametrize("seed", range(12))
def test_sites_that_differ_join_restart_and_change_end_near_central_learning(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([4, 8, 24]))

    def site():
        size = int(rng.choice([1, 5, 50, 500, 100_000 if count == 4 else 2000]))
        rows = blobs(max(2 * size, 8), classes=3, seed=int(rng.integers(10**6)))
        rows = rows[np.flatnonzero(rows.y != rng.integers(4))[:size]]
        return replace(rows, dense=rows.dense + rng.normal(size=6) * TEST.dense.std(axis=0) / 2)

    sites = [blobs(500, classes=3, seed=seed), blobs(500, classes=3, seed=seed + 99)]
    sites += [site() for _ in range(count - 2)]
    network = network_of(holdings_of(*sites), shape=Shape(6, 0, 3), kind=Gated, seed=seed)
    nodes, blank = network.nodes, network.nodes.snapshot()
    for _ in range(3):
        network.up = (rng.random(count) < 0.7) | (np.arange(count) < 2)
        network.scenario = Scenario(drop=rng.uniform(0, 0.5), delay=(0, rng.uniform(0, 3)))
        network.periods = rng.choice([1, 1, 1, 2, 5], count)
        run(network, rng.integers(10, 40))
        changed = rng.integers(2, count)
        sites[changed] = site() if rng.random() < 0.7 else sites[changed][:0]
        nodes.holdings = holdings_of(*sites)
        state = nodes.snapshot()
        for name, array in state.items():  # It restarts without state.
            array[changed] = blank[name][changed]
        nodes.restore(state)
    network.up, network.periods, network.scenario = True, 1, Scenario()
    rows = nodes.holdings.rows
    rows = rows[rng.permutation(len(rows))[:20_000]]
    bound = central_error(rows, rows) + 0.01
    for rounds in range(12):
        run(network, 25)
        errors = [error(network, node, rows) for node in range(count) if nodes.is_settled(node)]
        assert max(errors, default=0) < min(errors, default=0) + 0.15
        if rounds >= 4 and max(errors) < bound:
            break
    assert len(errors) == count
    assert max(errors) < bound


def test_a_site_that_has_long_been_alone_takes_the_model_of_a_younger_cluster():
    rows, test = blobs(1000, classes=3), blobs(3000, classes=3, seed=1)
    own = rows[np.flatnonzero(rows.y[:200] < 2)]
    sites = holdings_of(own, *(rows[start : start + 200] for start in range(200, 1000, 200)))
    network = network_of(sites, kind=Gated)
    for up, cycles in (np.arange(5) == 0, 500), (np.arange(5) > 0, 50):
        network.up = up
        run(network, cycles)
    network.up = True
    network.nodes.views.introduce(np.arange(5), np.tile(np.arange(5), (5, 1)))
    assert error(run(network, 150), 0, test) < central_error(sites.rows, test) + 0.01


def test_a_few_sentinels_set_no_scale():
    train, test = (blobs(count, columns=2, seed=count) for count in (600, 3000))
    central = central_error(train, test)
    train.dense[:3] = 1e9
    assert loss(run(network_of(train, nodes=3), 100), test) < central + 0.01


def test_a_good_regression_knows_its_rmse_and_accuses_no_site():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 1))
    network = run(
        network_of(Rows.of(x, 30 * x[:, 0] + rng.normal(size=600)), "regression", nodes=3), 100
    )
    for _ in range(5):
        nodes = run(network, 16).nodes
        assert nodes.quality(0)["rmse"] == pytest.approx(1, rel=0.3)
        assert not compare(nodes.learner, nodes.queue_of(0), nodes.holdings[0], nodes.quality(0))[
            "disagrees"
        ]


def test_a_node_with_no_rows_spoils_no_sum_under_class_weights():
    network = network_of(holdings_of(blobs(200), blobs(200, seed=2), TEST[:0]))
    network.nodes.learner.class_weight = "balanced"
    assert loss(run(network, 60), TEST) < central_error(TEST, TEST) + 0.02
    assert not network.nodes.spoiled


def test_a_column_that_is_constant_at_some_sites_and_far_off_at_others_ruins_no_regression():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(800, 4))
    x[:400, 3], x[400:, 3] = 0, x[400:, 3] + 5e4
    rows = Rows.of(x, x[:, 0] + x[:, 1] + rng.normal(size=800) / 10)
    network = run(network_of(rows, "regression", nodes=4, partition=(0, 60)), 60)
    errors = [error(run(network, 10), 0, rows[:400]) for _ in range(15)]
    assert max(errors) < rows.y.std()
    assert errors[-1] < 0.15


def test_a_column_of_gaps_alone_is_served_with_numbers():
    rows = blobs(400)
    rows.dense[:, 2] = np.nan
    queue = run(network_of(rows, nodes=4), 30).nodes.queue_of(0)
    assert all(np.isfinite(array).all() for array in queue.values())


@pytest.mark.parametrize("learner", ["svm", "logistic"])
def test_classes_that_do_not_overlap_are_soon_worth_asking(learner):
    x = np.random.default_rng(0).normal(size=(600, 3))
    nodes = run(network_of(Rows.of(x, x[:, 0] + x[:, 1] > 0.8), learner, nodes=3), 60).nodes
    assert all(map(nodes.is_settled, range(3)))


def test_a_wide_network_settles():
    x = np.random.default_rng(0).normal(size=(400, 3))
    rows = Rows.of(x, x[:, 0] + x[:, 1] > 0.8)
    assert (
        loss(run(network_of(rows, "mlp", nodes=2, shape=Shape(3, 0, 2, (400, 400))), 150), rows)
        < 0.02
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_quality_figures_are_of_all_sites_where_each_has_one_class(seed):
    rows = blobs(1600)
    network = run(network_of(rows[np.argsort(rows.y)], nodes=16, seed=seed), 60)
    for node in range(16):
        assert network.nodes.quality(node)["majority_error"] == pytest.approx(0.5, abs=0.03)
