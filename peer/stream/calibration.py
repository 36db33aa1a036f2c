"""Temperature scaling (Guo et al., 2017): one factor that turns scores into log odds."""

import numpy as np

from peer.models.losses import softmax
from peer.rows import Array

_MOST_STEPS, _CLOSE_ENOUGH = 20, 0.01


def sharpness_of(scores: Array, y: Array, weights: Array) -> float:
    """The factor with the least weighted log loss, by Newton's method.

    As in Platt's scaling, labels are smoothed by one row, so that few rows never give certainty.
    """
    full = np.vstack([np.zeros(len(y)), scores[:, 0]]) if scores.shape[1] == 1 else scores.T
    doubt = 1 / (len(y) + 1)
    true = (1 - doubt) * full[y.astype(np.intp), np.arange(len(y))] + doubt * full.mean(axis=0)
    sharpness = 1.0
    for _ in range(_MOST_STEPS):
        chances = softmax(sharpness * full.T).T
        expected = (chances * full).sum(axis=0)
        curvature = (chances * np.square(full - expected)).sum(axis=0) @ weights + 1e-12
        step = np.clip((true - expected) @ weights / curvature, -sharpness / 2, sharpness)
        sharpness += float(step)
        if abs(step) < _CLOSE_ENOUGH * sharpness:
            break
    return sharpness
