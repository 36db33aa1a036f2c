"""The sums from which a scaling comes: of each column's weights, values and squares.

Noise has to be as large as the values that it hides, and at first nobody knows how large they are.
So each row gets a secret random weight in each column, as in the Bayesian bootstrap, which makes a
sum noisy in the data's own units. Once a column has a scale, values are also cut off and get noise.
"""

import numpy as np

from peer import tuning
from peer.models.batch import Batch
from peer.rows import Array, bounds_of
from peer.training.scaling import Scaling
from sampler.sums import wide

# Digits for a value from 2⁻¹¹⁰ to 2¹⁵⁴ and for its square, and how many of them are the fraction.
_DIGITS, _POINT, _SQUARE_DIGITS = 12, 5, 21
WIDTH = 1 + _DIGITS + _SQUARE_DIGITS
"""Integers for each column."""
_WEIGHT_OF_A_ROW = 8  # Weights are whole numbers, and this leaves room for small ones.
_WILD = 20  # Times the range of a node's usual values.
_VALUES_AT_ONCE = 2**14  # Of one node. The arithmetic takes many times their memory.
_ROUNDING = 2.0**-46  # A smaller spread, beside its mean, is what rounding leaves of a constant.


def contribute(
    x: Array, batch: Batch, rows: Array, scaling: Scaling, min_batch: int, rng: np.random.Generator
) -> Array:
    """Each node's vector, given its batch's columns `x` and the `rows` that these stand for."""
    step = max(_VALUES_AT_ONCE // batch.counts.max(initial=1), 1)
    cuts = (slice(start, start + step) for start in range(0, max(x.shape[1], 1), step))
    parts = [_noisy_moments(x[:, c], batch, scaling.of_columns(c), min_batch, rng) for c in cuts]
    total, means, variances = np.concatenate(parts, axis=-1)
    # With a power of two as a node's weight, all that follows is exact.
    power = np.log2(np.maximum(_WEIGHT_OF_A_ROW * rows[:, None] * total, 1))
    weight = np.exp2(np.rint(power)) * (total > 0)

    vectors = np.zeros((*means.shape, WIDTH), np.int32)
    vectors[..., 0] = weight
    wide.add(vectors[..., 1 : 1 + _DIGITS], weight * means, _POINT)
    for part in (*_square(means), variances):
        wide.add(vectors[..., 1 + _DIGITS :], weight * part, 2 * _POINT)
    return vectors.reshape(len(vectors), -1)


def moments(totals: Array) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, from opened sums of such vectors."""
    totals = totals.reshape(len(totals), totals.shape[1] // WIDTH, WIDTH)
    weight = np.maximum(totals[..., 0], 1).astype(object)
    sums = wide.integers(totals[..., 1 : 1 + _DIGITS])
    squares = wide.integers(totals[..., 1 + _DIGITS :])
    unit = weight * 2 ** (wide.DIGIT_BITS * _POINT)
    mean = (sums / unit).astype(float)
    spread = np.sqrt(np.maximum(((squares * weight - sums * sums) / unit**2).astype(float), 0))
    spread *= spread > _ROUNDING * np.abs(mean) + 1e-30
    return np.where(totals[..., 0] > 0, mean, np.nan), np.minimum(spread, 1e38).astype(np.float32)


def finding(mean: Array, spread: Array, own: Scaling) -> Scaling:
    """What a survey says of the rows. If the scale was right, noise doubled their variance."""
    scale = spread * np.where(own.scale > 0, np.float32(0.5**0.5), np.float32(1))
    return Scaling(mean, scale, own.surveys)


def _noisy_moments(
    x: Array, batch: Batch, scaling: Scaling, min_batch: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """The mean of each node's random weights, and its columns' means and variances under them."""
    mean, scale = batch.broadcast(scaling.mean), batch.broadcast(scaling.scale)
    centre, spread = _noise(x, batch, scaling, min_batch)
    noise = spread * rng.standard_normal((2, *x.shape), np.float32)
    cut = np.clip(x, mean - tuning.CUTOFF * scale, mean + tuning.CUTOFF * scale)
    x = np.where(scale > 0, cut, x if scaling.scale.all() else _trimmed(x, batch))
    x = np.where(np.isnan(x), centre + noise[0], x) + noise[1]

    weights = rng.standard_exponential(x.shape) * ~np.isnan(x)
    x, total = np.nan_to_num(x), batch.mean(weights)
    weights /= batch.broadcast(np.maximum(total, 1e-300))
    means = batch.mean(weights * x)
    return total, means, batch.mean(weights * np.square(x - batch.broadcast(means)))


def _noise(x: Array, batch: Batch, scaling: Scaling, min_batch: int) -> tuple[Array, Array]:
    """What stands for a gap, and how much noise a value gets.

    Noise hides any spread below its own. So where `min_batch` rows of one node vary by less than
    the scale, theirs sets it, and a scale that is too large can fall.
    """
    mean, scale = scaling.mean, scaling.scale
    if batch.counts.max(initial=0) >= min_batch:
        present = np.maximum(batch.mean((~np.isnan(x)).astype(np.float64)), 1e-9)
        own = batch.mean(np.nan_to_num(x)) / present
        spread = np.sqrt(batch.mean(np.nan_to_num(np.square(x - batch.broadcast(own)))) / present)
        narrow = (present * batch.counts[:, None] >= min_batch) & (spread > 2**-32 * np.abs(own))
        narrow &= (spread < scale) & (np.abs(own - mean) < tuning.SURPRISE * scale)
        mean, scale = np.where(narrow, own, mean), np.where(narrow, spread, scale)
    return batch.broadcast(mean), batch.broadcast(scale)


def _trimmed(x: Array, batch: Batch) -> Array:
    """With each node's extremes and wild values moved in, so that they set no scale."""
    x, bounds = x.copy(), bounds_of(batch.counts)
    for node in np.flatnonzero(batch.counts > 3):
        own = x[bounds[node] : bounds[node + 1]]
        rising, falling = np.sort(own, axis=0), -np.sort(-own, axis=0)  # Gaps come last.
        low, high = rising[len(own) // 20 + 1], falling[len(own) // 20 + 1]
        room = np.where(high > low, _WILD * (high - low), np.inf)
        lowest, highest = np.fmax(rising[1], low - room), np.fmin(falling[1], high + room)
        np.copyto(own, own.clip(lowest, highest), where=lowest <= highest)
    return x


def _square(x: Array) -> tuple[Array, Array]:
    """Two floats whose sum is exactly x², by Dekker's product."""
    high = x * (2**27 + 1)
    high -= high - x
    low, square = x - high, x * x
    return square, high * high - square + 2 * high * low + low * low
