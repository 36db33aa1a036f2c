"""k-means by gossip: what it finds, and what a liar can do."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.cluster import hierarchy
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris

from peer.errors import InputError
from peer.models import make_learner, ward
from peer.rows import Holdings, Rows, Shape, Sparse
from peer.simulation.network import Network
from tests.networks import network_of, run, times

CENTRES = np.array([[0, 0, 0], [9, 0, 3], [0, 10, -4], [8, 9, 8]])
IRIS = load_iris().data


def points(count, seed=0, shares=None):
    rng = np.random.default_rng(seed)
    return CENTRES[rng.choice(4, count, p=shares)] + rng.normal(size=(count, 3))


TRAIN, TEST = points(200), points(1000, seed=1)


def cluster(x, k=4, **options):
    return network_of(Rows.of(x, np.zeros(len(x))), "kmeans", shape=shape(x, k), **options)


def shape(x, k):
    return Shape(x.shape[1], 0, k)


def inertia(network, rows):
    """The mean over some nodes."""
    nodes, learner = network.nodes, network.nodes.learner
    watched = range(0, nodes.count, nodes.count // 16 or 1)
    return np.mean([learner.loss(learner.answer(nodes.queue_of(n), rows), rows) for n in watched])


def central(train, test, k):
    return -KMeans(k, n_init=10, random_state=0).fit(train).score(test)


def ratio(network, train=TRAIN, test=TEST):
    """Our inertia over that of scikit-learn on the pooled rows."""
    return inertia(network, Rows.of(test)) / central(
        train, test, network.nodes.learner.shape.outputs
    )


# What it finds


def test_fifteen_clusters_are_found_as_well_as_by_scikit_learn():
    rng = np.random.default_rng(0)
    centres = 10 * rng.permutation(np.indices((5, 5)).reshape(2, -1).T)[:15]
    x = centres[rng.integers(15, size=4000)] + 1.5 * rng.normal(size=(4000, 2))
    assert ratio(run(cluster(x[1000:], 15, nodes=16), 100), x[1000:], x[:1000]) < 1.02


@pytest.fixture(scope="module")
def honest():
    return run(cluster(TRAIN), 100)


def test_one_row_a_node(honest):
    assert ratio(honest) < 1.06
    assert honest.nodes.rejected < 0.005 * honest.messages


def test_nodes_give_a_cluster_the_same_number(honest):
    nodes = honest.nodes
    answers = [nodes.learner.answer(nodes.queue_of(n), Rows.of(CENTRES)) for n in range(0, 200, 9)]
    (numbers,) = {tuple(answer["cluster"]) for answer in answers}
    assert sorted(numbers) == [0, 1, 2, 3]


def test_iris_on_18_nodes():
    x = np.random.default_rng(0).permutation(IRIS)
    assert ratio(run(cluster(x[30:], 3, nodes=18), 100), x[30:], x[:30]) < 1.1


def test_uneven_nodes_that_each_see_one_region_or_nothing():
    x = TRAIN[np.argsort(TRAIN @ [1, 2, 0])]
    holdings = Holdings(Rows.of(x, np.zeros(200)), np.array([0, 0, 1, 3, 20, 20, 60, 120, 200]))
    assert ratio(run(network_of(holdings, "kmeans", shape=shape(x, 4)), 80)) < 1.03


def test_a_rare_cluster_is_found():
    train, test = (points(800, seed, [0.5, 0.3, 0.18, 0.02]) for seed in (0, 1))
    assert ratio(run(cluster(train, nodes=8), 80), train, test) < 1.03


@pytest.mark.parametrize(("factor", "shift"), [(1, 1.7e9), (1e-20, 0), (1e28, 0)])
def test_units_do_not_matter(factor, shift):
    plain = ratio(run(cluster(TRAIN, nodes=8), 40))
    moved = run(cluster(TRAIN * factor + shift, nodes=8), 40)
    scaled_back = inertia(moved, Rows.of(TEST * factor + shift)) / factor**2
    assert scaled_back / central(TRAIN, TEST, 4) == pytest.approx(plain, rel=0.01)


def test_gaps_and_a_constant_column():
    train, test = (np.column_stack([x, np.full(len(x), 7)]) for x in (TRAIN, TEST))
    gappy = np.where(np.random.default_rng(0).random(train.shape) < 0.2, np.nan, train)
    networks = (run(cluster(gappy, nodes=10, seed=seed), 80) for seed in range(4))
    assert np.mean([ratio(network, train, test) for network in networks]) < 1.1


def categories(count, seed):
    """Three kinds of row with four categories each, a fifth of them at random: rows and matrix."""
    rng = np.random.default_rng(seed)
    indices = 16 * np.arange(4) + rng.integers(3, size=(count, 1))
    indices += rng.integers(13, size=indices.shape) * (rng.random(indices.shape) < 0.2)
    ones = np.ones(indices.size, np.float32)
    sparse = Sparse(4 * np.arange(count + 1), indices.ravel().astype(np.int32), ones)
    return Rows(np.zeros((count, 0)), sparse, np.zeros(count)), np.eye(64)[indices].sum(axis=1)


def test_hashed_columns():
    (train, train_x), (test, test_x) = categories(150, 0), categories(500, 1)
    network = run(network_of(train, "kmeans", shape=Shape(0, 64, 3)), 100)
    assert inertia(network, test) / central(train_x, test_x, 3) < 1.1


def test_an_old_cluster_stays_good_and_follows_new_data():
    network = run(cluster(TRAIN, nodes=8), 50)
    network.nodes.ages[:] = 1e6
    assert ratio(run(network, 150)) < 1.02
    train, test = 20 - TRAIN[:, ::-1], 20 - TEST[:, ::-1]
    network.nodes.holdings = Holdings.evenly(Rows.of(train), 8)
    assert ratio(run(network, 150), train, test) < 1.03


def test_answers_are_the_nearest_centroid_over_the_columns_present():
    centroids = 1.7e9 + np.array([[[0, 0], [3, 4]]])
    rows = Rows.of(1.7e9 + np.array([[3, 3], [np.nan, 1], [-3, -4]]))
    answer = make_learner("kmeans", Shape(2, 0, 2)).answer({"centroids": centroids}, rows)
    assert answer["cluster"].tolist() == [1, 0, 0]
    np.testing.assert_allclose(answer["distance"], [1, 1, 5])


def test_joining_is_wards_method():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(5, 20, 3)), rng.integers(1, 4, (5, 20))
    for each, counts, members in zip(x, weights, ward.join(x, weights * 1.0, 6), strict=True):
        tree = hierarchy.ward(np.repeat(each, counts, axis=0))
        expected = hierarchy.fcluster(tree, 6, "maxclust")[np.cumsum(counts) - 1]
        np.testing.assert_array_equal(members.T @ members, expected[:, None] == expected)


def test_too_many_clusters_are_refused_but_can_be_served():
    learner = make_learner("kmeans", Shape(2, 0, 50_000))
    assert learner.published_layout["centroids"][1] == (50_000, 2)
    with pytest.raises(InputError, match="1,000 clusters at most"):
        learner.check()


def test_a_small_network_has_no_centroid_for_each_row():
    x = np.random.default_rng(0).normal(size=(16, 6))
    nodes = run(cluster(x, 2), 150).nodes
    model, scaling = nodes.learner.named(nodes.directions(np.arange(1))), nodes.models.scaling
    places = scaling.mean[0] + scaling.scale[0] * model["places"][0]
    assert np.sqrt(np.square(x[:, None] - places).mean(axis=2)).min() > 0.15


# What a liar can do


LIES = [
    times("weights", np.nan),
    times("weights", 1e9),
    times("weights", -20),
    times("lead", 1000),
    times("mean", 1e6),
    times("scale", 1e6),
    times("minima", 1e-9),
    times("age", 1e12),
    times("age", 1e3),
]


class Lying(Network):
    """One node in a hundred tells the lies in turn."""

    def _deliver(self, batch):
        bad = batch.senders % 100 == 1
        if batch.kind == "model" and bad.any():
            body = {name: array.copy() for name, array in batch.body.items()}
            for name, told in LIES[self.cycle % len(LIES)](body).items():
                body[name][bad] = told[bad]
            batch = replace(batch, body=body)
        return super()._deliver(batch)


def test_liars_cost_little(honest):
    network = run(cluster(TRAIN, kind=Lying), 150)
    assert network.nodes.rejected > 100
    assert ratio(network) < ratio(honest) + 0.02


@pytest.mark.parametrize(("nodes", "cycles", "most"), [(200, 100, 1.06), (10, 100, 1.03)])
def test_one_wild_row_does_no_harm(nodes, cycles, most):
    x = TRAIN.copy()
    x[3] = 1e12
    assert ratio(run(cluster(x, nodes=nodes), cycles)) < most
