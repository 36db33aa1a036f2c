import json
from contextlib import AsyncExitStack

import aiohttp
import pytest

from peer.daemon import reloading
from peer.daemon.node import Node
from peer.daemon.settings import Settings
from peer.data import load, write_cluster
from tests.seeding import seeded_noise  # noqa: F401


@pytest.fixture(scope="session")
def iris():
    return load()


@pytest.fixture
def folder(tmp_path, iris):
    write_cluster(tmp_path / "cluster", iris, nodes=3)
    return tmp_path / "cluster"


@pytest.fixture
async def start(folder, monkeypatch):
    """Starts a node on a share, in this process and on real sockets."""
    monkeypatch.setattr(reloading, "POLL_SECONDS", 0.01)
    async with AsyncExitStack() as stack:

        async def start(share=None, *peers, config=folder / "cluster.toml", **options):
            defaults = {
                "data": None if share is None else folder / "nodes" / f"{share}.jsonl",
                "join": [str(peer.service.address) for peer in peers],
                "listen": "127.0.0.1:0",
                "api": "127.0.0.1:0",
                "period": 0.01,
            }
            return await stack.enter_async_context(Node(Settings(config, **defaults | options)))

        yield start


@pytest.fixture
async def ask():
    async with aiohttp.ClientSession() as session:

        async def ask(node, path, body=None):
            method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
            async with session.request(method, f"http://{node.api_address}{path}", data=data) as r:
                return r.status, await r.json()

        yield ask
