"""Polars, for large pieces of text and for its own series. Importing it costs 0.2 s and 40 MB.

It is only ever handed bytes and open files, so a file name is never taken for a glob or a URL.
"""

from collections.abc import Mapping
from functools import partial, reduce
from operator import and_
from typing import Any

import numpy as np
import polars as pl

from peer.data.formats.base import Numeric
from peer.data.formats.layout import Layout
from peer.rows import Array
from peer.schema.table import CellError, Cells, Coded, distinct
from peer.schema.values import is_gap

_BUCKETS = 1 << 16
_TYPES = {int: pl.Int64, float: pl.Float64, str: pl.String}


def _code(series: pl.Series) -> tuple[list[Any], Array]:
    """Texts are told apart by 64-bit hashes, in a third of the time of a cast to Categorical."""
    if series.null_count():
        series = series.fill_null("")
    # Series.hash and Series.gather would each start a query, which costs more than the work.
    firsts, codes = _first_appearances(series.to_frame().hash_rows().to_numpy().view(np.int64))
    return list(map(series.item, firsts.tolist())), codes


def _first_appearances(hashes: Array, head: int = 256) -> tuple[Array, Array]:
    """The rows at which a new hash appears, and each row's index into those.

    Sorting is slow, so only the head is sorted. Most other rows find their hash in a table of the
    head's, and the rest are done in the same way with a longer head.
    """
    buckets = hashes & (_BUCKETS - 1)
    firsts = np.sort(np.unique(buckets[:head], return_index=True)[1])
    table = np.zeros(_BUCKETS, _index_type(firsts))
    table[buckets[firsts]] = np.arange(len(firsts))
    codes = table.take(buckets)
    if not len(rest := np.flatnonzero(hashes[firsts].take(codes) != hashes)):
        return firsts, codes
    more, rest_codes = _first_appearances(hashes[rest], 16 * head)
    known, firsts = len(firsts), np.concatenate([firsts, rest[more]])
    codes = codes.astype(_index_type(firsts), copy=False)
    codes[rest] = rest_codes.astype(codes.dtype) + known
    if rest[0] < head:  # Two hashes of the head have one bucket, so the second came out of turn.
        order = np.argsort(firsts)
        return firsts[order], np.argsort(order).astype(codes.dtype).take(codes)
    return firsts, codes


def _index_type(items: Array) -> np.dtype:
    """The smallest that will do, since `load` keeps every cell's code."""
    return np.min_scalar_type(len(items))


def cells_of(series: pl.Series, numeric: bool) -> Cells:
    """A column, as floats if it is expected to be `numeric` and is."""
    if series.dtype in (pl.Date, pl.Datetime):
        if len(far := (~series.dt.year().is_between(1, 9999)).arg_true()):
            raise CellError(far[0], series.dt.year()[far[0]], "is a year outside 1 to 9999")
    elif series.dtype in (pl.Duration, pl.Time):
        series = series.cast(pl.Duration("ns")) if series.dtype == pl.Time else series
        series = series.dt.total_seconds(fractional=True)
    if numeric and series.dtype == pl.Float64:  # Even a cast that changes nothing starts a query.
        return series.to_numpy()
    if numeric and series.dtype.is_numeric():
        return series.cast(pl.Float64).to_numpy()
    if series.dtype in (pl.String, pl.Categorical, pl.Enum):
        return Coded(partial(_code, series.cast(pl.String)))
    if series.dtype.is_integer() and not series.null_count():
        return Coded(partial(distinct, series.to_numpy()))
    return series.to_list()


def read_plain_csv(
    data: bytes, lines: int, layout: Layout, numeric: Numeric, parsed: Mapping[int, type]
) -> list[Cells] | None:
    """The columns of a piece with one full row on each line, or None for any other piece.

    It is also None unless every cell of the `parsed` columns is a plain int or float, as they say.
    """
    separator, width, comma = layout.separator, layout.width, "," in numeric.values()
    try:
        frame = pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            schema={str(place): _TYPES[parsed.get(place, str)] for place in range(width)},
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
    if _has_blank_row(columns) or _may_repeat_header(data, layout, parsed):
        return None
    if not parsed:
        columns = [_floats(c, numeric[i]) if i in numeric else c for i, c in enumerate(columns)]
    return [cells_of(column, place in numeric) for place, column in enumerate(columns)]


def _may_repeat_header(data: bytes, layout: Layout, parsed: Mapping[int, type]) -> bool:
    """Only if its names for the `parsed` columns could have passed for numbers."""
    return any(
        max(row, key=len).encode() in data
        for row in layout.header_rows
        if not any(name[:1].isalpha() for place, name in enumerate(row) if place in parsed)
    )


def _has_blank_row(columns: list[pl.Series]) -> bool:
    if any(not column.null_count() and column.dtype != pl.String for column in columns):
        return False  # The usual case, told without a look at any cell.
    return all(_blank(c).any() for c in columns) and reduce(and_, map(_blank, columns)).any()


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


def _floats(series: pl.Series, mark: str | None) -> pl.Series:
    """The column as floats if all its cells are plain numbers or gaps, else as it is."""
    text = series.str.strip_chars()
    if mark not in (None, "."):
        text = text.str.replace(".", "x", literal=True)
    if mark == ",":
        text = text.str.replace(",", ".", literal=True)
    floats = text.cast(pl.Float64, strict=False)
    others = series.filter(floats.is_null()).unique()
    return floats if all(map(is_gap, others)) else series
