"""Generated data, and simulated networks to learn it."""

import numpy as np

from peer.gossip import Options, make_nodes
from peer.models import make_learner
from peer.rows import Holdings, Rows, Shape, Sparse
from peer.simulation import measures
from peer.simulation.network import Network
from peer.simulation.scenario import Scenario
from peer.training import bfloat


def blobs(count, columns=6, classes=2, seed=0, gap=3.0):
    """Overlapping classes in columns of very different units. Every seed has the same centres."""
    world, rng = np.random.default_rng(99), np.random.default_rng(seed)
    centres = world.normal(size=(classes, columns))
    centres *= gap / np.linalg.norm(centres[0] - centres[1])
    y = rng.permutation(count) % classes
    x = centres[y] + rng.normal(size=(count, columns)) + world.uniform(-5, 5, columns)
    return Rows.of(x * 10 ** world.uniform(-3, 3, columns), y)


def documents(count, width=2048, words=16, seed=0):
    """Sparse rows, in which a quarter of the words are typical of the class."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(count) % 2
    indices = rng.integers(width, size=(count, words), dtype=np.int32)
    indices[:, : words // 4] = rng.integers(20, size=(count, words // 4)) + 20 * y[:, None]
    values = np.full(indices.size, words**-0.5, np.float32)
    sparse = Sparse(np.arange(count + 1) * words, indices.ravel(), values)
    return Rows(np.zeros((count, 0)), sparse, y.astype(float))


def network_of(rows, learner="svm", *, nodes=None, shape=None, seed=0, kind=Network, **faults):
    """`rows` is dealt evenly, by default one to a node, unless it is Holdings already."""
    holdings = rows if isinstance(rows, Holdings) else Holdings.evenly(rows, nodes or len(rows))
    outputs = 1 if learner == "regression" else int(holdings.rows.y.max()) + 1
    shape = shape or Shape(holdings.rows.dense.shape[1], 0, outputs)
    rng = np.random.default_rng(seed)
    options = faults.pop("options", Options())
    core = make_nodes(
        make_learner(learner, shape, faults.pop("merge", None)), holdings, rng, options
    )
    return kind(core, Scenario(**faults), rng)


def run(network, cycles):
    for _ in range(cycles):
        network.run_cycle()
    return network


def loss(network, test):
    """Of the current model, averaged over some nodes that are not the first."""
    count = network.nodes.count
    return measures.losses(network.nodes, np.arange(count - 1, -1, -(count // 16 or 1)), test)[0]


def central_error(train, test):
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(train.dense, train.y)
    return 1 - model.score(test.dense, test.y)


def times(field, factor):
    """A liar's change to the body of a message."""

    def lie(body):
        packed = body[field].dtype == np.uint16
        values = bfloat.widen(body[field]) if packed else body[field]
        values = ((values + (values == 0)) * factor).astype(values.dtype)
        return {field: bfloat.narrow(values) if packed else values}

    return lie
