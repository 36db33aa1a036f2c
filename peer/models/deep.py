"""What neural networks share, whoever computes their gradients."""

import numpy as np

from peer import tuning
from peer.models.base import Models
from peer.models.batch import Batch
from peer.models.gradient import GradientLearner, busy_power, mean_power
from peer.rows import Array


class Deep(GradientLearner):
    """A learner that needs far more steps than a linear one, and so takes some of them at home.

    Its weights are of about unit size, as the optimiser expects, and each layer divides by the
    root of its inputs (Jacot, Gabriel and Hongler, 2018). A row's gradient then has a length of
    about 1 whatever the widths. `slopes` lengthens it to `clip`, well above the noise.
    """

    def slopes(self, scores: Array, target: Array) -> Array:
        return super().slopes(scores, target) * np.float32(self.clip)

    def power(self, gradient: Array, among_many: Array) -> Array:
        """Gossip averages the noise of many sums away, so there noise need not shorten a step."""
        return np.maximum(busy_power(gradient), mean_power(gradient) * ~among_many)

    def course(
        self, weights: Array, batch: Batch, scaling: Models, population: Array, ages: Array
    ) -> Array:
        """The mean gradient along a short descent, on which each row is met once, as in FedAvg.

        Its steps fade with age, or unlike sites would settle beside the optimum (Li et al., 2020).
        """
        sizes = np.maximum(1 - np.square(ages / np.float32(tuning.HALVING)), 0)[:, None]
        if batch.counts.max(initial=0) < 2 * tuning.LOCAL_ROWS or not sizes.any():
            return self.gradient(weights, batch, scaling, population)
        total, weights = np.zeros_like(weights), weights.copy()
        for part in batch.parts(tuning.LOCAL_ROWS):
            found = self.gradient(weights, part, scaling, population)
            weights -= sizes * found
            found *= (part.counts / np.maximum(batch.counts, 1)).astype(np.float32)[:, None]
            total += found
        return total
