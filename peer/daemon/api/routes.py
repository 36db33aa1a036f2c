"""The routes, and the one place where a failure becomes JSON."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from peer.daemon.api import limits, page
from peer.daemon.api.guard import Guard
from peer.daemon.api.history import History
from peer.daemon.api.openapi import describe
from peer.daemon.api.predictions import Predictions
from peer.daemon.api.query import Query, parse_query, parse_row
from peer.daemon.api.replies import Failure, reply
from peer.daemon.api.uploads import Uploads
from peer.daemon.metrics import Metrics
from peer.daemon.scores import Scores
from peer.daemon.settings import Settings
from peer.daemon.site import LEAST_OWN_ROWS
from peer.daemon.status import Status
from peer.errors import InputError
from sampler.addresses import Address
from sampler.listener import BodyError, listen

log = logging.getLogger(__name__)


class Route(NamedTuple):
    """A handler, the URL parameters that it takes, and whether it needs the guard's leave."""

    handler: Callable[[web.BaseRequest, Query], Awaitable[web.Response]]
    parameters: tuple[str, ...] = ()
    guarded: bool = False


class Api:
    """Routes by a plain table: aiohttp's router and middleware cost as much as a prediction."""

    def __init__(
        self, settings: Settings, status: Status, scores: Scores, metrics: Metrics, uploads: Uploads
    ) -> None:
        self._status, self._scores, self._metrics, self._uploads = status, scores, metrics, uploads
        self._address, self._current = settings.api, status.current
        self._timed = metrics.tallies.predict_seconds
        self._worker = limits.Worker()
        self._history = History(self._current, scores, settings.period)
        self._guard = Guard(settings.api, settings.token)
        self._predictor = Predictions(self._current, self._worker)
        is_pair = len(self._current.config.schema.classes) == 2
        asked = ("vote", "node", "explain", *["threshold"] * is_pair)
        self.routes: dict[str, dict[str, Route]] = {
            "/predict": {
                "GET": Route(self._predict_query, ("x", *asked)),
                "POST": Route(self._predict_body, asked),
            },
            "/samples": {"POST": Route(self._samples, ("node",), guarded=True)},
            "/model": {"GET": Route(self._model, ("node",), guarded=True)},
            "/site": {"GET": Route(self._site, guarded=True)},
            "/status": {"GET": Route(self._state)},
            "/healthz": {"GET": Route(self._health)},
            "/readyz": {"GET": Route(self._readiness, ("node",))},
            "/metrics": {"GET": Route(self._scrape)},
            "/history": {"GET": Route(self._curve)},
            "/columns": {"GET": Route(self._columns)},
            "/openapi.json": {"GET": Route(self._openapi)},
            "/": {"GET": Route(self._page)},
        }

    @asynccontextmanager
    async def serve(self) -> AsyncIterator[Address]:
        """Listen, and give the address with its real port."""
        recorder = asyncio.create_task(self._history.record())
        try:
            async with listen(self.handle, self._address) as address:
                yield address
        finally:
            recorder.cancel()
            self._worker.close()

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
        query = parse_query(request, route.parameters, self._current.nodes.count)
        return route.handler(request, query)

    async def _predict_query(self, request: web.BaseRequest, query: Query) -> web.Response:
        began = time.perf_counter()
        x = parse_row(query.x, self._current.config.schema)
        answer = await self._predictor.of_row(x, query, id(request.transport))
        self._timed(time.perf_counter() - began)
        return reply(answer)

    async def _predict_body(self, request: web.BaseRequest, query: Query) -> web.Response:
        with limits.Reservation(self._worker) as hold:
            body = await limits.body_of(request, hold)
            began = time.perf_counter()
            answer = await self._predictor.of_body(body, query, id(request.transport))
            self._timed(time.perf_counter() - began)
            return await limits.reply_within(request, answer, hold)

    async def _samples(self, request: web.BaseRequest, query: Query) -> web.Response:
        with limits.Reservation(self._worker) as hold:
            body = await limits.body_of(request, hold)
            key = request.headers.get("Idempotency-Key")
            return reply(
                {"accepted": await self._uploads.take(self._worker, body, query.node, key)}
            )

    async def _model(self, request: web.BaseRequest, query: Query) -> web.Response:
        with limits.Reservation(self._worker) as hold:
            document = await self._worker.run(self._predictor.model(query.node).dumps)
            return await limits.reply_within(request, document, hold)

    async def _state(self, request: web.BaseRequest, query: Query) -> web.Response:
        losses = await self._scores.losses()
        held, waiting = self._current.nodes.holdings.rows, self._uploads.samples.waiting
        rows = {"rows": len(held), "rows_waiting": waiting}
        traffic = {"traffic": self._metrics.tallies.traffic()}
        return reply(self._status.describe() | rows | losses | traffic)

    async def _site(self, request: web.BaseRequest, query: Query) -> web.Response:
        site, nodes = self._status.site, self._current.nodes
        await site.refresh(nodes)
        rows = {"measured_on": "training rows", "own_rows": len(nodes.holdings.rows)}
        unknown = (
            f"a comparison needs {LEAST_OWN_ROWS} rows here, a settled model, "
            "and a learner of classes or values that uses secure sums"
        )
        return reply(rows | (site.comparison or {"disagrees": None, "unknown": unknown}))

    async def _health(self, request: web.BaseRequest, query: Query) -> web.Response:
        if not self._status.healthy:
            raise Failure(503, "the gossip timer has stopped: restart the node")
        return reply({"healthy": True})

    async def _readiness(self, request: web.BaseRequest, query: Query) -> web.Response:
        if removal := self._status.service.removal:
            raise Failure(503, f"this node is no member: {removal}")
        self._predictor.model(query.node)
        return reply({"ready": True})

    async def _scrape(self, request: web.BaseRequest, query: Query) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=await self._metrics.render(), headers=headers)

    async def _curve(self, request: web.BaseRequest, query: Query) -> web.Response:
        return reply({"points": [*self._history.points, await self._history.now()]})

    async def _columns(self, request: web.BaseRequest, query: Query) -> web.Response:
        schema = self._current.config.schema
        columns = [{"name": column.name, "kind": column.kind} for column in schema.features]
        return reply({"columns": columns, "classes": schema.classes})

    async def _openapi(self, request: web.BaseRequest, query: Query) -> web.Response:
        return reply(describe(self._current.config.schema, self._current.nodes.count))

    async def _page(self, request: web.BaseRequest, query: Query) -> web.Response:
        body, headers = page.assembled()
        return web.Response(body=body, headers=headers)
