"""Clipping to a radius that follows the usual length of what a node is sent.

A bounded step towards whatever arrives gives a minority a bounded pull, and shuts nobody out: that
is centred clipping (Karimireddy, He and Jaggi, 2021) for sums, and clipped gossip (He, Karimireddy
and Jaggi, 2022) for models. The radius follows a median, so only a majority can widen it.
"""

import numpy as np

from peer import tuning
from peer.rows import Array

_RATE = np.float32(1.25)  # A median follows a tenfold change within a dozen messages.


def within(medians: Array, lengths: Array) -> Array:
    """The factors that clip these lengths, which also move their running medians, in place."""
    factors = 1 / np.maximum(lengths / medians / np.float32(tuning.RADIUS), 1)
    np.minimum(np.maximum(lengths, medians / _RATE), medians * _RATE, out=medians)
    return factors
