"""The only place where a private node's rows are read: what they add to a sum, and what it says."""

import numpy as np

from peer import tuning
from peer.gossip.background import Job
from peer.models import Batch, GradientLearner
from peer.models.base import Models
from peer.models.batch import NUMBERS_AT_ONCE
from peer.rows import Array, Holdings
from peer.training import gradients, packing, surveys, weighting
from peer.training.gradients import MAX_ROWS, Means
from peer.training.quality import Quality
from peer.training.working import Working
from sampler.messages import Ids


class Giving:
    """`rng` draws rows and noise, so nobody else may see its draws."""

    def __init__(
        self, learner: GradientLearner, columns: int, min_batch: int, rng: np.random.Generator
    ) -> None:
        self._learner, self._min_batch, self.rng = learner, min_batch, rng
        self._quality = Quality(learner)
        # Surveys are rare, so they draw enough to find a rare class, as far as time allows.
        affordable = (
            0 if learner.is_slow else NUMBERS_AT_ONCE // 2 // (columns + self._quality.width)
        )
        self._survey_rows = min(max(affordable, tuning.BATCH_ROWS), 10 * tuning.BATCH_ROWS)
        self.widths = {
            "gradient": len(learner.first) + gradients.EXTRA,
            "survey": self._quality.width + columns * surveys.WIDTH,
        }

    def gradient(self, holdings: Holdings, nodes: Ids, models: Working, population: Array) -> Job:
        """A job that gives these nodes' vectors. It has its own copy of all that it needs."""
        learner, (batch, drawn) = self._learner, self._draw(holdings, nodes, models)
        scaling = {
            name: models.scaling.arrays[name].take(nodes, axis=0) for name in ("mean", "scale")
        }
        weights, ages = models.descent.weights.take(nodes, axis=0), models.descent.age[nodes]

        def job() -> Array:
            found = learner.course(weights, batch, scaling, population, ages)
            if learner.class_weight:
                found *= (batch.counts / np.maximum(drawn, 1))[:, None]
            means = Means(found, np.minimum(batch.held, MAX_ROWS), ages)
            return gradients.contribute(means, drawn, self._min_batch, self.rng)

        return job

    def survey(
        self, holdings: Holdings, nodes: Ids, models: Working, served: Array, population: Array
    ) -> Array:
        """These nodes' vectors."""
        batch = Batch.draw(holdings, nodes, self.rng, self._survey_rows)
        scaling, quality = models.scaling[nodes], self._quality
        x, rows = self._learner.columns(batch.rows), np.minimum(batch.held, MAX_ROWS)
        sharpness = quality.sharpness(models.quality.tallies[nodes], population)
        per_row = quality.per_row(served, batch, scaling.arrays, sharpness)
        return np.hstack(
            [
                quality.contribute(per_row, batch, rows, self._min_batch, self.rng),
                surveys.contribute(x, batch, rows, scaling, self._min_batch, self.rng),
            ]
        )

    def findings(self, topic: str, totals: Array, givers: Array) -> Models:
        """What opened sums of such vectors say, as it travels."""
        if topic == "survey":
            tallies, moments = np.split(totals, [self._quality.width], axis=1)
            mean, spread = surveys.moments(moments)
            return {"mean": mean, "spread": spread, **self._quality.found(tallies)}
        means = gradients.means(totals, givers)
        return means.arrays | packing.pack("gradient", means.gradient)

    def _draw(self, holdings: Holdings, nodes: Ids, models: Working) -> tuple[Batch, Array]:
        """The rows for a gradient, and the number that their sum and its noise are divided by."""
        if weights := self._learner.class_weight:
            shares = self._quality.class_shares(models.quality.tallies[nodes])
            return weighting.draw(holdings, nodes, weights, shares, self._min_batch, self.rng)
        batch = Batch.draw(holdings, nodes, self.rng)
        return batch, batch.counts
