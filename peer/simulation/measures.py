"""What an observer with a test set sees of a simulated network."""

import numpy as np

from peer.gossip import Nodes
from peer.models import Batch
from peer.models.base import lengths, select
from peer.models.pegasos import Pegasos
from peer.rows import Array, Holdings, Rows, Shape

CENTRAL_RUNS = 10


def losses(nodes: Nodes, observed: Array, test: Rows) -> tuple[float, float]:
    """The mean loss of these nodes' current models, and of their queues' votes.

    A node that has no model yet answers as a blank one does.
    """
    learner = nodes.learner
    blank = learner.untrained()
    found = []
    for node in observed.tolist():
        scores = learner.scores(nodes.queue_of(node) if nodes.ready(node) else blank, test)
        found.append([learner.loss(learner.decide(s), test) for s in (scores[:, -1:], scores)])
    single, voted = np.mean(found, axis=0).tolist()
    return single, voted


def similarity(directions: Array) -> float:
    """The mean cosine over all pairs of models."""
    directions = directions.astype(np.float64)
    units = directions / np.maximum(lengths(directions), 1e-300)[:, None]
    pairs = len(units) * (len(units) - 1)
    products = np.square(units.sum(axis=0)).sum() - np.square(units).sum()
    return float(products / pairs) if pairs else 1.0


def connectivity(views: Array, online: Array) -> float:
    """The share of the online nodes that the largest connected part of the overlay holds."""
    nodes = np.flatnonzero(online)
    root = np.arange(len(views))
    for column in views.T:
        peers = column[nodes]
        linked = (peers >= 0) & (peers < len(views))
        linked[linked] = online[peers[linked]]
        ends = np.stack([nodes[linked], peers[linked]])
        while (ends := ends[:, root[ends[0]] != root[ends[1]]]).size:
            root[root[ends].max(axis=0)] = root[ends].min(axis=0)
            while ((further := root[root]) != root).any():
                root = further
        if (root[nodes] == root[nodes[:1]]).all():  # Usually after a few entries of each view.
            return 1.0
    return float(np.bincount(root[nodes]).max() / len(nodes))


class CentralPegasos:
    """The paper's baseline: Pegasos on the pooled rows, with one random row a cycle."""

    def __init__(self, shape: Shape, rows: Rows, rng: np.random.Generator) -> None:
        self._learner = Pegasos(shape)
        self._models = self._learner.blank(CENTRAL_RUNS)
        self._pool = Holdings.evenly(rows, len(rows))
        self._rng = rng

    def error_after(self, steps: int, test: Rows) -> float:
        """The mean over several runs, which go on from where the last call left them."""
        learner = self._learner
        for _ in range(steps - int(self._models["age"][0])):
            picks = self._rng.integers(len(self._pool), size=CENTRAL_RUNS)
            learner.update(self._models, Batch.draw(self._pool, picks, self._rng), self._rng)
        runs = (select(self._models, slice(run, run + 1)) for run in range(CENTRAL_RUNS))
        return float(np.mean([learner.loss(learner.answer(run, test), test) for run in runs]))
