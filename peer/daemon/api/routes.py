"""The routes, and the one place where a failure becomes JSON."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, NamedTuple

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from peer.daemon.api import limits, page
from peer.daemon.api.guard import Guard
from peer.daemon.api.history import History
from peer.daemon.api.openapi import describe
from peer.daemon.api.predictions import Predictions
from peer.daemon.api.query import Query, parse_query, parse_row
from peer.daemon.api.replies import Failure, reply
from peer.daemon.api.uploads import take
from peer.daemon.site import LEAST_OWN_ROWS
from peer.errors import InputError
from sampler.addresses import Address
from sampler.listener import BodyError, listen

if TYPE_CHECKING:
    from peer.daemon.node import Node

log = logging.getLogger(__name__)


class Route(NamedTuple):
    """A handler, the URL parameters that it takes, and whether it needs the guard's leave."""

    handler: Callable[[web.BaseRequest, Query], Awaitable[web.Response]]
    parameters: tuple[str, ...] = ()
    guarded: bool = False


@asynccontextmanager
async def serve(node: "Node") -> AsyncIterator[Address]:
    """Serve the node's API, and give its address with the real port."""
    worker, history = limits.Worker(), History(node)
    recorder = asyncio.create_task(history.record())
    try:
        async with listen(Api(node, worker, history).handle, node.settings.api) as address:
            yield address
    finally:
        recorder.cancel()
        worker.close()


class Api:
    """Routes by a plain table: aiohttp's router and middleware cost as much as a prediction."""

    def __init__(self, node: "Node", worker: limits.Worker, history: History) -> None:
        self._node = node
        self._worker = worker
        self._history = history
        self._guard = Guard(node.settings.api, node.settings.token)
        self._predictor = Predictions(node, worker)
        is_pair = len(node.config.schema.classes) == 2
        asked = ("vote", "node", "explain", *["threshold"] * is_pair)
        self.routes: dict[str, dict[str, Route]] = {
            "/predict": {
                "GET": Route(self._predict_query, ("x", *asked)),
                "POST": Route(self._predict_body, asked),
            },
            "/samples": {"POST": Route(self._samples, ("node",), guarded=True)},
            "/model": {"GET": Route(self._model, ("node",), guarded=True)},
            "/site": {"GET": Route(self._site, guarded=True)},
            "/status": {"GET": Route(self._status)},
            "/healthz": {"GET": Route(self._health)},
            "/readyz": {"GET": Route(self._readiness, ("node",))},
            "/metrics": {"GET": Route(self._metrics)},
            "/history": {"GET": Route(self._curve)},
            "/columns": {"GET": Route(self._columns)},
            "/openapi.json": {"GET": Route(self._openapi)},
            "/": {"GET": Route(self._page)},
        }

    async def handle(self, request: web.BaseRequest) -> web.Response:
        """The response to any request."""
        try:
            return await self._dispatch(request)
        except Failure as error:  # Kept past here, it would hold on to the request's body.
            return await error.answer(request)
        except InputError as error:
            failure = Failure(400, str(error))
        except BodyError as error:
            failure = Failure(error.status, str(error))
        except Exception:  # A user's own learner runs below, so any error can come up.
            log.exception("Failed to answer a request")
            failure = Failure(503, "the node failed to answer; its log has the cause")
        return await failure.answer(request)

    def _dispatch(self, request: web.BaseRequest) -> Awaitable[web.Response]:
        self._guard.check_host(request)
        methods = self.routes.get(request.path)
        if methods is None:
            raise Failure(404, f"there is no such route: use {', '.join(self.routes)}")
        route = methods.get("GET" if request.method == "HEAD" else request.method)
        if route is None:
            failure = Failure(405, f"{request.path} takes {' or '.join(methods)}")
            failure.headers["Allow"] = ", ".join(methods)
            raise failure
        if route.guarded:
            self._guard.check_access(request)
        query = parse_query(request, route.parameters, self._node.nodes.count)
        return route.handler(request, query)

    async def _predict_query(self, request: web.BaseRequest, query: Query) -> web.Response:
        began = time.perf_counter()
        answer = await self._predictor.of_row(parse_row(query.x, self._node.config.schema), query)
        self._node.metrics.predict_seconds(time.perf_counter() - began)
        return reply(answer)

    async def _predict_body(self, request: web.BaseRequest, query: Query) -> web.Response:
        with limits.Room(self._worker) as hold:
            body = await limits.body_of(request, hold)
            began = time.perf_counter()
            answer = await self._predictor.of_body(body, query)
            self._node.metrics.predict_seconds(time.perf_counter() - began)
            return await limits.reply_within(request, answer, hold)

    async def _samples(self, request: web.BaseRequest, query: Query) -> web.Response:
        with limits.Room(self._worker) as hold:
            body = await limits.body_of(request, hold)
            key = request.headers.get("Idempotency-Key")
            return reply({"accepted": await take(self._node, self._worker, body, query.node, key)})

    async def _model(self, request: web.BaseRequest, query: Query) -> web.Response:
        with limits.Room(self._worker) as hold:
            document = await self._worker.run(self._predictor.model(query.node).dumps)
            return await limits.reply_within(request, document, hold)

    async def _status(self, request: web.BaseRequest, query: Query) -> web.Response:
        node = self._node
        losses = await node.metrics.losses()
        rows = {"rows": len(node.nodes.holdings.rows), "rows_waiting": node.samples.waiting}
        return reply(node.status() | rows | losses | {"traffic": node.metrics.traffic()})

    async def _site(self, request: web.BaseRequest, query: Query) -> web.Response:
        node = self._node
        await node.site.refresh(node.nodes)
        rows = {"measured_on": "training rows", "own_rows": len(node.nodes.holdings.rows)}
        unknown = (
            f"a comparison needs {LEAST_OWN_ROWS} rows here, a settled model, "
            "and a learner of classes or values that uses secure sums"
        )
        return reply(rows | (node.site.comparison or {"disagrees": None, "unknown": unknown}))

    async def _health(self, request: web.BaseRequest, query: Query) -> web.Response:
        if not self._node.healthy:
            raise Failure(503, "the gossip timer has stopped: restart the node")
        return reply({"healthy": True})

    async def _readiness(self, request: web.BaseRequest, query: Query) -> web.Response:
        if removal := self._node.service.removal:
            raise Failure(503, f"this node is no member: {removal}")
        self._predictor.model(query.node)
        return reply({"ready": True})

    async def _metrics(self, request: web.BaseRequest, query: Query) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=await self._node.metrics.render(), headers=headers)

    async def _curve(self, request: web.BaseRequest, query: Query) -> web.Response:
        return reply({"points": [*self._history.points, await self._history.now()]})

    async def _columns(self, request: web.BaseRequest, query: Query) -> web.Response:
        schema = self._node.config.schema
        columns = [{"name": column.name, "kind": column.kind} for column in schema.features]
        return reply({"columns": columns, "classes": schema.classes})

    async def _openapi(self, request: web.BaseRequest, query: Query) -> web.Response:
        return reply(describe(self._node.config.schema, self._node.nodes.count))

    async def _page(self, request: web.BaseRequest, query: Query) -> web.Response:
        body, headers = page.assembled()
        return web.Response(body=body, headers=headers)
