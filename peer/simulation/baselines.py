"""What the same model achieves without gossip. Each meets as many rows a cycle as the nodes do."""

import numpy as np

from peer import tuning
from peer.gossip import Options, make_nodes
from peer.models import Batch, GradientLearner, Predictor
from peer.rows import Array, Holdings, Rows, Task, bounds_of, spans
from peer.simulation import measures
from peer.simulation.network import Network
from peer.simulation.scenario import Scenario
from peer.simulation.topology import FixedViews

FEDAVG_STEPS = (0.1, 0.5, 2.5)
_NUMBERS_AT_ONCE = 2**22


class Apart:
    """Nodes that hear of nobody, and so learn from their own rows, in `pace` periods a cycle."""

    def __init__(
        self, learner: Predictor, holdings: Holdings, rng: np.random.Generator, pace: int = 1
    ) -> None:
        views = FixedViews(len(holdings), np.zeros((0, 2), int), rng)
        self._nodes = make_nodes(learner, holdings, rng, Options(min_batch=1, views=views))
        self._network, self._pace = Network(self._nodes, Scenario(), rng), pace

    def loss_after(self, cycles: int, test: Rows) -> float:
        """The mean over the nodes, which go on from where the last call left them."""
        while self._network.cycle < cycles * self._pace:
            self._network.run_cycle()
        return measures.losses(self._nodes, np.arange(self._nodes.count), test)[0]


class FedAvg:
    """A server's mean of the sites' models after local SGD (McMahan and others, 2017).

    It is given every advantage: exact scaling, no noise, no faults, and the best of three step
    sizes as judged on the test rows.
    """

    def __init__(
        self, learner: GradientLearner, holdings: Holdings, rng: np.random.Generator
    ) -> None:
        self._learner, self._holdings, self._rng = learner, holdings, rng
        columns = np.ma.masked_invalid(learner.columns(holdings.rows), copy=False)
        self._mean, self._scale = (np.ma.filled(f(axis=0), 0) for f in (columns.mean, columns.std))
        self._weights = np.tile(learner.first, (len(FEDAVG_STEPS), 1))
        self._rounds = 0

    def loss_after(self, cycles: int, test: Rows) -> float:
        """After one round a cycle."""
        learner, holdings = self._learner, self._holdings
        sites = np.flatnonzero(np.diff(holdings.bounds))
        groups = np.array_split(sites, -(-len(sites) * len(learner.first) // _NUMBERS_AT_ONCE))
        for _ in range(self._rounds, cycles):
            for weights, size in zip(self._weights, FEDAVG_STEPS, strict=True):
                ends = (
                    holdings.sizes(g) @ self._descend(weights, size, g) for g in groups if len(g)
                )
                weights[:] = sum(ends) / len(holdings.rows)
        self._rounds = cycles
        models = (
            learner.publish(weights[None], self._mean[None], self._scale[None])
            for weights in self._weights
        )
        return float(np.nanmin([learner.loss(learner.answer(m, test), test) for m in models]))

    def _descend(self, start: Array, size: float, sites: Array) -> Array:
        learner, rows = self._learner, len(self._holdings.rows)
        batch, weights = (
            Batch.draw(self._holdings, sites, self._rng),
            np.tile(start, (len(sites), 1)),
        )
        scaling = {
            name: np.tile(array, (len(sites), 1))
            for name, array in (("mean", self._mean), ("scale", self._scale))
        }
        for part in batch.parts(tuning.LOCAL_ROWS):
            gradient = learner.gradient(weights, part, scaling, np.full(len(sites), rows))
            weights -= size * (gradient + learner.penalty / rows * weights)
        return weights


def baselines_for(
    learner: Predictor, holdings: Holdings, observed: Array, rng: np.random.Generator
) -> dict[str, Apart | FedAvg]:
    """By name. FedAvg is for the learners that descend on a loss of scores."""
    drawn = np.minimum(np.diff(holdings.bounds), tuning.BATCH_ROWS).sum()
    pooled, pace = Holdings.evenly(holdings.rows, 1), -(-drawn // tuning.BATCH_ROWS)
    sizes = holdings.sizes(observed)
    sites = Holdings(holdings.rows[spans(holdings.bounds[observed], sizes)], bounds_of(sizes))
    for_central, for_sites, for_server = rng.spawn(3)
    found: dict[str, Apart | FedAvg] = {
        "central": Apart(learner, pooled, for_central, pace),
        "alone": Apart(learner, sites, for_sites),
    }
    if isinstance(learner, GradientLearner) and learner.task is not Task.CLUSTER:
        found["fedavg"] = FedAvg(learner, holdings, for_server)
    return found
