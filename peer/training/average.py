"""What a node serves: a moving mean of its models (Polyak and Ruppert), which sheds their noise."""

from dataclasses import dataclass

import numpy as np

from peer import tuning
from peer.models.base import move
from peer.rows import Array
from peer.training.scaling import Scaling
from peer.training.stack import Stack
from peer.training.working import Working


@dataclass
class Average(Stack):
    """It covers the latest part of a model's life, and so lags little while that is short."""

    weights: Array
    mean: Array
    scale: Array

    @staticmethod
    def of(models: Working) -> "Average":
        """Of these models alone."""
        scaling = models.scaling
        return Average(models.descent.weights, np.nan_to_num(scaling.mean), scaling.scale)

    def take(self, models: Working, life: Array, afresh: Array) -> None:
        """Add one more model to each, or start over with it where `afresh` says so."""
        span = np.clip(tuning.AVERAGED * life, 1, tuning.MAX_AVERAGED)
        share = np.where(afresh, 1, 1 / span)
        move(self.weights, models.descent.weights, share)
        Scaling(self.mean, self.scale, self.scale).blend(models.scaling, share[:, None])
