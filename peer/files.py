"""Reading files and pipes, plain or compressed, and writing private files."""

import bz2
import gzip
import io
import json
import lzma
import os
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from peer.errors import InputError

STDIN = "-"
MAX_LINE = 16 << 20
"""The longest row, in bytes: a million svmlight entries or a long book."""

_LONGEST_DOCUMENT = 256 << 20  # A saved model of ten million weights is smaller.
_REPLACE_TRIES, _REPLACE_PAUSE_SECONDS = 40, 0.05


class OpenPipe(str):
    """The path of a pipe that the caller has opened, and the buffered stream to read instead."""

    stream: Any


@contextmanager
def reading_errors(path: str | Path) -> Iterator[None]:
    """Report what a missing or damaged file raises as bad input."""
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError, BadZipFile) as error:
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
    with open_bytes(path) as stream, reading_errors(path):
        data = stream.read(_LONGEST_DOCUMENT + 1)
    if len(data) > _LONGEST_DOCUMENT:
        raise InputError(f"{path} is longer than the limit of {_LONGEST_DOCUMENT >> 20} MB")
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeError:
        raise InputError(f"{name_of(path)} is not UTF-8 text: save it as UTF-8") from None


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
            _replace(draft, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _replace(draft: Path, path: Path) -> None:
    """Windows refuses while the old file is open, as it is for a moment in `predict`."""
    for _ in range(_REPLACE_TRIES):
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(_REPLACE_PAUSE_SECONDS)
    draft.replace(path)


def standard_input() -> Any:
    """Its buffered bytes."""
    if sys.stdin is None:
        raise InputError("cannot read standard input: it is closed")
    return sys.stdin.buffer


@contextmanager
def open_bytes(path: str | Path) -> Iterator[Any]:
    """A buffered stream of the file's content, or of standard input's, decompressed."""
    with ExitStack() as stack:
        with reading_errors(path):
            stream: Any = (
                path.stream
                if isinstance(path, OpenPipe)
                else standard_input()
                if str(path) == STDIN
                else stack.enter_context(Path(path).open("rb"))
            )
            if not hasattr(stream, "peek"):
                stream = io.BufferedReader(stream)
            if decompress := decompressor(stream.peek(4)):
                stream = stack.enter_context(decompress(stream))
        yield stream


def decompressor(start: bytes) -> Callable[[Any], Any] | None:
    """What opens a stream that starts like this, if it is compressed."""
    if start.startswith(b"\x1f\x8b"):
        return gzip.open
    if start.startswith(b"BZh") and start[3:4].isdigit():
        return bz2.open
    return lzma.open if start.startswith(b"\xfd7zXZ") else None
