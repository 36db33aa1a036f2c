"""Files and pipes, plain or compressed, as pieces of UTF-8 that each hold whole rows."""

import bz2
import codecs
import gzip
import io
import json
import os
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from peer.errors import InputError

STDIN = "-"
MAX_LINE = 16 << 20
"""The longest row, in bytes: a million svmlight entries or a long book."""

# Pieces grow with the input. Small ones share a small file evenly among workers; large ones
# spread the cost of a call to the parser and still fit the processor's cache.
_SMALLEST_PIECE, _LARGEST_PIECE, _GROWTH = 1 << 15, 1 << 22, 32
# Each column costs some calls in every piece, so a wide table's may hold this many rows instead.
_ENOUGH_LINES, _LARGEST_WIDE_PIECE = 1000, 1 << 24
_LONGEST_QUOTE = 1 << 20  # How far to read on for a closing quote before calling it a stray.
_LONGEST_DOCUMENT = 256 << 20  # A saved model of ten million weights is smaller.


@dataclass(frozen=True)
class Piece:
    """Whole lines, each ending in a line feed. It can be sent to another process."""

    data: bytes
    first_line: int
    lines: int

    @property
    def large(self) -> bool:
        """Whether the input is long enough, at 4 MB or so, to repay importing Polars."""
        return len(self.data) >= 1 << 17


@contextmanager
def _reading(path: str | Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {name_of(path)}: {reason}") from None


def name_of(path: str | Path) -> str:
    """What messages call the file."""
    return "standard input" if str(path) == STDIN else str(path)


def is_file(path: str | Path) -> bool:
    """Whether this can be read twice, as a pipe cannot."""
    return str(path) != STDIN and Path(path).is_file()


def read_text(path: str | Path) -> str:
    """All of a small text file."""
    with open_bytes(path) as stream:
        data = _as_utf8(stream).read(_LONGEST_DOCUMENT + 1)
    if len(data) > _LONGEST_DOCUMENT:
        raise InputError(f"{path} is longer than the limit of {_LONGEST_DOCUMENT >> 20} MB")
    return _checked(data, name_of(path), 1).decode()


def write_private(path: str | Path, data: bytes) -> None:
    """Replace a file in one step, readable by its owner alone. A failure leaves the old one."""
    path = Path(path)
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
            draft = Path(folder, path.name)
            draft.touch(0o600)
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


@contextmanager
def open_bytes(path: str | Path) -> Iterator[Any]:
    """A buffered stream of the file's content, or of standard input's, decompressed."""
    with ExitStack() as stack:
        with _reading(path):
            stream: Any = (
                sys.stdin.buffer
                if str(path) == STDIN
                else stack.enter_context(Path(path).open("rb"))
            )
            if not hasattr(stream, "peek"):
                stream = io.BufferedReader(stream)
            start = stream.peek(4)
            if start.startswith(b"\x1f\x8b"):
                stream = stack.enter_context(gzip.open(stream))
            elif start.startswith(b"BZh") and start[3:4].isdigit():
                stream = stack.enter_context(bz2.open(stream))
            if stream.peek(4).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                raise InputError(f"{path} is a workbook or a zip file: save the table as CSV")
        yield stream


class _Recoded:
    """Text in any Unicode encoding and with any line ends, read as UTF-8 with line feeds."""

    def __init__(self, stream: Any, encoding: str) -> None:
        self._text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")

    def read(self, size: int) -> bytes:
        return self._text.read(size).encode(errors="surrogatepass")

    def readline(self, size: int) -> bytes:
        return self._text.readline(size).encode(errors="surrogatepass")


def _as_utf8(stream: Any) -> Any:
    """Most files need no recoding, which would copy them three times."""
    start = stream.peek(4)
    encoding = json.detect_encoding(start[:4])
    if not encoding.startswith("utf-8") or b"\n" not in start:
        return _Recoded(stream, encoding)
    if start.startswith(codecs.BOM_UTF8):
        stream.read(len(codecs.BOM_UTF8))
    return stream


def _checked(data: bytes, name: str, first_line: int) -> bytes:
    """Valid UTF-8 in which only line feeds end lines."""
    if b"\r" in data:
        data = _with_line_feeds(data)
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        raise InputError(
            f"{name}, line {line} is not UTF-8 text: save the file as UTF-8 "
            '(in Excel, as "CSV UTF-8")'
        ) from None
    return data


def _with_line_feeds(data: bytes) -> bytes:
    codes = np.frombuffer(data, np.uint8)
    if data.endswith(b"\r") or (codes[1:][codes[:-1] == ord("\r")] != ord("\n")).any():
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data.replace(b"\r", b"")  # Windows' line ends alone, in a tenth of the time.


def pieces_of(stream: Any, path: str | Path) -> Iterator[Piece]:
    """Cut a stream between lines, and outside quotes, which may hold line breaks."""
    text, name, first_line, done = _as_utf8(stream), name_of(path), 1, 0
    known = Path(path).stat().st_size if is_file(path) else 0
    size = _SMALLEST_PIECE
    while True:
        try:
            with _reading(name):
                part = _read_lines(text, size)
        except UnicodeError as error:
            raise InputError(f"cannot read {name}: {error}") from None
        if not part:
            return
        if len(part) - part.rfind(b"\n") > MAX_LINE:
            line = first_line + _count(part, "\n")
            raise InputError(f"{name}, line {line} is longer than the limit of {MAX_LINE >> 20} MB")
        data = _checked(part if part.endswith(b"\n") else part + b"\n", name, first_line)
        lines = _count(data, "\n")
        piece = Piece(data, first_line, lines)
        if piece.large:
            keep_freed_memory()
        yield piece
        first_line, done = first_line + lines, done + len(data)
        largest = min(max(_ENOUGH_LINES * len(data) // lines, _LARGEST_PIECE), _LARGEST_WIDE_PIECE)
        size = min(max(done // _GROWTH, known // _GROWTH, _SMALLEST_PIECE), largest)


@cache
def keep_freed_memory() -> None:
    """Spare large arrays the page faults of fresh memory, which take up to a third of the time.

    glibc hands blocks back to the system if they are larger than any freed so far, up to 32 MB.
    """
    bytes(31 << 20)


def _read_lines(text: Any, size: int) -> bytes:
    parts = [text.read(size), text.readline(MAX_LINE)]
    quotes = sum(_count(part, '"') for part in parts if b'"' in part)
    room = _LONGEST_QUOTE
    while quotes % 2 and room > 0 and parts[-1].endswith(b"\n"):
        parts.append(text.readline(MAX_LINE))
        quotes, room = quotes + parts[-1].count(b'"'), room - len(parts[-1])
    return b"".join(parts)


def _count(data: bytes, character: str) -> int:
    """Several times as quick as bytes.count."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))
