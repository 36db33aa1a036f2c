"""The losses, each given by its slope: the derivative by each of a row's scores.

For classes the target is +1 at the true class's score and −1 at the others. Two classes have one
score, which speaks for the second.
"""

from collections.abc import Callable

import numpy as np

from peer.rows import Array

Slope = Callable[[Array, Array], Array]
"""From scores and targets, both (rows, outputs)."""


def hinge(scores: Array, target: Array) -> Array:
    """An SVM's hinge, with its corner rounded off so that descent settles on noisy data."""
    if scores.shape[1] == 1:
        return -target * np.minimum(np.maximum(1 - target * scores, 0), 1)
    # The true class pushes away all that are within its margin, with a force of 1 at most.
    true = target > 0
    push = np.maximum(1 + scores - np.vecdot(scores, true)[:, None], 0) * ~true
    total = push.sum(axis=1, keepdims=True)
    return (push - true * total) / np.maximum(total, 1)


def cross_entropy(scores: Array, target: Array) -> Array:
    """The log loss of `softmax`."""
    return softmax(scores)[:, -scores.shape[1] :] - (target > 0)


def squared(scores: Array, target: Array) -> Array:
    """Half the squared error."""
    return scores - target


def softmax(scores: Array) -> Array:
    """Probabilities over the last axis, where a lone score stands against a 0."""
    if scores.shape[-1] == 1:
        scores = np.concatenate([np.zeros_like(scores), scores], axis=-1)
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
