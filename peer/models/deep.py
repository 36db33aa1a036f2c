"""What neural networks share, whoever computes their gradients."""

from dataclasses import replace

import numpy as np

from peer import tuning
from peer.models.base import Models
from peer.models.batch import Batch
from peer.models.gradient import GradientLearner
from peer.rows import Array, bounds_of, spans


class Deep(GradientLearner):
    """A learner that needs far more steps than a linear one, and so takes some of them at home.

    Its weights are of about unit size, as the optimiser expects, and each layer divides by the
    root of its inputs (Jacot, Gabriel and Hongler, 2018). A row's gradient then has a length of
    about 1 whatever the widths. `slopes` lengthens it to `clip`, well above the noise.
    """

    def slopes(self, scores: Array, target: Array) -> Array:
        return super().slopes(scores, target) * np.float32(self.clip)

    def gradient(self, weights: Array, batch: Batch, scaling: Models, population: Array) -> Array:
        """The mean along a short descent, on which each row is met once, as in FedAvg."""
        steps = np.maximum(batch.counts // tuning.LOCAL_ROWS, 1)
        if steps.max(initial=1) == 1:
            return super().gradient(weights, batch, scaling, population)
        total, weights = np.zeros_like(weights), weights.copy()
        for step in range(steps.max()):
            part = _part(batch, step, steps)
            found = super().gradient(weights, part, scaling, population)
            weights -= np.float32(tuning.LOCAL_STEP / self.clip) * found
            found *= (part.counts / np.maximum(batch.counts, 1)).astype(np.float32)[:, None]
            total += found
        return total


def _part(batch: Batch, step: int, steps: Array) -> Batch:
    """Every `steps`th of each model's rows, so that the order of a sorted file does not matter."""
    counts = -((step - batch.counts) // steps) * (step < steps)
    places = spans(np.zeros_like(counts), counts) * steps.repeat(counts) + step
    rows = batch.rows[bounds_of(batch.counts)[:-1].repeat(counts) + places]
    return replace(batch, rows=rows, counts=counts)
