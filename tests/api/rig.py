"""A real node in the test's own loop, and a client for it."""

from dataclasses import dataclass
from typing import Any

import aiohttp
import numpy as np
import orjson
from prometheus_client.parser import text_string_to_metric_families

from peer.daemon.node import Node

NUMBERS = 'classes = ["low", "high"]\n[columns]\na = "number"\nb = "number"\n'
TEXT = 'classes = [0, 1]\n[columns]\ntext = "text"\n'


def labelled(count: int, flipped: bool = False) -> list[dict[str, Any]]:
    """Rows for NUMBERS, whose label is "high" where `a` is near 10 and "low" where it is near 0."""
    noise = np.random.default_rng(count).uniform(-1, 1, (count, 2)).tolist()
    return [
        {"x": [10 * (i % 2) + a, b], "y": "high" if i % 2 != flipped else "low"}
        for i, (a, b) in enumerate(noise)
    ]


def lines(rows: list[Any]) -> bytes:
    return b"".join(orjson.dumps(row) + b"\n" for row in rows)


@dataclass
class Client:
    node: Node
    session: aiohttp.ClientSession

    def url(self, path: str) -> str:
        return f"http://127.0.0.1:{self.node.api_address.port}{path}"

    async def raw(self, path: str, body: Any = None, **headers: str) -> aiohttp.ClientResponse:
        """GET, or POST a body: bytes or chunks as they are, and a dict or a list as JSON."""
        data = orjson.dumps(body) if isinstance(body, dict | list) else body
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        method = "GET" if body is None else "POST"
        response = await self.session.request(method, self.url(path), data=data, headers=headers)
        await response.read()
        return response

    async def ask(self, path: str, body: Any = None, status: int = 200, **headers: str) -> Any:
        """The JSON of a response that must have this status."""
        response = await self.raw(path, body, **headers)
        assert response.status == status, await response.text()
        return await response.json()

    async def metrics(self) -> dict[str, float]:
        """By name and label values, as in `refused_total:key`."""
        families = text_string_to_metric_families(await (await self.raw("/metrics")).text())
        return {
            ":".join([s.name.removeprefix("gossiplearn_"), *s.labels.values()]): s.value
            for family in families
            for s in family.samples
        }

    def visit(self, which: int = 0) -> None:
        """Have a node that is alone learn from its rows."""
        self.node.samples.refresh()
        self.node.nodes.tick(np.array([which]))
        self.node.samples.refresh()

    def held(self, which: int = 0) -> list[float]:
        """The first column of the rows that a node trains on."""
        self.node.samples.refresh()
        return self.node.nodes.holdings[which].dense[:, 0].tolist()
