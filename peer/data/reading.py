"""Any supported file or pipe as rows. The format is told by the content, never by the name."""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from peer.config import Config
from peer.data.formats.base import Format
from peer.data.formats.delimited import Delimited, lines_of
from peer.data.formats.jsonlines import JsonLines
from peer.data.formats.layout import find_layout
from peer.data.formats.svmlight import Svmlight, looks_like_svmlight
from peer.errors import InputError
from peer.files import name_of, open_bytes, pieces_of
from peer.rows import Rows, Task
from peer.schema.schema import Schema
from peer.schema.table import Table
from peer.schema.values import show

_HEAD_LINES = 30  # Enough to tell a header from a row, however long the lines are.


@contextmanager
def open_table(
    path: str | Path, names: Collection[str] = (), schema: Schema | None = None
) -> Iterator[tuple[Format, Iterator[Any]]]:
    """A file's format and its pieces. `names` are columns that a header is expected to have."""
    name = name_of(path)
    with open_bytes(path) as stream:
        if stream.peek(4).startswith(b"PAR1"):
            from peer.data.formats.parquet import Parquet

            # Its index is at the end, so a pipe or a compressed file has to be read whole.
            plain = isinstance(stream, io.BufferedReader) and stream.seekable()
            file = stream if plain else io.BytesIO(stream.read())
            parquet = Parquet(name, file)
            yield parquet, parquet.batches(file)
            return
        pieces, head = pieces_of(stream, path), []
        for piece in pieces:
            head.append(piece)
            if piece.first_line + piece.lines > _HEAD_LINES:
                break
        data = b"".join(piece.data for piece in head)
        yield _format_of(name, data, names, schema), chain(head, pieces)


def _format_of(name: str, head: bytes, names: Collection[str], schema: Schema | None) -> Format:
    lines = [line for line in map(bytes.strip, head.split(b"\n")) if line]
    if not lines:
        return JsonLines(name, head)  # Any format would find no rows.
    lines = [line for line in lines if not line.startswith((b"#", b"//", b"```"))] or lines
    lines = lines[:_HEAD_LINES]
    if lines[0].startswith((b'{"', b"{ ", b"[{")) or lines[0] in (b"{", b"["):
        return JsonLines(name, head)
    if looks_like_svmlight(lines):
        return Svmlight(name)
    if b"\0\0" in lines[0]:
        raise InputError(f"{name} is not CSV, svmlight, JSON Lines or Parquet")
    return Delimited(name, find_layout(lines_of(head), names, schema))


@dataclass(frozen=True)
class Decoder:
    """Turns a file's pieces into rows. It can be pickled, as can the pieces."""

    format: Format
    schema: Schema
    labelled: bool = True
    """Whether the rows must have labels. Otherwise any that they have are passed over."""

    def table(self, piece: Any) -> Table:
        """The piece as the schema's features."""
        table = self.format.arranged(piece, self.schema)
        if not self.labelled:
            return replace(table, labels=None)
        if table.size and table.labels is None and self.schema.task is not Task.CLUSTER:
            raise InputError(f"{table.place(0)} has no label ({show(self.schema.label.name)})")
        return table

    def __call__(self, piece: Any) -> Rows:
        return self.schema.encode_table(self.table(piece))


@contextmanager
def open_rows(
    path: str | Path, schema: Schema, labelled: bool = True
) -> Iterator[tuple[Decoder, Iterator[Any]]]:
    """A decoder for a file whose schema is known, and the file's pieces."""
    with open_table(path, [column.name for column in schema.columns], schema) as (form, pieces):
        yield Decoder(form, schema, labelled), pieces


def read_chunks(
    path: str | Path, config: Config, *, labelled: bool = True, rank: int = 0, ranks: int = 1
) -> Iterator[Rows]:
    """A file or standard input ("-") in constant memory, in order.

    Of `ranks` workers that all read the same file, each parses its own share of the pieces.
    """
    with open_rows(path, config.schema, labelled) as (decode, pieces):
        yield from filter(len, map(decode, islice(pieces, rank, None, ranks)))


def read_rows(path: str | Path, config: Config) -> Rows:
    """All the labelled rows of a file, of which there may be none."""
    return Rows.join([config.schema.encode([], []), *read_chunks(path, config)])
