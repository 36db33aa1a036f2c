"""Vectors as they travel: in bfloat16, or in a byte a number where they are long."""

from collections.abc import Mapping

import numpy as np

from peer.models.base import Models
from peer.rows import Array
from peer.training import bfloat

LONG = 2**17
"""Shorter vectors cost little, and keep the finer numbers that centroids and values need."""
_BLOCK = 128


def pack(name: str, vectors: Array) -> Models:
    """The fields for a stack of vectors. Each block of bytes has a unit of its own."""
    count, size = vectors.shape
    if size < LONG:
        return {name: bfloat.narrow(vectors)}
    blocks = np.pad(vectors, ((0, 0), (0, -size % _BLOCK))).reshape(count, -1, _BLOCK)
    units = bfloat.narrow(np.maximum(blocks.max(axis=2), -blocks.min(axis=2)) / np.float32(126))
    blocks /= np.maximum(bfloat.widen(units), 1e-30)[:, :, None]
    return {name: np.rint(blocks, out=blocks).astype(np.int8), f"{name}_units": units}


def unpack(name: str, body: Mapping[str, Array], size: int) -> Array:
    """The inverse of `pack`, for vectors of this size."""
    if size < LONG:
        return bfloat.widen(body[name])
    blocks = body[name] * bfloat.widen(body[f"{name}_units"])[:, :, None]
    return blocks.reshape(len(blocks), -1)[:, :size]
