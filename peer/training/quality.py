"""How good the shared model is on the network's training rows, with no test file.

Each survey also sums noisy counts: of rows and of right answers by class, of scores by size, and of
losses. Their moving mean travels with the model. It also calibrates it: scores are multiplied by
the sharpness at which the model's mean confidence equals its accuracy.
"""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from peer.models import Batch, GradientLearner
from peer.models.base import Models, move, throughout
from peer.models.losses import softmax
from peer.rows import Array, Task
from peer.training.stack import Stack

_LOG_SHARPNESSES = np.linspace(-2, 4, 7)  # To the base 2. Others are interpolated.
_BINS = 16  # Of the score, for the AUC.
_UNITS = 16  # Rounding to these is far finer than the noise.
_FINER = 10  # Errors are also tallied so many times larger, or noise would drown small ones.
_SLIGHT = 0.05  # Of a log loss, or of the variance: about a point of error.
_WORST = 9.0  # One row's loss counts as so much at most.


@dataclass
class Tallies(Stack):
    """Means over rows. All 0 until a model has been surveyed."""

    tallies: Array
    """(nodes, `Quality.width`). The first is 1, and so says whether the others are known."""

    def blend(self, other: Array, share: Array) -> None:
        """Move towards other tallies. What is known beats what is not."""
        ours, theirs = self.tallies[:, 0] > 0, other[:, 0] > 0
        move(self.tallies, other, np.where(ours == theirs, share, theirs))


