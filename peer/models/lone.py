"""The commonest question, one row of numbers put to a linear model of two classes.

numpy's price per call is nearly all that one row costs. So whatever depends on the queue alone is
worked out once, and the few scores are counted in plain Python.
"""

import math
from typing import Any

import numpy as np

from peer.models.base import Models, Predictor
from peer.models.gradient import reciprocal
from peer.models.linear import Logistic, Svm
from peer.rows import Array


class LoneAnswers:
    """What `GradientLearner.answer` says of one row, but for rounding, in a quarter of the time."""

    def __init__(self, learner: Svm | Logistic, published: Models) -> None:
        lines = published["weights"][:, 0].astype(np.float64) * published["sharpness"][-1]
        self._mean, scale = published["mean"][-1], published["scale"][-1]
        self._weights, self._biases = lines[:, :-1] * reciprocal(scale), lines[:, -1]
        self._least, self._most = -learner.cutoff * scale, learner.cutoff * scale
        self._has_chances = isinstance(learner, Logistic)

    @staticmethod
    def of(learner: Predictor, published: Models) -> "LoneAnswers | None":
        """None for any other learner, a subclass included: it may answer in its own way."""
        fits = learner.outputs == 1 and not learner.shape.sparse
        if fits and (type(learner) is Svm or type(learner) is Logistic):
            return LoneAnswers(learner, published)
        return None

    def answer(self, x: Array) -> dict[str, Any] | None:
        """The row's line of each array of the answer, or None if it has a gap."""
        offsets = np.minimum(np.maximum(x - self._mean, self._least), self._most)
        scores = (self._weights.dot(offsets) + self._biases).tolist()
        if math.isnan(scores[0]):
            return None
        ayes = [score for score in scores if score >= 0]
        label = int(2 * len(ayes) + (scores[-1] >= 0) > len(scores))  # The newest breaks a tie.
        margins = ayes if label else [-score for score in scores if score < 0]
        doubt = sum([(odds := math.exp(-margin)) / (odds + 1) for margin in margins]) / len(margins)
        answer: dict[str, Any] = {"label": label, "confidence": 1 - doubt}
        if self._has_chances:
            answer["probabilities"] = [doubt, 1 - doubt] if label else [1 - doubt, doubt]
        answer["votes"] = len(margins) / len(scores)
        return answer
