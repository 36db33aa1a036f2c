"""What a node serves: a moving mean of its models (Polyak and Ruppert), which sheds their noise."""

from dataclasses import dataclass

import numpy as np

from peer import tuning
from peer.models.base import move
from peer.rows import Array
from peer.training.optimiser import Pace
from peer.training.scaling import Scaling
from peer.training.stack import Stack
from peer.training.working import Working
from sampler.messages import Ids


@dataclass
class Average(Stack):
    """What `GradientLearner.publish` takes."""

    weights: Array
    mean: Array
    scale: Array


class Serving:
    """Only every `stride`th node has a mean. It covers the latest part of the model's life."""

    def __init__(self, models: Working, stride: int) -> None:
        count, self._stride = len(models.descent.age), stride
        self.settled = np.zeros(count, bool)
        """Which nodes are worth asking."""
        self.has_levelled = np.zeros(count, bool)
        """Whose latest survey found the loss hardly lower than it was."""
        self.learning = np.minimum(models.descent.age, tuning.HALVING).astype(np.int64)
        self.since_step = np.zeros(count, np.int64)
        """Periods since each node's model first learnt something, and since it last did."""
        kept = models[np.arange(0, count, stride)]
        mean, scale = np.nan_to_num(kept.scaling.mean), kept.scaling.scale
        self._averages = Average(kept.descent.weights, mean, scale)
        self._tallies = kept.quality

    def tallies(self, nodes: Ids) -> Array:
        """The mean of those that these nodes' models have had."""
        return self._tallies.tallies[nodes // self._stride]

    def weights(self, nodes: Ids, models: Working) -> Array:
        """Those that these nodes serve, or their working ones while they have no mean."""
        weights = models.descent.weights.take(nodes, axis=0)
        kept = (nodes % self._stride == 0) & (self.learning[nodes] > 0)
        weights[kept] = self._averages.weights[nodes[kept] // self._stride]
        return weights

    def take(
        self, nodes: Ids, models: Working, pace: Pace, afresh: Array, among_many: Array
    ) -> Average:
        """Add each node's model to its mean, or start over with it, and return the means."""
        learning, ages = self.learning[nodes], models.descent.age
        # A life is counted by the node itself, in periods. Among many nodes gossip averages noise
        # too, so there it is no longer than its steps, which spares a slow network the lag.
        life = np.minimum(np.maximum(learning, pace.sums), np.where(among_many, ages, np.inf))
        span = np.maximum(tuning.AVERAGED * np.minimum(life, tuning.HALVING), 1)
        average = self._averages[rings := nodes // self._stride]
        scaling = Scaling(average.mean, average.scale, average.scale)
        # A mean over scales of different magnitude would follow the largest.
        afresh = afresh | scaling.is_surprised(models.scaling).any(axis=1)
        share = np.where(afresh, 1, 1 / span)
        move(average.weights, models.descent.weights, share)
        scaling.blend(models.scaling, share[:, None])
        np.putmask(average.mean, np.isnan(average.mean), 0)
        # Among many nodes a survey is of few rows, and the latest one sways a model's tallies.
        tallies = self._tallies[rings]
        tallies.blend(models.quality.tallies, np.where(among_many, share, 1))
        self._tallies[rings] = tallies
        self._averages[rings] = average
        # On easy data steps agree for long, though they no longer lower the loss.
        calm = (pace.trend < tuning.SETTLED) | self.has_levelled[nodes]
        calm &= np.minimum(learning, ages) >= tuning.YOUTH
        # A slow network takes few steps, and time has to stand in for them.
        self.settled[nodes] |= calm | (learning >= tuning.HALVING)
        return average
