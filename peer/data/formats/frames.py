"""pandas and Polars frames, and Parquet, which Polars reads. Neither is imported to no purpose."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import numpy as np
import orjson

from peer.data.formats.base import Columnar, Numeric, unique_names
from peer.data.pieces import has_polars
from peer.errors import InputError
from peer.schema.table import CellError, Cells, Coded, Table, distinct

_BATCH_CELLS = 1 << 20
_FIRST_ROWS = 1000


@dataclass(frozen=True)
class Frame:
    """A data frame, with its labels unless they are one of its columns, or some rows of it."""

    x: Any
    y: Any = None
    name: str = "the data frame"
    first_row: int = 1

    def __post_init__(self) -> None:
        if self.y is not None and (shape := np.shape(self.y)) != (len(self.x),):
            raise InputError(f"y must have a value for each of {len(self.x):,} rows, not {shape}")

    def __str__(self) -> str:
        return self.name

    def __getitem__(self, rows: slice) -> "Frame":
        x, y = (None if a is None else getattr(a, "iloc", a)[rows] for a in (self.x, self.y))
        return Frame(x, y, self.name, self.first_row + rows.start)


def batches(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Pieces of the frames. Inference looks at each value of the first, so that one is small."""
    for frame in frames:
        rows, start = len(frame.x), _FIRST_ROWS * (frame.first_row == 1)
        if start:
            yield frame if rows <= start else frame[0:start]
        for row in range(start, rows, step := _batch_rows(len(frame.x.columns))):
            yield frame[row : row + step]


def _batch_rows(width: int) -> int:
    return max(_BATCH_CELLS // max(width, 1), 1)


def read_parquet(file: IO[bytes], name: str) -> Iterator[Frame]:
    """The file's rows, with pandas' index, which it stores last, in front of the other columns."""
    if not has_polars():
        raise InputError(
            f"cannot read {name}: Parquet needs Polars, whose usual build does not run on this "
            "processor. Install the one that does: pip install 'polars[rtcompat]'"
        )
    import polars as pl

    try:
        about = orjson.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
        scan = pl.scan_parquet(file)
        names, row = scan.collect_schema().names(), 1
        names.sort(key=lambda column: column not in about.get("index_columns", ()))
        for frame in scan.collect_batches(chunk_size=_batch_rows(len(names))):
            yield Frame(pl.DataFrame(list(map(frame.get_column, names))), None, name, row)
            row += frame.height
        if row == 1:
            yield Frame(scan.collect(), None, name)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as error:
        raise InputError(f"cannot read {name} as Parquet: {error}") from None


class Frames(Columnar):
    """Named, typed columns."""

    def __init__(self, head: Frame) -> None:
        super().__init__(head.name, head)
        self.names = unique_names(list(map(str, head.x.columns)))
        self.width, self.label_is_a_column = len(self.names), head.y is None

    def table(self, piece: Frame, numeric: Numeric) -> Table:
        x, names = piece.x, self.names or []
        table = Table(len(x), (), lambda row: f"{piece.name}, row {piece.first_row + row}")
        columns = []
        for place, series in enumerate([s for _, s in x.items()] if hasattr(x, "iloc") else x):
            try:
                columns.append(cells_of(series, place in numeric))
            except CellError as error:  # Not before it is used, as the column may be ignored.
                columns.append(Coded(partial(_raise, table.blame(names[place], error))))
        labels = None if piece.y is None else cells_of(piece.y, numeric=False)
        return Table(table.size, columns, table.place, names, labels=labels)


def _raise(error: Exception) -> Any:
    raise error


def cells_of(series: Any, numeric: bool) -> Cells:
    """A series, an array or a list, as floats if it is expected to be `numeric` and is."""
    if hasattr(series, "null_count"):
        from peer.data.formats import vectorised

        return vectorised.cells_of(series, numeric)
    if not hasattr(series, "iloc"):
        array = np.asarray(series, None if hasattr(series, "dtype") else object)
        return Coded(partial(distinct, array)) if array.dtype.kind in "fiubU" else array.tolist()
    if numeric and series.dtype.kind in "fiub":
        return series.to_numpy(np.float64, na_value=np.nan)
    if series.dtype == object:  # It may hold lists, which cannot be coded.
        return series.where(series.notna(), None).to_list()
    return Coded(partial(_code, series))


def _code(series: Any) -> tuple[list[Any], Any]:
    """With None for each of pandas' kinds of gap."""
    codes, values = series.factorize(use_na_sentinel=False)
    gaps = values.isna().tolist()
    return [None if gap else value for value, gap in zip(values.tolist(), gaps, strict=True)], codes
