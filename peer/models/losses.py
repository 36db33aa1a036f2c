"""The losses that make linear models into `svm`, `logistic` and `regression`."""

import numpy as np

from peer.models.base import Answer, Models
from peer.models.linear import Linear
from peer.models.scaling import CLIP
from peer.rows import Array, Rows, Task


class Svm(Linear):
    """A linear SVM, with the corner of the hinge rounded off so that it settles on noisy data."""

    def pull(self, scores: Array, target: Array) -> Array:
        if self.outputs == 1:
            return target * np.minimum(np.maximum(1 - target * scores, 0), 1)
        # The true class pushes away all that are within the margin, with a force of 1 at most.
        true = target > 0
        push = np.maximum(1 + scores - np.vecdot(scores, true)[:, None], 0) * ~true
        total = push.sum(axis=1, keepdims=True)
        return (true * total - push) / np.maximum(total, 1)


class Logistic(Linear):
    """Logistic regression, multinomial for more than two classes."""

    gains = (2, 2)
    penalties = (0.5, 0.25, 0.02)

    def pull(self, scores: Array, target: Array) -> Array:
        return (target > 0) - _probabilities(scores)[..., -self.outputs :]

    def decide(self, scores: Array) -> Answer:
        """Probabilities are the mean over the majority, so the label is always the likeliest."""
        answer = super().decide(scores)
        each = _probabilities(scores.astype(np.float64))
        won = np.take_along_axis(each, answer["label"][:, None, None], axis=2)
        majority = won == each.max(axis=2, keepdims=True)
        return answer | {"probabilities": (each * majority).sum(axis=1) / majority.sum(axis=1)}


class Regression(Linear):
    """Least squares. The target is scaled like one more column."""

    task = Task.REGRESS
    gains = (0.25, 0.03)
    penalties = (1, 0.5, 0.5)

    def columns(self, rows: Rows) -> Array:
        return np.column_stack([rows.dense, rows.y])

    def target(self, z: Array, y: Array) -> Array:
        return z[:, -1:]

    def pull(self, scores: Array, target: Array) -> Array:
        return np.minimum(np.maximum(target - scores, -CLIP), CLIP)

    def scores(self, published: Models, rows: Rows) -> Array:
        mean, scale = published["mean"][-1, -1], published["scale"][-1, -1]
        return mean + scale * super().scores(published, rows)


def _probabilities(scores: Array) -> Array:
    """Softmax over the last axis, where a lone score stands against a 0."""
    if scores.shape[-1] == 1:
        scores = np.concatenate([np.zeros_like(scores), scores], axis=-1)
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
