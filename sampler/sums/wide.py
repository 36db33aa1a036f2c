"""Floats of any magnitude as vectors of integers, so that they can be summed exactly.

A number is written in fixed point with many digits, of which at most four are not 0. Digits are
small enough for MAX_GIVERS vectors, of a few numbers each, to be added with no carry.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sampler.sums.cipher import Words

DIGIT_BITS = 22
_MANTISSA_DIGITS = 4


def add(digits: Words, numbers: NDArray[np.float64], point: int) -> None:
    """Add each number to its line of `digits`, of which the first `point` are the fraction."""
    if not numbers.any():
        return
    scaled = np.ldexp(numbers.ravel(), DIGIT_BITS * point)
    top = np.maximum((np.frexp(scaled)[1] - 1) // DIGIT_BITS, _MANTISSA_DIGITS - 1)
    rest, lines = np.ldexp(scaled, -DIGIT_BITS * top), np.arange(numbers.size)
    flat = digits.reshape(numbers.size, digits.shape[-1], copy=False)
    found = np.empty((numbers.size, _MANTISSA_DIGITS), np.int32)
    for place in reversed(range(_MANTISSA_DIGITS)):
        found[:, place] = rest  # The cast cuts the fraction off.
        rest -= found[:, place]
        rest *= 2**DIGIT_BITS
    windows = sliding_window_view(flat, _MANTISSA_DIGITS, axis=1, writeable=True)
    windows[lines, top - (_MANTISSA_DIGITS - 1)] += found


def integers(digits: Words) -> NDArray[Any]:
    """Each line of digits as one of Python's integers, with the point left out."""
    worths = np.array([1 << DIGIT_BITS * place for place in range(digits.shape[-1])], object)
    used = np.flatnonzero(digits.any(axis=tuple(range(digits.ndim - 1))))
    return (digits[..., used].astype(object) * worths[used]).sum(axis=-1)
