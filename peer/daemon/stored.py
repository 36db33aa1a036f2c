"""The format of the files in a state folder: named arrays and a few plain values.

A file is a line that names the format and its version, the SHA-256 of the rest, and a msgpack map.
An array is extension type 1: the msgpack of its type, its shape and its bytes.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np

from peer.data import Config
from peer.rows import MAX_MAGNITUDE, Array, Rows, Sparse

VERSION = 2

_MAGIC = b"gossiplearn state "
_ARRAY = 1
_DTYPES = {np.dtype(code).newbyteorder("<").str for code in "?bBhHiIqQefd"}


def dumps(values: Mapping[str, Any]) -> bytes:
    """The file for a map of plain values, arrays, and lists and maps of them."""
    body = msgpack.packb(values, default=_pack_array)
    return b"%s%d\n%s%s" % (_MAGIC, VERSION, hashlib.sha256(body).digest(), body)


def loads(data: bytes) -> dict[str, Any]:
    """What `dumps` was given, and its "version".

    Raises ValueError, with the rest of a sentence about the file.
    """
    line, _, rest = data.partition(b"\n")
    version = line.removeprefix(_MAGIC)
    if version == line or not version.isdigit() or len(version) > 9:
        raise ValueError("is damaged, or is no state file")
    if not 1 <= int(version) <= VERSION:
        raise ValueError(f"has version {int(version)}, and this release reads 1 to {VERSION}")
    digest, body = rest[:32], rest[32:]
    if hashlib.sha256(body).digest() != digest:
        raise ValueError("is damaged: its checksum is wrong")
    try:
        return dict(msgpack.unpackb(body, ext_hook=_unpack_array), version=int(version))
    except (ValueError, TypeError, OverflowError):
        raise ValueError("is damaged: it cannot be unpacked") from None


def arrays_of(rows: Rows) -> dict[str, Array]:
    """Rows as named arrays."""
    sparse = rows.sparse
    entries = {"sparse_bounds": sparse.bounds, "indices": sparse.indices, "values": sparse.values}
    return {"dense": rows.dense, **entries, "y": rows.y}


def rows_of(arrays: Mapping[str, Array], config: Config) -> Rows:
    """The inverse of `arrays_of`. Raises ValueError for rows that a learner could trip over."""
    shape, classes = config.shape, len(config.schema.classes)
    count, entries = len(arrays["y"]), len(arrays["indices"])
    expected: dict[str, tuple[Any, tuple[int, ...]]] = {
        "dense": (np.float64, (count, shape.dense)),
        "sparse_bounds": (np.int64, (count + 1,)),
        "indices": (np.int32, (entries,)),
        "values": (np.float32, (entries,)),
        "y": (np.float64, (count,)),
    }
    if any((arrays[name].dtype, arrays[name].shape) != form for name, form in expected.items()):
        raise ValueError("rows of another shape")
    dense, bounds, indices, values, y = (arrays[name] for name in expected)
    check_bounds(bounds, entries)
    if (
        any((abs(numbers) > MAX_MAGNITUDE).any() for numbers in (dense, values, y))
        or ((indices < 0) | (indices >= shape.sparse)).any()
        or (classes and not np.isin(y, np.arange(classes)).all())
    ):
        raise ValueError("rows with impossible values")
    return Rows(dense, Sparse(bounds, indices, values), y)


def check_bounds(bounds: Array, total: int) -> None:
    """Raise ValueError unless they cut `total` items into consecutive runs."""
    if bounds.dtype != np.int64 or bounds.ndim != 1 or not len(bounds):
        raise ValueError("bounds of another type")
    if bounds[0] != 0 or bounds[-1] != total or (bounds[1:] < bounds[:-1]).any():
        raise ValueError("bounds that are out of order")


def _pack_array(array: Array) -> msgpack.ExtType:
    little = array.astype(array.dtype.newbyteorder("<"), copy=False)
    return msgpack.ExtType(_ARRAY, msgpack.packb([little.dtype.str, array.shape, little.tobytes()]))


def _unpack_array(code: int, data: bytes) -> Array:
    dtype, shape, raw = msgpack.unpackb(data)
    if code != _ARRAY or dtype not in _DTYPES:
        raise ValueError("no array")
    return np.frombuffer(raw, dtype).reshape(shape).copy()
