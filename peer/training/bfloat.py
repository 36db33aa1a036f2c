"""bfloat16, the upper half of a float32: all of its range, three digits, and half the bytes."""

import numpy as np

from peer.rows import Array


def narrow(array: Array) -> Array:
    """Round float32 to bfloat16, held as uint16."""
    bits = array.view(np.uint32) + np.uint32(0x8000)
    bits >>= 16
    return bits.astype(np.uint16)


def widen(array: Array) -> Array:
    """Back to float32."""
    return np.left_shift(array, 16, dtype=np.uint32).view(np.float32)
