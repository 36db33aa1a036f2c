"""Any supported input as a format and its pieces. The content tells the format, never the name."""

import io
import zipfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO, Any

from peer.data.formats.base import Format
from peer.data.formats.delimited import Delimited
from peer.data.formats.frames import Frame, Frames, batches, read_parquet
from peer.data.formats.jsonlines import JsonLines, as_lines
from peer.data.formats.layout import find_layout
from peer.data.formats.svmlight import Svmlight, looks_like_svmlight
from peer.data.options import Reading
from peer.data.pieces import HEAD_LINES, Piece, pieces_of
from peer.errors import InputError
from peer.files import STDIN, is_file, name_of, open_bytes, reading_errors
from peer.schema.labels import listing
from peer.schema.schema import Schema

Opened = tuple[Format, Iterator[Any]]

_PARQUET, _ZIP, _OLD_WORKBOOK = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_IN_WORKBOOKS = {"[Content_Types].xml", "mimetype"}
_COMMENTS = (b"#", b"//", b"```", b"% ")


@contextmanager
def open_table(
    path: Any, reading: Reading, names: Collection[str] = (), schema: Schema | None = None
) -> Iterator[Opened]:
    """Open a file, a folder, "-" or a `Frame`. `names` are columns that a header may have."""

    def parts(paths: list[Path]) -> Iterator[Any]:
        for part in paths:
            with ExitStack() as stack:
                other, pieces = _open_file(part, reading, form.names or names, schema, stack)
                if _columns(other) != _columns(form):
                    raise InputError(f"{part} is not laid out as {paths[0]} is: read them apart")
                yield from pieces

    with ExitStack() as stack:
        if isinstance(path, Frame):
            form, pieces = _open_frames(iter([path]))
        elif str(path) != STDIN and Path(path).is_dir():
            if not (paths := sorted(filter(_is_part, Path(path).iterdir()))):
                raise InputError(f"{path} is a folder with no files in it")
            form, _ = _open_file(paths[0], reading, names, schema, stack)
            pieces = parts(paths)
        else:
            form, pieces = _open_file(path, reading, names, schema, stack)
        yield form, pieces
    if skipped := sum(form.skipped.values()):
        form.warn(f"Left out {skipped:,} row(s) of {name_of(path)} that have no label.")


def can_open_again(path: Any) -> bool:
    """Whether `open_table` would give the same rows a second time, as it would not of a pipe."""
    return isinstance(path, Frame) or is_file(path) or (str(path) != STDIN and Path(path).is_dir())


def _is_part(path: Path) -> bool:
    """Spark and others put notes such as _SUCCESS and .crc files beside the parts of a table."""
    return not path.name.startswith((".", "_")) and path.stat().st_size > 0


def _columns(form: Format) -> tuple[Any, ...]:
    return type(form), form.separator, form.width, form.names


def _open_frames(frames: Iterator[Frame]) -> Opened:
    pieces = batches(frames)
    head = next(pieces)
    return Frames(head), chain([head], pieces)


def _open_file(
    path: Any, reading: Reading, names: Collection[str], schema: Schema | None, stack: ExitStack
) -> Opened:
    name, stream = name_of(path), stack.enter_context(open_bytes(path))
    with reading_errors(name):
        start, stream = _start_of(stream)
        if start == _ZIP and (member := _zipped(stream, name, stack)):
            start, stream = _start_of(member)
        if start == _PARQUET:
            return _open_frames(read_parquet(stream, name))
        if start in (_ZIP, _OLD_WORKBOOK):
            from peer.data.formats.workbooks import sheet_as_csv

            stream.seek(0)
            stream = io.BufferedReader(io.BytesIO(sheet_as_csv(stream, name, reading.sheet)))
            reading = replace(reading, encoding=None, separator=",")
    return _open_text(pieces_of(stream, path, reading.encoding), name, reading, names, schema)


def _start_of(stream: Any) -> tuple[bytes, Any]:
    """The first bytes. If the index is at the end, a pipe or a compressed file is read whole."""
    start = stream.peek(4)[:4]
    plain = isinstance(stream, io.BufferedReader) and stream.seekable()
    whole = start in (_PARQUET, _ZIP, _OLD_WORKBOOK) and not plain
    return start, io.BytesIO(stream.read()) if whole else stream


def _zipped(stream: IO[bytes], name: str, stack: ExitStack) -> IO[bytes] | None:
    """The one file in a zip file, or None for a workbook, which is a zip file too."""
    try:
        archive = stack.enter_context(zipfile.ZipFile(stream))
        if _IN_WORKBOOKS.intersection(archive.namelist()):
            return None
        files = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(files) != 1:
            raise InputError(f"{name} holds {len(files)} files, {listing(files)}: unzip it")
        return stack.enter_context(archive.open(files[0]))
    except (zipfile.BadZipFile, RuntimeError) as error:  # The latter for a password.
        raise InputError(f"cannot read {name} as a zip file: {error}") from None


def _open_text(
    pieces: Iterator[Piece],
    name: str,
    reading: Reading,
    names: Collection[str],
    schema: Schema | None,
) -> Opened:
    head = Piece(b"", 1, 0, name)
    for piece in pieces:
        head = Piece(head.data + piece.data, 1, head.lines + piece.lines, name)
        if head.lines >= HEAD_LINES + (reading.skip_lines or 0):
            break
    head = head.below(reading.skip_lines or 0)
    lines = [line for line in map(bytes.strip, head.data.split(b"\n")) if line]
    lines = ([line for line in lines if not line.startswith(_COMMENTS)] or lines)[:HEAD_LINES]
    form: Format
    if not lines or lines[0].startswith((b'{"', b"{ ")) or lines[0] == b"{":
        form = JsonLines(head)  # With no lines, any format would find no rows.
    elif b"".join(lines[:2]).replace(b" ", b"").startswith((b"[{", b"[[")):
        pieces = as_lines(chain([head], pieces), name)
        form = JsonLines(next(pieces))
    elif looks_like_svmlight(lines):
        form = Svmlight(name, head)
    elif b"\0\0" in lines[0]:
        raise InputError(f"{name} is not CSV, svmlight, JSON, Parquet or a workbook")
    elif any(line.lower().startswith(b"@relation") for line in lines):
        raise InputError(f"{name} is ARFF, which is not supported: save it as CSV")
    else:
        form = Delimited(head, find_layout(name, head.texts(), names, schema, reading), reading)
    return form, chain([form.head], pieces)
