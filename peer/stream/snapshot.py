"""A learner's whole state as bytes, for checkpoints and for Flink. Loading one runs no code."""

from typing import Any

import msgpack
import numpy as np

from peer.rows import Rows, Sparse

Snapshot = dict[str, Any]
"""Plain values, arrays and rows. Arrays may be the owner's own, so pack it before that goes on."""

VERSION = 2
"""Of what snapshots hold. Raise it with any change to a `snapshot` method."""

_ARRAY, _ROWS = range(2)


def pack(value: Any) -> bytes:
    """The value as MessagePack."""
    return msgpack.packb(value, default=_plain)


def unpack(data: bytes) -> Any:
    """What was packed, with lists for tuples. Raises ValueError if the data is anything else."""
    return msgpack.unpackb(data, ext_hook=_rich)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return msgpack.ExtType(_ARRAY, pack([value.dtype.str, value.shape, value.tobytes()]))
    if isinstance(value, Rows):
        sparse = value.sparse
        arrays = [value.dense, value.y, sparse.bounds, sparse.indices, sparse.values]
        return msgpack.ExtType(_ROWS, pack(arrays))
    return value.item()  # One of numpy's scalars.


def _rich(code: int, data: bytes) -> Any:
    if code == _ARRAY:
        dtype, shape, content = unpack(data)
        return np.frombuffer(content, dtype).reshape(shape).copy()
    dense, y, *sparse = unpack(data)
    return Rows(dense, Sparse(*sparse), y)
