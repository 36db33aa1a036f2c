"""What a node serves: a moving mean of its models (Polyak and Ruppert), which sheds their noise."""

from dataclasses import dataclass

import numpy as np

from peer import tuning
from peer.models.base import move, throughout
from peer.rows import Array
from peer.training.optimiser import Pace
from peer.training.quality import Tallies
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
    """Each node's mean covers the latest part of its model's life, so it lags little at first."""

    def __init__(self, models: Working) -> None:
        count = len(models.descent.age)
        self.settled = np.zeros(count, bool)
        """Which nodes are worth asking."""
        self.has_levelled = np.zeros(count, bool)
        """Whose latest survey found the loss hardly lower than it was."""
        self.learning = np.minimum(models.descent.age, tuning.HALVING).astype(np.int64)
        """Periods since each node's model first learnt something."""
        self.since_step = np.zeros(count, np.int64)
        mean, scale = np.nan_to_num(models.scaling.mean), models.scaling.scale.copy()
        self.averages = Average(models.descent.weights.copy(), mean, scale)
        self.quality = Tallies(models.quality.tallies.copy())

    def take(
        self, nodes: Ids, models: Working, pace: Pace, afresh: Array, news: Array, among_many: Array
    ) -> None:
        """Add each model that is `news` to its node's mean, or start over with it."""
        learning, ages = self.learning[nodes], models.descent.age
        # A life is counted by the node itself, in periods. Among many nodes gossip averages noise
        # too, so there it is no longer than its steps, which spares a slow network the lag.
        life = np.minimum(np.maximum(learning, pace.sums), np.where(among_many, ages, np.inf))
        span = np.maximum(tuning.AVERAGED * np.minimum(life, tuning.HALVING), 1)
        average, quality = self.averages[nodes], self.quality[nodes]
        scaling = Scaling(average.mean, average.scale, average.scale)
        # A mean over scales of different magnitude would follow the largest.
        alike = throughout(~scaling.is_surprised(models.scaling))
        share = news / np.where(alike & ~afresh, span, 1)
        move(average.weights, models.descent.weights, share)
        scaling.blend(models.scaling, share[:, None])
        np.putmask(average.mean, np.isnan(average.mean), 0)
        # Among many nodes a survey is of few rows, and the latest one sways a model's tallies.
        quality.blend(models.quality.tallies, np.where(among_many, share, news))
        self.averages[nodes], self.quality[nodes] = average, quality
        # On easy data steps agree for long, though they no longer lower the loss.
        calm = (pace.trend < tuning.SETTLED) | self.has_levelled[nodes]
        calm &= np.minimum(learning, ages) >= tuning.YOUTH
        # A slow network takes few steps, and time has to stand in for them.
        self.settled[nodes] |= calm | (learning >= tuning.HALVING)
