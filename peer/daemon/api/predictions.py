"""/predict. Most of one row's cost is numpy's price per call, so single rows share the calls."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import orjson

from peer.daemon.api import pieces
from peer.daemon.api.limits import (
    SMALL_BODY_BYTES,
    Worker,
    check_batch,
    check_json,
    check_row_sizes,
    parse_json,
)
from peer.daemon.api.query import Query
from peer.daemon.api.replies import Failure, dumps
from peer.daemon.current import Current
from peer.errors import InputError
from peer.explanation import explain
from peer.gossip import advice
from peer.model import Model
from peer.rows import Rows

_USAGE = 'send {"x": [1.5, 2, …]} or {"x": {"name": 1.5, …}} for one row, {"rows": [x, …]} for many'
_MOST_EXPLAINED = 100
# Work is counted in multiplications. The vote on a score costs about as much as 50 of them.
_WORK_AT_ONCE, _SCORE_WORK = 1 << 22, 50
_CELLS_PER_CLASS = 8  # An answer may hold a probability for each, which takes this much more room.

_Waiting = list[tuple[Any, asyncio.Future[bytes]]]


class Predictions:
    """Answers with a node's queue, as JSON."""

    def __init__(self, current: Current, worker: Worker) -> None:
        self._current = current
        self._worker = worker
        self._loop = asyncio.get_running_loop()
        self._cached: tuple[object, Model] | None = None
        self._waiting: dict[tuple[int, bool], _Waiting] = {}
        self._last_caller = 0

    def model(self, which: int) -> Model:
        """A hosted node's queue, copied once for each change to it."""
        nodes = self._current.nodes
        state = nodes, nodes.version, which
        if self._cached is None or self._cached[0] != state:
            if reason := advice.on_readiness(nodes, which, self._current.config.min_batch):
                raise Failure(503, f"{reason}; ask again when /readyz answers 200")
            self._cached = state, Model(self._current.config, nodes.queue_of(which))
        return self._cached[1]

    async def of_body(self, body: bytes, query: Query, caller: int) -> bytes:
        """The answer to a POST."""
        if len(body) > SMALL_BODY_BYTES:
            return await self._worker.run(_answer_large, self._asked(query), body, query)
        xs, single = _rows_in(parse_json(body))
        if single:
            return await self.of_row(xs[0], query, caller)
        model = self._asked(query)
        if query.explain:
            return await self._worker.run(_explain_batch, model, xs, query.vote)
        if len(xs) > _rows_at_once(model):
            return await self._worker.run(_answer_batch, model, [xs], query.vote)
        return _answer_batch(model, [xs], query.vote)

    async def of_row(self, x: Any, query: Query, caller: int) -> bytes:
        """The answer to one row, worked out with all that arrived in the same turn of the loop.

        `caller` identifies the connection. Two requests in a row from one are unlikely to have
        company, so the second does not wait for any.
        """
        if not query.is_usual:
            return await self._worker.run(_answer_one, self._asked(query), x, query)
        if caller == self._last_caller:
            return dumps(self._answer_rows([x], query.node, query.vote)[0])
        self._last_caller = caller
        if not self._waiting:
            self._loop.call_soon(self._answer_waiting)
        future: asyncio.Future[bytes] = self._loop.create_future()
        self._waiting.setdefault((query.node, query.vote), []).append((x, future))
        return await future

    def _asked(self, query: Query) -> Model:
        return self.model(query.node).with_threshold(query.threshold)

    def _answer_waiting(self) -> None:
        groups, self._waiting = self._waiting, {}
        for (which, vote), waiting in groups.items():
            self._settle([each for each in waiting if not each[1].cancelled()], which, vote)

    def _answer_rows(self, xs: list[Any], which: int, vote: bool) -> list[dict[str, Any]]:
        model = self.model(which)
        return model.answers(model.config.schema.encode(xs, place=lambda _: "the row"), vote)

    def _settle(self, waiting: _Waiting, which: int, vote: bool) -> None:
        try:
            answers = self._answer_rows([x for x, _ in waiting], which, vote)
        except Exception as error:  # noqa: BLE001 - It is raised again in the request that waits.
            if len(waiting) == 1:
                waiting[0][1].set_exception(error)
            else:  # Nobody may get another's error, which quotes its row.
                for each in waiting:
                    self._settle([each], which, vote)
        else:
            for (_, future), answer in zip(waiting, answers, strict=True):
                future.set_result(dumps(answer))


def _rows_in(document: Any) -> tuple[list[Any], bool]:
    """The rows of a body, and whether it is one row rather than a batch."""
    if not isinstance(document, dict) or ("x" in document) == ("rows" in document):
        raise InputError(_USAGE)
    if "vote" in document or "node" in document:
        raise InputError("vote and node go into the URL, as in /predict?vote=false")
    if "x" in document:
        return [document["x"]], True
    if not isinstance(document["rows"], list):
        raise InputError(f"rows must be a list: {_USAGE}")
    return document["rows"], False


def _answer_large(model: Model, body: bytes, query: Query) -> bytes:
    check_json(body)
    if not query.explain and (lists := pieces.of_batch(body)):
        # Only the whole body shows whether it is at fault, and which fault is the one to name.
        with suppress(orjson.JSONDecodeError, InputError, Failure):
            return _answer_batch(model, map(orjson.loads, lists), query.vote)
    xs, single = _rows_in(parse_json(body))
    if single:
        return _answer_one(model, xs[0], query)
    if query.explain:
        return _explain_batch(model, xs, query.vote)
    return _answer_batch(model, [xs], query.vote)


def _answer_one(model: Model, x: Any, query: Query) -> bytes:
    rows = _encode(model, [x])
    if query.explain:
        return dumps(explain(model, [x], vote=query.vote)[0])
    return dumps(model.answers(rows, query.vote)[0])


def _explain_batch(model: Model, xs: list[Any], vote: bool) -> bytes:
    if len(xs) > _MOST_EXPLAINED:
        raise Failure(413, f"explain takes {_MOST_EXPLAINED} rows at most: send fewer at a time")
    return dumps({"predictions": explain(model, xs, vote=vote) if _encode(model, xs) else []})


def _answer_batch(model: Model, lists: Iterable[list[Any]], vote: bool) -> bytes:
    step, parts, done = _rows_at_once(model), [], 0
    for xs in lists:
        rows = _encode(model, xs, done)
        for start in range(0, len(rows), step):
            parts.append(orjson.dumps(model.answers(rows[start : start + step], vote))[1:-1])
        done += len(rows)
    return b'{"predictions":[%b]}\n' % b",".join(parts)


def _encode(model: Model, xs: list[Any], done: int = 0) -> Rows:
    """The rows that follow `done` others of the same request."""
    schema = model.config.schema
    check_batch(done + len(xs), max(len(schema.features), _CELLS_PER_CLASS * len(schema.classes)))
    if schema.hash_width:
        check_row_sizes(map(_as_json, xs), done + 1)
    return schema.encode(xs, place=lambda row: f"row {done + row + 1}")


def _as_json(x: Any) -> bytes:
    try:
        return orjson.dumps(x)
    except orjson.JSONEncodeError:  # It writes fewer levels than it reads.
        raise InputError(f"a row is nested too deeply: {_USAGE}") from None


def _rows_at_once(model: Model) -> int:
    """So many that their scores stay small and take a few milliseconds."""
    shape = model.config.shape
    return max(1, _WORK_AT_ONCE // (len(model) * shape.outputs * (shape.dense + _SCORE_WORK)))
