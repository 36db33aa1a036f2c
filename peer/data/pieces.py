"""A stream of text as pieces of UTF-8 that each hold whole rows."""

import codecs
import io
import json
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from peer.errors import InputError
from peer.files import MAX_LINE, is_file, name_of, reading_errors

HEAD_LINES = 30
"""Enough to tell a header from a row, however long the lines are."""

# Pieces grow with the input. Small ones share a small file evenly among workers; large ones
# spread the cost of a call to the parser and still fit the processor's cache.
_SMALLEST_PIECE, _LARGEST_PIECE, _GROWTH = 1 << 15, 1 << 22, 32
# Each column costs some calls in every piece, so a wide table's may hold this many rows instead.
_ENOUGH_LINES, _LARGEST_WIDE_PIECE = 1000, 1 << 24
_LARGE_PIECE = 1 << 17
_LONGEST_QUOTE = 1 << 20  # How far to read on for a closing quote before calling it a stray.


@dataclass(frozen=True)
class Piece:
    """Whole lines, each ending in a line feed. It can be sent to another process."""

    data: bytes
    first_line: int
    lines: int
    name: str = ""
    frugal: bool = False
    """Whether memory matters more than time, so that Polars is not worth importing."""

    @property
    def large(self) -> bool:
        """Whether the input is long enough, at 4 MB or so, to repay importing Polars."""
        return len(self.data) >= _LARGE_PIECE and not self.frugal and has_polars()

    def texts(self) -> list[str]:
        """The lines. They end at line feeds alone, unlike those of str.splitlines."""
        return io.StringIO(self.data.decode()).readlines()

    def below(self, lines: int) -> "Piece":
        """Without its first lines."""
        lines = min(lines, self.lines)
        data = self.data.split(b"\n", lines)[-1]
        return Piece(data, self.first_line + lines, self.lines - lines, self.name)


@cache
def has_polars() -> bool:
    """Import Polars if it runs here. Without AVX2 it warns, and then would crash the process."""
    warnings.filterwarnings("error", "Missing required CPU features", RuntimeWarning)
    try:
        import polars  # noqa: F401
    except RuntimeWarning:
        return False
    return True


class _Recoded:
    """Text in any encoding and with any line ends, read as UTF-8 with line feeds."""

    def __init__(self, stream: Any, encoding: str) -> None:
        self._text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")

    def read(self, size: int) -> bytes:
        return self._text.read(size).encode(errors="surrogatepass")

    def readline(self, size: int) -> bytes:
        return self._text.readline(size).encode(errors="surrogatepass")


def _as_utf8(stream: Any, encoding: str | None) -> Any:
    """Most files need no recoding, which would copy them three times."""
    start = stream.peek(4)
    if not encoding or start.startswith((codecs.BOM_UTF8, codecs.BOM_LE, codecs.BOM_BE)):
        encoding = json.detect_encoding(start[:4])
    if not encoding.startswith("utf-8") or b"\n" not in start:
        return _Recoded(stream, encoding)
    if start.startswith(codecs.BOM_UTF8):
        stream.read(len(codecs.BOM_UTF8))
    return stream


def _checked(data: bytes, name: str, first_line: int, encoding: str | None) -> bytes:
    """Valid UTF-8 in which only line feeds end lines."""
    if b"\r" in data:
        data = _with_line_feeds(data)
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        raise InputError(
            f"{name}, line {line} is not {encoding or 'UTF-8'} text: name the file's encoding, "
            "as with --encoding cp1252 for Excel's plain CSV in Western Europe and the Americas"
        ) from None
    return data


def _with_line_feeds(data: bytes) -> bytes:
    codes = np.frombuffer(data, np.uint8)
    if data.endswith(b"\r") or (codes[1:][codes[:-1] == ord("\r")] != ord("\n")).any():
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data.replace(b"\r", b"")  # Windows' line ends alone, in a tenth of the time.


def pieces_of(stream: Any, path: str | Path, encoding: str | None) -> Iterator[Piece]:
    """Cut a stream between lines, and outside quotes, which may hold line breaks."""
    text, name, first_line, done = _as_utf8(stream, encoding), name_of(path), 1, 0
    known = Path(path).stat().st_size if is_file(path) else 0
    size = _SMALLEST_PIECE
    while True:
        try:
            with reading_errors(name):
                part = _read_lines(text, size)
        except UnicodeError as error:
            raise InputError(f"cannot read {name}: {error}") from None
        if not part:
            return
        if len(part) - part.rfind(b"\n") > MAX_LINE:
            line = first_line + _count(part, "\n")
            raise InputError(f"{name}, line {line} is longer than the limit of {MAX_LINE >> 20} MB")
        data = _checked(part if part.endswith(b"\n") else part + b"\n", name, first_line, encoding)
        lines = _count(data, "\n")
        piece = Piece(data, first_line, lines, name)
        yield piece
        first_line, done = first_line + lines, done + len(data)
        largest = min(max(_ENOUGH_LINES * len(data) // lines, _LARGEST_PIECE), _LARGEST_WIDE_PIECE)
        size = min(max(done // _GROWTH, known // _GROWTH, _SMALLEST_PIECE), largest)


def _read_lines(text: Any, size: int) -> bytes:
    parts = _to_line_end(text, size)
    quotes = sum(_count(part, '"') for part in parts if b'"' in part)
    room = _LONGEST_QUOTE
    while quotes % 2 and room > 0 and parts[-1].endswith(b"\n"):
        parts.append(text.readline(MAX_LINE))
        quotes, room = quotes + parts[-1].count(b'"'), room - len(parts[-1])
    return b"".join(parts)


def _to_line_end(text: Any, size: int) -> list[bytes]:
    """So many bytes and the rest of the line. A plain file gives one part, which spares a copy."""
    if not (isinstance(text, io.BufferedReader) and text.seekable()):
        return [text.read(size), text.readline(MAX_LINE)]
    start = text.tell()
    text.seek(start + size)
    size += len(text.readline(MAX_LINE))
    text.seek(start)
    return [text.read(size)]


def _count(data: bytes, character: str) -> int:
    """Several times as quick as bytes.count."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))
