"""Each column's mean and scale, learnt by gossip so that nobody has to prepare the data.

A model carries them as "mean" and "log_scale". Every step is measured in the current scale and is
bounded, so units do not matter and one wild row cannot move them far.
"""

import math

import numpy as np

from peer.models.base import Models
from peer.models.batch import Batch
from peer.models.masks import Masks
from peer.rows import MAX_MAGNITUDE, Array

CLIP = 5.0
"""Standardised values are cut off here, which also tames heavy tails."""

# The log_scale of a column that has shown one value only, and of one that has shown only gaps.
CONSTANT, UNSEEN = -80.0, -86.0
_KNOWN, _SEEN = -75.0, -83.0
_LEAST_SCALE = math.exp(_KNOWN)

# A row this many scales away in some column is taken for a mistake, and sets no column's scale.
WILD = 1e4

# A row makes up 1 / (age + HEAD_START) of a scaling, as in a running mean that the census began,
# and never less than LEAST_RATE, so that drifting columns are followed.
HEAD_START = 20
LEAST_RATE = 1e-3

# Until this age, a column that one census did not see waits for what the others found.
DISCOVERY_AGE = 16

# The mask on a mean, in rows. It costs little, so it is far stronger than the one on the weights.
MASK = 6.0


def blank(count: int, columns: int) -> Models:
    """No column known."""
    return start(np.zeros((count, columns)), np.zeros((count, columns)))


def start(mean: Array, spread: Array) -> Models:
    """From a census."""
    log_scale = np.where(np.isnan(mean), UNSEEN, np.log(np.maximum(spread, np.exp(CONSTANT))))
    return {"mean": np.nan_to_num(mean), "log_scale": log_scale.astype(np.float32)}


def scale(log_scale: Array) -> Array:
    """Each column's scale, or 0 while it is unknown."""
    return np.exp(log_scale) * (log_scale > _KNOWN)


def standardise(x: Array, mean: Array, scale: Array) -> Array:
    """(x − mean) / scale within ±CLIP, and 0 for a gap or an unknown scale."""
    return _standardise(x, mean, scale)[0]


def _standardise(x: Array, mean: Array, scale: Array) -> tuple[Array, Array | int]:
    """Also 1 for each value and 0 for each gap, or just 1 if there are no gaps."""
    z = x - mean
    z *= np.sign(scale) / np.maximum(scale, _LEAST_SCALE, dtype=np.float64)
    z = z.clip(-CLIP, CLIP, out=z).astype(np.float32)
    if not np.count_nonzero(gaps := np.isnan(z)):
        return z, 1
    np.putmask(z, gaps, 0)
    return z, ~gaps


def update(models: Models, x: Array, batch: Batch, importance: Array, masks: Masks) -> Array:
    """Fold the rows' columns `x` into the models, and return them standardised."""
    mean, log_scale = models["mean"], models["log_scale"]
    scales = scale(log_scale)
    if np.count_nonzero(scales) < scales.size:
        _discover(models, scales, x, batch, masks)
        scales = scale(log_scale)
    z, present = _standardise(x, batch.broadcast(mean), batch.broadcast(scales))

    rate = _rate(models["age"]) * np.minimum(importance, 2)[:, None]
    mean += batch.mean(z) * rate * scales
    log_scale += batch.mean(z * z - present) * (rate / 2) * np.sign(scales)
    return z


def hide(models: Models, for_mean: Array, for_scale: Array) -> None:
    """Cover with standard normal noise what one of the node's rows adds to an outgoing model."""
    scales = scale(models["log_scale"])
    rate = _rate(models["age"]) / np.maximum(models["held"], 1)[:, None]
    models["mean"] += for_mean * (MASK * rate) * scales
    # Rows shrink a scale by rate / 2 at most. A stronger lasting push would grow it for ever.
    models["log_scale"] += np.minimum(np.maximum(for_scale, -0.9), 0.9) * rate * np.sign(scales)


def blend(mean: Array, log_scale: Array, received: Models, share: Array) -> None:
    """Move a scaling, in place, towards a received one. A known column beats an unknown one."""
    theirs = received["log_scale"]
    shares = share[:, None]
    if np.count_nonzero(np.minimum(log_scale, theirs) <= _KNOWN):
        we_know, they_know = log_scale > _KNOWN, theirs > _KNOWN
        shares = np.where(we_know == they_know, shares, they_know)
    mean += shares * (received["mean"] - mean)
    log_scale += shares * (theirs - log_scale)


def sound(models: Models) -> Array:
    """Which models hold means and scales that rows could have."""
    limit = 10 * MAX_MAGNITUDE
    log_scale = models["log_scale"]
    possible = np.abs(models["mean"]) <= limit
    possible &= (log_scale >= UNSEEN - 1) & (log_scale <= math.log(limit))
    return np.all(possible, axis=1)


def near(own: Models, received: Models) -> Array:
    """Which pairs agree on every column that both know, as closely as their youth allows."""
    ours, theirs = own["log_scale"], received["log_scale"]
    tolerance = (1 + 200 / (np.minimum(own["age"], received["age"]) + 25))[:, None]
    shift = np.abs(own["mean"] - received["mean"])
    close = (shift <= tolerance * np.exp(np.maximum(ours, theirs))) & (
        np.abs(ours - theirs) <= tolerance
    )
    return (close | (np.minimum(ours, theirs) <= _KNOWN)).all(axis=1)


def _rate(age: Array) -> Array:
    return np.maximum(1 / (age[:, None] + HEAD_START), LEAST_RATE)


def _discover(models: Models, scales: Array, x: Array, batch: Batch, masks: Masks) -> None:
    """Give a first scale to columns in which a row differs from all that came before."""
    distance = np.abs(x - batch.broadcast(models["mean"]))
    row_scales = batch.broadcast(scales)
    unknown = row_scales == 0
    due = (models["log_scale"] > _SEEN) | (models["age"] >= DISCOVERY_AGE)[:, None]
    news = unknown & (distance > 0) & batch.broadcast(due)
    if not np.count_nonzero(news):
        return
    news &= ~((distance > WILD * row_scales) & ~unknown).any(axis=1, keepdims=True)
    found = batch.mean(np.where(news, distance, 0))
    where = found > np.exp(_KNOWN + 5)
    share = batch.mean(news.astype(np.float32))[where]
    # The random factor keeps the scale from stating the row's value.
    blur = masks.rng.standard_normal(len(share)) / batch.held[where.nonzero()[0]]
    models["log_scale"][where] = np.log(found[where] / np.sqrt(share) / 3) + blur
