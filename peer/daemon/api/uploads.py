"""/samples. A batch is taken whole or not at all, so a client can always send it again."""

import logging
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import cache

import orjson

from peer.daemon.api import pieces
from peer.daemon.api.limits import (
    SMALL_BODY_BYTES,
    Worker,
    check_batch,
    check_json,
    check_row_sizes,
)
from peer.daemon.api.replies import Failure
from peer.daemon.current import Current
from peer.daemon.samples import Overloaded, Samples
from peer.data import Schema, parse_rows
from peer.data.reading import strangers
from peer.errors import InputError, RunError
from peer.rows import Rows

# Up to this many cells, lines times columns, the loop does the parsing.
_SMALL_CELLS = 1 << 13


@dataclass(frozen=True)
class Uploads:
    """`persist` returns once the node's state is on disk. `perturbs` is true with --epsilon."""

    current: Current
    samples: Samples
    persist: Callable[[], Awaitable[None]]
    perturbs: bool

    async def take(self, worker: Worker, body: bytes, which: int, key: str | None) -> int:
        """Take a body's rows into a node's window and its state, and return their number."""
        config, schema, samples = self.current.config, self.current.config.schema, self.samples
        is_short = len(body) <= SMALL_BODY_BYTES
        small = is_short and _lines(body) * len(schema.features) <= _SMALL_CELLS
        try:
            rows = _rows_in(body, schema) if small else await worker.run(_rows_in, body, schema)
            if self.perturbs:
                body = b""  # A digest of the true rows would give them away.
            if key is None:
                samples.add(rows, which, config)
            elif samples.receipts.is_new(key, body, which):
                samples.add(rows, which, config)
                samples.receipts.keep(key, body, which)
        except (InputError, Overloaded) as error:
            is_full = isinstance(error, Overloaded)
            samples.refused["overloaded" if is_full else "invalid"] += 1
            message = f"{error}. No row of this request was taken"
            raise Failure(429 if is_full else 400, message, accepted=0) from None
        for warning in strangers(schema, rows):
            _warn_once(warning)
        try:
            await self.persist()
        except RunError as error:
            message = f"the rows were taken, but a restart would lose them: {error}"
            raise Failure(503, message, accepted=len(rows)) from None
        return len(rows)


@cache
def _warn_once(warning: str) -> None:
    logging.getLogger(__name__).warning("/samples: %s", warning)


def _lines(body: bytes) -> int:
    return body.count(b"\n") + (not body.endswith(b"\n"))


def _rows_in(body: bytes, schema: Schema) -> Rows:
    check_json(body)
    if not body or body.isspace():
        raise InputError('the body is empty: send lines such as {"x": [5.1, 3.5], "y": "setosa"}')
    parts, first = [], 1
    for lines in _records_in(body, schema):
        check_row_sizes(lines, first)
        parts.append(parse_rows(schema, lines, first))
        first += len(lines)
    return Rows.join(parts)


def _records_in(body: bytes, schema: Schema) -> Iterable[list[bytes]]:
    """The lines, unless one row is spread over all of them."""
    first_line = body[: body.find(b"\n") + 1 or None]
    if not _is_json(first_line):
        if _is_json(body):
            return [[body]]
        if first_line == body and b'}{"' in body:
            raise InputError(
                "the rows have no line ends between them: curl -d drops those, so send a file "
                "with --data-binary @FILE"
            )
    check_batch(_lines(body), len(schema.features))
    return pieces.of_lines(body)


def _is_json(text: bytes) -> bool:
    try:
        orjson.loads(text.removeprefix(BOM_UTF8))
    except orjson.JSONDecodeError:
        return False
    return True
