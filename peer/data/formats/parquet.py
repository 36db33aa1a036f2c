"""Parquet, a batch of rows at a time."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import polars as pl

from peer.data.formats.base import Columnar
from peer.data.formats.frames import cells_of
from peer.errors import InputError
from peer.schema.table import Table

_BATCH_CELLS = 1 << 20
_FIRST_ROWS = 1000


@dataclass(frozen=True)
class Batch:
    """Consecutive rows."""

    frame: pl.DataFrame
    first_row: int


class Parquet(Columnar):
    """Named, typed columns."""

    def __init__(self, name: str, file: IO[bytes]) -> None:
        super().__init__(name)
        with self._reading():
            self.names = pl.scan_parquet(file).collect_schema().names()
        self.width = len(self.names)

    def batches(self, file: IO[bytes]) -> Iterator[Batch]:
        """The pieces of the file."""
        first_row, size = 1, max(_BATCH_CELLS // max(self.width, 1), 1)
        with self._reading():
            for frame in pl.scan_parquet(file).collect_batches(chunk_size=size):
                # Inference looks at each value of the first piece, so that one is kept small.
                parts = [frame[:_FIRST_ROWS], frame[_FIRST_ROWS:]] if first_row == 1 else [frame]
                for part in parts:
                    yield Batch(part, first_row)
                    first_row += part.height

    def table(self, piece: Batch, numeric: Collection[int] = ()) -> Table:
        columns = [cells_of(series, i in numeric) for i, series in enumerate(piece.frame)]
        first = piece.first_row
        return Table(
            len(piece.frame), columns, lambda row: f"{self.name}, row {first + row}", self.names
        )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise InputError(f"cannot read {self.name} as Parquet: {error}") from None
