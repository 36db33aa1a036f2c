"""What a Python program hands over: data frames, which are read as files are, lists and arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from peer.data.dataset import Dataset, load
from peer.data.formats.frames import Frame
from peer.data.options import Reading
from peer.data.reading import open_rows
from peer.errors import InputError
from peer.rows import MAX_MAGNITUDE, Rows, Sparse
from peer.schema.columns import TOO_LARGE, Kind
from peer.schema.schema import Schema
from peer.schema.table import Table


def is_frame(x: Any) -> bool:
    """Whether this is a pandas or a Polars data frame."""
    return hasattr(x, "shape") and hasattr(x, "columns")


def load_frame(x: Any, y: Any = None, *, test: Any = None, **options: Any) -> Dataset:
    """As `load`, for a data frame and its labels. Without `y`, the label is one of the columns.

    `test` is another frame, or a frame and its labels.
    """
    if test is not None:
        test_x, test_y = test if isinstance(test, tuple) else (test, None)
        test = _frame(test_x, test_y, "the test frame")
    return load(_frame(x, y), test=test, **options)


def encode_frame(
    x: Any, schema: Schema, y: Any = None, *, labelled: bool = False, **options: Any
) -> Rows:
    """A frame's rows by a known schema. They have labels if `y` is given, or if `labelled` is."""
    labelled = labelled or y is not None
    with open_rows(_frame(x, y), schema, labelled, Reading(**options)) as (decode, pieces):
        chunks = list(map(decode, pieces))
    return chunks[0] if len(chunks) == 1 else Rows.join(chunks)


def encode_any(x: Any, schema: Schema) -> Rows:
    """Unlabelled rows from a data frame, an array, a SciPy matrix, or a list of JSON's x."""
    if is_frame(x):
        return encode_frame(x, schema)
    if hasattr(x, "tocsr"):
        x = x.tocsr()
        if not schema.dense:
            return _sparse_rows(x, schema)
        x = x.toarray()
    if isinstance(x, np.ndarray) and (rows := schema.encode_array(x)):
        return rows
    if isinstance(x, str | dict):
        raise InputError("X must be a list of rows: put one row in a list of its own")
    xs: Sequence[Any] = x.tolist() if isinstance(x, np.ndarray) else list(x)
    return schema.encode(xs)


def _sparse_rows(x: Any, schema: Schema) -> Rows:
    if [column.kind for column in schema.features] != [Kind.SPARSE]:
        raise InputError("X is a sparse matrix, but the model's columns are categories or text")
    if (np.abs(x.data) > MAX_MAGNITUDE).any():
        raise InputError(f"a value of X {TOO_LARGE}")
    indices = x.indices.astype(np.int64) + (not schema.features[0].zero_based)
    entries = Sparse(x.indptr.astype(np.int64), indices, x.data.astype(np.float64))
    return schema.encode_table(Table(x.shape[0], [entries], str))


def _frame(x: Any, y: Any, name: str = Frame.name) -> Frame:
    if not is_frame(x):
        raise InputError(f"{name} must be one of pandas or Polars, not {type(x).__name__}")
    return Frame(x, y, name)
