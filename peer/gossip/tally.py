"""Exact sums of rows and of their squares, as one long integer that a mask can hide completely.

Floats would not do: a mask of unknown scale hides too little or drowns the sum, and the squares of
a column like 1.7e9 ± 1 have no digits left for its spread.
"""

import math

import numpy as np

from peer.rows import MAX_MAGNITUDE, Array

_FRACTION_BITS = 120
_OFFSET = 2 * int(MAX_MAGNITUDE) << _FRACTION_BITS  # Makes every value positive.
# A column's count, sum and sum of squares, from the low bits up, with room for 2¹⁶ rows.
_COUNT_BITS, _SUM_BITS, _SQUARES_BITS = 16, 240, 464
_COLUMN_BYTES = (_COUNT_BITS + _SUM_BITS + _SQUARES_BITS) // 8


def size(columns: int) -> int:
    """The length of a tally in bytes."""
    return columns * _COLUMN_BYTES


def of(x: Array) -> int:
    """The tally of rows with NaN for gaps. Two tallies add up to that of all their rows."""
    total = 0
    for row in np.ldexp(x, _FRACTION_BITS).tolist():
        total += int.from_bytes(b"".join(map(_cell, row)), "little")
    return total


def moments(tally: bytes) -> tuple[Array, Array, Array] | None:
    """Each column's mean, standard deviation and count, or None if no rows have this tally."""
    found = []
    for start in range(0, len(tally), _COLUMN_BYTES):
        rest, count = divmod(
            int.from_bytes(tally[start : start + _COLUMN_BYTES], "little"), 1 << _COUNT_BITS
        )
        squares, total = divmod(rest, 1 << _SUM_BITS)
        scatter = count * squares - total * total
        if scatter < 0 or squares > count * (2 * _OFFSET) ** 2:
            return None
        unit = max(count, 1) << _FRACTION_BITS
        found.append(((total - count * _OFFSET) / unit, math.isqrt(scatter) / unit, count))
    mean, spread, counts = np.reshape(found, (-1, 3)).T
    return mean, spread, counts


def _cell(scaled: float) -> bytes:
    if math.isnan(scaled):
        return bytes(_COLUMN_BYTES)
    value = int(scaled) + _OFFSET
    packed = (value * value << _SUM_BITS | value) << _COUNT_BITS | 1
    return packed.to_bytes(_COLUMN_BYTES, "little")
