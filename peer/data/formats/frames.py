"""Polars, which parses large CSV pieces and Parquet. Importing it costs 0.2 s and 40 MB.

It is only ever handed bytes and open files, so a file name is never taken for a glob or a URL.
"""

from collections.abc import Collection
from functools import partial, reduce
from operator import and_
from typing import Any

import numpy as np
import polars as pl

from peer.data.table import Cells, Coded, distinct
from peer.data.values import is_gap
from peer.learners.rows import Array


def _code(series: pl.Series) -> tuple[list[Any], Array]:
    """Texts are told apart by 64-bit hashes, in half the time of a cast to Categorical."""
    if series.null_count():
        series = series.fill_null("")
    # Series.hash and Series.gather would each start a query, which costs more than the work.
    firsts, codes = _first_appearances(series.to_frame().hash_rows().to_numpy())
    return list(map(series.item, firsts.tolist())), codes


def _first_appearances(hashes: Array) -> tuple[Array, Array]:
    """The rows at which a new hash appears, and each row's index into those.

    Sorting is slow, so np.unique gets only the rows whose bucket an earlier hash has taken.
    """
    rows, buckets = np.arange(len(hashes)), hashes.astype(np.uint16).astype(np.intp)
    earliest = np.full(1 << 16, len(hashes))
    np.minimum.at(earliest, buckets, rows)
    first = earliest.take(buckets)
    if len(late := np.flatnonzero(hashes.take(first) != hashes)):
        _, index, inverse = np.unique(hashes[late], return_index=True, return_inverse=True)
        first[late] = late[index][inverse]
    firsts = np.flatnonzero(first == rows)
    codes = np.empty(len(hashes), np.min_scalar_type(len(firsts)))  # `load` keeps them all.
    codes[firsts] = np.arange(len(firsts))
    return firsts, codes.take(first)


def cells_of(series: pl.Series, numeric: bool) -> Cells:
    """A column, as floats if it is expected to be `numeric` and is."""
    if numeric and series.dtype.is_numeric():
        return series.cast(pl.Float64).to_numpy()
    if series.dtype in (pl.String, pl.Categorical, pl.Enum):
        return Coded(partial(_code, series.cast(pl.String)))
    if series.dtype.is_integer() and not series.null_count():
        return Coded(partial(distinct, series.to_numpy()))
    return series.to_list()


def read_plain_csv(
    data: bytes, lines: int, separator: str, width: int, numeric: Collection[int], comma: bool
) -> list[Cells] | None:
    """The columns of a piece with one full row on each line, or None for any other piece."""
    if comma and b"." in data:  # Polars would read 1.234 as a fraction.
        return _columns(data, lines, separator, width, numeric, parse=False, comma=comma)
    return _columns(data, lines, separator, width, numeric, parse=True, comma=comma) or _columns(
        data, lines, separator, width, numeric, parse=False, comma=comma
    )


def _columns(
    data: bytes,
    lines: int,
    separator: str,
    width: int,
    numeric: Collection[int],
    *,
    parse: bool,
    comma: bool,
) -> list[Cells] | None:
    types = {str(i): pl.Float64 if parse and i in numeric else pl.String for i in range(width)}
    try:
        frame = pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            schema=types,
            quote_char='"' if b'"' in data else None,
            decimal_comma=comma and separator != ",",
        )
    except pl.exceptions.PolarsError:
        return None
    columns = frame.get_columns()
    if frame.height != lines:
        return None
    # Polars fills a short row with nulls, which then reach the last column, and keeps blank rows.
    if columns[-1].null_count() and (
        b'"' in data or data.count(separator.encode()) != lines * (width - 1)
    ):
        return None
    if all(_blank(column).any() for column in columns) and reduce(and_, map(_blank, columns)).any():
        return None
    if not parse:
        columns = [_floats(c, comma) if i in numeric else c for i, c in enumerate(columns)]
    return [cells_of(column, place in numeric) for place, column in enumerate(columns)]


def _blank(series: pl.Series) -> pl.Series:
    if series.dtype == pl.String:
        return series.str.strip_chars().fill_null("") == ""
    return series.is_null()


def read_pairs(text: bytes) -> tuple[Array, Array] | None:
    """The two sides of svmlight's index:value pairs, or None if anything else is among them."""
    try:
        frame = pl.read_csv(
            text.replace(b" ", b"\n"),
            has_header=False,
            separator=":",
            quote_char=None,
            schema={"index": pl.Int64, "value": pl.Float64},
        )
    except pl.exceptions.PolarsError:
        return None
    pairs = frame.drop_nulls()  # A run of spaces leaves blank lines.
    if len(pairs) != text.count(b":") or len(pairs) != frame["index"].count():
        return None
    return pairs["index"].to_numpy(), pairs["value"].to_numpy()


def _floats(series: pl.Series, comma: bool) -> pl.Series:
    """The column as floats if all its cells are plain numbers or gaps, else as it is."""
    text = series.str.strip_chars()
    if comma:
        text = text.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
    floats = text.cast(pl.Float64, strict=False)
    others = series.filter(floats.is_null()).unique()
    return floats if all(map(is_gap, others)) else series