class Quality:
    """What is tallied for one learner, and what follows from it."""

    def __init__(self, learner: GradientLearner) -> None:
        self._learner = learner
        classes = learner.shape.outputs
        sizes = {"rows": 1}
        if learner.task is Task.REGRESS:
            sizes |= {"loss": 1, "fine": 1, "spread": 1}
        elif learner.task is Task.CLASSIFY:
            sizes |= {"loss": 1, "right": 1, "confidence": len(_LOG_SHARPNESSES)}
            sizes |= {"classes": classes, "recalled": classes, "bins": 2 * _BINS * (classes == 2)}
        cuts = pairwise(accumulate(sizes.values(), initial=0))
        self._at = {name: slice(*cut) for name, cut in zip(sizes, cuts, strict=True)}
        self.width = sum(sizes.values())

    def per_row(self, weights: Array, batch: Batch, scaling: Models, sharpness: Array) -> Array:
        """Each row's tallies under its node's model."""
        tallies, at = np.zeros((len(batch.rows), self.width), np.float32), self._at
        tallies[:, 0] = 1
        if self._learner.task is Task.CLUSTER:
            return tallies
        features, target = self._learner.prepared(batch, scaling)
        scores, sharpness = self._learner.batch_scores(weights, features), batch.repeat(sharpness)
        if self._learner.task is Task.REGRESS:
            miss = scores - target
            tallies[:, 1:] = np.minimum(np.square(np.hstack([miss, _FINER * miss, target])), _WORST)
        else:
            rows, chances = np.arange(len(scores)), softmax(scores * sharpness[:, None])
            y = batch.rows.y.astype(int)
            right = (chances.argmax(axis=1) == y).astype(np.float32)
            tallies[:, at["loss"].start] = -np.log(np.maximum(chances[rows, y], np.exp(-_WORST)))
            tallies[:, at["right"].start] = tallies[rows, at["recalled"].start + y] = right
            tallies[rows, at["classes"].start + y] = 1
            sharpened = scores[:, None] * np.exp2(_LOG_SHARPNESSES, dtype=np.float32)[:, None]
            tallies[:, at["confidence"]] = softmax(sharpened).max(axis=2)
            if chances.shape[1] == 2:
                bins = np.clip(scores[:, 0] * sharpness + _BINS / 2, 0, _BINS - 1).astype(int)
                tallies[rows, at["bins"].start + y * _BINS + bins] = 1
        return tallies

    def contribute(
        self, per_row: Array, batch: Batch, rows: Array, min_batch: int, rng: np.random.Generator
    ) -> Array:
        """Each node's vector, for the `rows` that its batch stands for, which need no noise.

        Any `min_batch` rows bring noise as large as one row's count.
        """
        noise = np.sqrt(np.minimum(rows / min_batch, 1))
        noise = noise[:, None] * rng.standard_normal((len(rows), self.width))
        noise[:, 0] = 0
        return np.rint(_UNITS * (rows[:, None] * batch.mean(per_row) + noise)).astype(np.int32)

    def found(self, totals: Array) -> dict[str, Array]:
        """What opened sums of such vectors say."""
        tallies = totals.astype(np.float32)
        return {"rows": tallies[:, 0] / _UNITS, "tallies": tallies / np.maximum(tallies[:, :1], 1)}

    def sound(self, tallies: Array) -> Array:
        """Which are within what rows and noise can give."""
        return throughout(np.abs(tallies) <= 2 * _WORST)

    def is_level(self, before: Array, after: Array) -> Array:
        """Where the loss is known both times, and has hardly fallen."""
        if "loss" not in self._at:
            return np.zeros(len(before), bool)
        fall = (before - after)[:, self._at["loss"].start]
        return (before[:, 0] > 0) & (after[:, 0] > 0) & (np.abs(fall) < _SLIGHT)

    def class_shares(self, tallies: Array) -> Array:
        """Each class's share of the rows, or 0 while unknown. Noise can make one negative."""
        return tallies[:, self._at["classes"]]

    def sharpness(self, tallies: Array, population: Array) -> Array:
        """The factor that calibrates each model."""
        if self._learner.task is not Task.CLASSIFY:
            return np.ones(len(tallies), np.float32)
        # New rows fare worse than training rows, the more so the fewer there are for each weight.
        rows = population[:, None]
        error = (np.maximum(1 - tallies[:, self._at["right"]], 0) * rows + 1) / (rows + 2)
        accuracy = 1 - error - np.sqrt(error * np.minimum(len(self._learner.first) / rows, 1)) / 2
        confidence = tallies[:, self._at["confidence"]]
        # Each interval of the grid counts as far as its confidence stays below the accuracy.
        rises = np.maximum(confidence[:, 1:] - confidence[:, :-1], 1e-6)
        passed = np.clip((accuracy - confidence[:, :-1]) / rises, 0, 1).sum(axis=1)
        return np.exp2((_LOG_SHARPNESSES[0] + passed) * (tallies[:, 0] > 0), dtype=np.float32)

    def figures(self, tallies: Array, scale: Array) -> dict[str, Any]:
        """For people, from a node's tallies and its columns' scales. Recall is by class number."""
        if tallies[0] <= 0 or self._learner.task is Task.CLUSTER:
            return {}
        part = {name: np.maximum(tallies[cut], 0).astype(float) for name, cut in self._at.items()}
        if self._learner.task is Task.REGRESS:
            loss = part["fine"] / _FINER**2 if part["fine"][0] < 1 else part["loss"]
            rmse, spread = float(scale[-1]) * np.sqrt([loss[0], part["spread"][0]])
            return {"rmse": float(rmse), "mean_rmse": float(spread)}
        shares = part["classes"] / max(part["classes"].sum(), 1e-9)
        figures = {
            "error": max(1 - float(part["right"][0]), 0.0),
            "majority_error": 1 - float(shares.max()),
            "log_loss": float(part["loss"][0]),
            "recall": np.minimum(part["recalled"] / np.maximum(part["classes"], 1e-9), 1).tolist(),
        }
        if len(part["bins"]):
            no, yes = tallies[self._at["bins"]].reshape(2, _BINS)
            above = yes @ (no.cumsum() - no / 2) / max(no.sum() * yes.sum(), 1e-9)
            figures["auc"] = float(np.clip(above, 0, 1))
        return figures
