from contextlib import AsyncExitStack

import aiohttp
import numpy as np
import pytest

from peer.daemon.node import Node
from peer.daemon.settings import Settings
from peer.data import new_key, write_keys
from tests.api.rig import NUMBERS, Client, labelled, lines
from tests.seeding import seeded_noise  # noqa: F401


@pytest.fixture
async def start(tmp_path):
    """Starts a node, which once it has settled has none for a day, unless given a period."""
    write_keys(tmp_path / "cluster.key", [new_key()])
    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(aiohttp.ClientSession())

        async def start(rows=None, config=NUMBERS, learner="svm", test=None, ticks=120, **options):
            path = tmp_path / "cluster.toml"
            path.write_text(f'name = "test"\nlearner = "{learner}"\n{config}')
            for name, given in {
                "data": labelled(40) if rows is None else rows,
                "test": test,
            }.items():
                if given:
                    options[name] = tmp_path / f"{name}.jsonl"
                    options[name].write_bytes(lines(given))
            options = {"listen": "127.0.0.1:0", "api": "127.0.0.1:0", "period": 86_400} | options
            node = await stack.enter_async_context(Node(Settings(path, **options)))
            for _ in range(ticks):
                if all(map(node.nodes.is_settled, range(node.nodes.count))):
                    break
                node.nodes.tick(np.arange(node.nodes.count))
            return Client(node, session)

        yield start


@pytest.fixture
async def client(start):
    """A ready node that has learned NUMBERS."""
    client = await start()
    for _ in range(12):
        client.visit()
    return client
