"""A member of a cluster of 16 reads what is sent to it, and tries to rebuild the others' rows.

A miss is the root mean square of guess − row, in the cluster's spread of each feature.
"""

from collections import defaultdict

import numpy as np
import pytest

from peer.rows import Rows, Shape
from tests.networks import Tapped, blobs, documents, network_of, run

NODES, COLUMNS = 16, 8
WORLD = blobs(4000, COLUMNS, gap=1).dense
CENTRE, SPREAD = WORLD.mean(axis=0), WORLD.std(axis=0)


def tapped(learner, cycles, seed):
    rows = blobs(NODES, COLUMNS, seed=seed, gap=1)
    return run(network_of(rows, learner, seed=seed, kind=Tapped), cycles), rows


def offset(guess, rows, victim):
    return (guess - rows.dense[victim]) / rows.dense.std(axis=0)


def miss(offsets):
    return np.sqrt(np.mean(np.square(offsets)))


def as_row(direction):
    """The attacker is told the true scaling, and stretches a direction to a row's length."""
    return CENTRE + SPREAD * direction * np.sqrt(COLUMNS) / max(np.linalg.norm(direction), 1e-30)


def readings(model, baseline, sign):
    """A guess from each field that a row moves. The attacker is told the label's sign, too."""
    moved = {name: model[name] - baseline[name] for name in ("mean", "velocity", "weights")}
    return {
        "mean": as_row(moved["mean"][:COLUMNS] / SPREAD),
        "velocity": as_row(sign * moved["velocity"][0, :COLUMNS]),
        "weights": as_row(sign * moved["weights"][0, :COLUMNS]),
    }


def mean_of(models):
    return {name: np.mean([model[name] for model in models], axis=0) for name in models[0]}


def test_the_first_message_of_pegasos_is_the_row():
    network, rows = tapped("pegasos", 1, seed=0)
    first = {v: ms[0]["weights"][0] for (_, v), ms in network.heard.items() if ms[0]["age"] == 1}
    guesses = {v: weights * 1e-4 * (2 * rows.y[v] - 1) for v, weights in first.items()}
    assert len(guesses) > 4
    assert miss([offset(guess, rows, victim) for victim, guess in guesses.items()]) < 1e-4


def first_message(network, member, victim):
    first = network.heard[member, victim][0]
    return first, {"mean": np.resize(CENTRE, len(first["mean"])), "velocity": 0, "weights": 0}


def mean_of_many(network, member, victim):
    """What sets the victim's models apart from all that the member has heard."""
    everything = [m for (to, _), models in network.heard.items() if to == member for m in models]
    return mean_of(network.heard[member, victim]), mean_of(everything)


@pytest.mark.parametrize("learner", ["svm", "logistic", "regression"])
@pytest.mark.parametrize(
    ("attack", "cycles", "clusters"), [(first_message, 4, 12), (mean_of_many, 250, 1)]
)
def test_the_defaults_are_missed_by_a_spread(learner, attack, cycles, clusters):
    offsets, labels_found = defaultdict(list), []
    for seed in range(clusters):
        network, rows = tapped(learner, cycles, seed)
        for member, victim in network.heard:
            model, baseline = attack(network, member, victim)
            sign = 2 * rows.y[victim] - 1
            guesses = readings(model, baseline, sign) | {"mean as it is": model["mean"][:COLUMNS]}
            for name, guess in guesses.items():
                offsets[name].append(offset(guess, rows, victim))
            labels_found.append(sign * (model["velocity"] - baseline["velocity"])[0, -1] > 0)
    misses = {name: miss(found) for name, found in offsets.items()}
    # In the long run a model's mean is the cluster's, which misses by about a spread.
    assert misses.pop("mean as it is") >= 0.98
    assert min(misses.values()) >= 1
    assert np.mean(labels_found) < 0.75


def test_a_model_before_and_after_an_update_does_not_give_the_row():
    """The strongest case: the member knows all that went into the victim's model."""
    offsets = []
    for seed in range(10):
        network, rows = tapped("svm", 10, seed)
        nodes, everyone = network.nodes, np.arange(NODES)
        partners = (everyone + 1) % NODES
        before = nodes.learner.incoming(dict(nodes._send(everyone, partners)[0].body))
        (given,) = nodes._send(partners, everyone)
        nodes.deliver(given)
        after = nodes.learner.incoming(dict(nodes._send(everyone, partners)[0].body))
        known = [before["velocity"], nodes.learner.incoming(dict(given.body))["velocity"]]
        for victim in everyone:
            basis = np.column_stack([velocity[victim, 0] for velocity in known])
            sent = after["velocity"][victim, 0]
            rest = sent - basis @ np.linalg.lstsq(basis, sent)[0]
            offsets.append(offset(as_row((2 * rows.y[victim] - 1) * rest[:COLUMNS]), rows, victim))
    assert miss(offsets) >= 1


@pytest.mark.parametrize("learner", ["svm", "logistic", "regression"])
def test_what_a_young_node_serves_does_not_depend_on_its_row(learner):
    rows = blobs(NODES, COLUMNS)
    network = run(network_of(rows, learner), 8)
    (model,) = network.nodes._send(np.array([1]), np.array([0]))
    queues = []
    for own in rows[:1], Rows.of(3 * rows.dense[:1], 1 - rows.y[:1]):
        young = network_of(own, learner, shape=network.nodes.learner.shape).nodes
        for _ in range(3):
            young.deliver(model)
        queues.append(young.queue_of(0))
    assert len(queues[0]["weights"]) == 3
    np.testing.assert_equal(*queues)


def test_words_are_lost_among_decoys_of_their_own_size():
    rows = documents(NODES)
    nodes = network_of(rows, shape=Shape(0, 2048, 2)).nodes
    models = nodes.learner.start(np.zeros((NODES, 0)), np.zeros((NODES, 0)))
    nodes._update(np.arange(NODES), models)
    (sent,) = nodes._send(np.arange(NODES), np.arange(NODES)[::-1])
    velocities = nodes.learner.incoming(dict(sent.body))["velocity"][:, 0, 1:]
    assert np.mean((velocities.sum(axis=1) > 0) == rows.y) < 0.85
    for victim, words in enumerate(velocities):
        size = np.abs(words[rows[victim : victim + 1].sparse.indices]).min()
        assert (np.abs(words) == size).sum() > 5 * 16
