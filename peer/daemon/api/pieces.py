"""Large bodies, cut so that they can be parsed a piece at a time.

Parsed JSON is many times the size of its text. A whole large batch would outgrow the processor's
cache, take fresh memory from the system for every request, and keep the loop from running.
"""

import re
from collections.abc import Iterator

PIECE_BYTES = 64 << 10

_LINE_END = re.compile(rb"(\n)")
_SPACE = rb"[ \t\r\n]*"  # JSON's own: the parser never sees the head and the tail.
_BATCH_HEAD = re.compile(_SPACE.join([rb"\{", b'"rows"', b":", rb"\["]))
_BATCH_TAIL = re.compile(_SPACE.join([rb"\]", rb"\}", b""]))
_ROW_END = re.compile(rb"[\]}](,)\s*[\[{]")


def of_lines(body: bytes) -> Iterator[list[bytes]]:
    """All the lines, a few at a time."""
    return (piece.split(b"\n") for piece in _cut(body, 0, len(body), _LINE_END))


def of_batch(body: bytes) -> Iterator[bytes] | None:
    """The rows of {"rows": […]} as shorter JSON lists, or None for any other body.

    The cuts are guesses. A wrong one, as within a string, leaves a piece that is no JSON.
    """
    head, stop = _BATCH_HEAD.match(body), body.rfind(b"]")
    if not (head and _BATCH_TAIL.fullmatch(body, stop)):
        return None
    return (b"[%b]" % piece for piece in _cut(body, head.end(), stop, _ROW_END))


def _cut(body: bytes, start: int, stop: int, separator: re.Pattern[bytes]) -> Iterator[bytes]:
    while found := separator.search(body, start + PIECE_BYTES, stop):
        yield body[start : found.start(1)]
        start = found.end(1)
    yield body[start:stop]
