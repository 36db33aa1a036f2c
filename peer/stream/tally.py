"""How good the scores were that rows got before they were learnt, or in a test."""

import math
from typing import Any, Self

import numpy as np

from peer.models import Predictor
from peer.models.losses import softmax
from peer.rows import Array, Rows, Task
from peer.stream.sample import Sample
from peer.stream.snapshot import Snapshot
from peer.stream.team import Team

Quality = dict[str, Any]
"""The loss under the task's name, and the figures that put it in proportion."""

SAMPLE_ROWS = 16_384
_SAMPLE_NUMBERS = 500_000
_WAITING_ROWS = 8192  # Short windows are counted together, as each count takes some numpy calls.


class Tally:
    """Counts every row. Figures that need each row's score come from a uniform sample."""

    def __init__(self, learner: Predictor, seed: list[int], size: int = SAMPLE_ROWS) -> None:
        self._task, self._classes = learner.task, learner.shape.outputs
        size = min(size, _SAMPLE_NUMBERS // learner.outputs)
        self._sample = Sample(size, np.random.default_rng([*seed, 1]))
        # Each class's wrong and right rows. Or the rows, squared error, targets' mean and scatter.
        self._sums = np.zeros(2 * self._classes if self._task is Task.CLASSIFY else 4)
        self._waiting: list[Array] = []
        self._count = 0

    def add(self, tested: Array) -> None:
        """Take rows' scores, each followed by the row's class or target."""
        self._waiting += [tested] * bool(len(tested))
        self._count += len(tested)
        if self._count >= _WAITING_ROWS:
            self._settle()

    def sample(self, team: Team, most: int) -> Rows:
        """Some rows of all workers, with their scores as columns."""
        self._settle()
        return self._sample.pooled(team, most)[0]

    def quality(self, team: Team, sharpness: float | None) -> Quality:
        """Of all workers' rows. `sharpness` turns scores into log odds, where anything does."""
        sample, parts = self.sample(team, self._sample.size), team.gather(self._sums)
        sums = np.zeros_like(self._sums)
        for part in parts:
            sums = self._joined(sums, part)
        if self._task is Task.REGRESS:
            count, squares, _, scatter = sums
            return {"rmse": math.sqrt(squares / count), "mean_rmse": math.sqrt(scatter / count)}
        wrong, right = sums.reshape(-1, 2).T
        rows = wrong + right
        quality = {
            "error": float(wrong.sum() / rows.sum()),
            "majority_error": float(1 - rows.max() / rows.sum()),
            "recall": [float(r / n) if n else None for r, n in zip(right, rows, strict=True)],
        }
        if sharpness is not None:
            chances = softmax(sharpness * sample.dense)[
                np.arange(len(sample)), sample.y.astype(int)
            ]
            quality["log_loss"] = abs(float(np.log(np.maximum(chances, 1e-15)).mean()))
        if self._classes == 2:
            quality["auc"] = _auc(sample.dense[:, -1], sample.y == 1)
        return quality

    def snapshot(self) -> Snapshot:
        """All that has been taken."""
        return {"sums": self._sums, "waiting": self._waiting, "sample": self._sample.snapshot()}

    def restore(self, state: Snapshot) -> None:
        """Go on from a snapshot."""
        self._sums, self._waiting = state["sums"], state["waiting"]
        self._count = sum(map(len, self._waiting))
        self._sample.restore(state["sample"])

    def absorb(self, other: Self) -> None:
        """Take all that another has."""
        self._settle()
        other._settle()
        self._sums = self._joined(self._sums, other._sums)
        self._sample.absorb(other._sample)

    def _settle(self) -> None:
        if not self._count:
            return
        tested = np.concatenate(self._waiting) if len(self._waiting) > 1 else self._waiting[0]
        self._waiting, self._count = [], 0
        rows = Rows.of(tested[:, :-1], tested[:, -1])
        self._sample.add(rows)
        losses, y = losses_of(self._task, rows.dense, rows.y), rows.y
        if self._task is Task.CLASSIFY:
            sums: Array = np.bincount(2 * y.astype(np.intp) + ~losses, minlength=len(self._sums))
        else:
            sums = np.array([len(y), losses.sum(), y.mean(), y.var() * len(y)])
        self._sums = self._joined(self._sums, sums)

    def _joined(self, ours: Array, theirs: Array) -> Array:
        sums = ours + theirs
        if self._task is Task.REGRESS and sums[0]:
            apart, share = theirs[2] - ours[2], theirs[0] / sums[0]
            sums[2] = ours[2] + share * apart
            sums[3] += ours[0] * share * apart**2
        return sums


def losses_of(task: Task, scores: Array, y: Array) -> Array:
    """Whether each row's class is wrong, or its squared error."""
    if task is Task.REGRESS:
        return np.square(scores[:, 0] - y)
    return (scores[:, 0] >= 0 if scores.shape[1] == 1 else scores.argmax(axis=1)) != y


def tested_by(learner: Predictor, published: dict[str, Array], rows: Rows) -> Array:
    """What `Tally.add` takes, from a model's scores."""
    return np.column_stack([learner.scores(published, rows)[:, -1], rows.y])


def _auc(scores: Array, positive: Array) -> float | None:
    """The chance that a positive row outscores a negative one, with a tie as half."""
    ones, others = np.sort(scores[positive]), np.sort(scores[~positive])
    if not len(ones) or not len(others):
        return None
    below = np.searchsorted(others, ones, "left") + np.searchsorted(others, ones, "right")
    return float(below.mean() / 2 / len(others))
