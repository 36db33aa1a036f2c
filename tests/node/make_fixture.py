"""Writes the fixture of the present state format: `python -m tests.node.make_fixture`.

Run it when the format gets a new version, and keep the older folders under test.
"""

import asyncio
import json
import tempfile
from pathlib import Path

from peer.daemon import stored
from peer.daemon.node import Node
from peer.daemon.settings import Settings
from peer.data import new_key, write_keys
from tests.sampler.fakes import Network
from tests.waiting import until

CONFIG = """\
name = "fixture"
classes = ["left", "right"]

[columns]
a = { kind = "number", bounds = [0, 10] }
b = { kind = "number", bounds = [0, 10] }
side = "label"
"""


def write_cluster(folder: Path, key_file: Path) -> None:
    folder.mkdir()
    (folder / "cluster.toml").write_text(CONFIG)
    points = [(a, b) for a in (1, 2, 3) for b in (7, 9)]
    rows = [{"x": [a, b], "y": "left"} for a, b in points]
    rows += [{"x": [b, a], "y": "right"} for a, b in points]
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    write_keys(key_file, [new_key()])


async def write_state(folder: Path, key_file: Path) -> None:
    network = Network()

    def node(listen: str, **options) -> Node:
        common = {"key_file": key_file, "data": folder / "rows.jsonl", "api": "127.0.0.1:0"}
        settings = Settings(
            folder / "cluster.toml", listen=listen, period=0.01, **common, **options
        )
        return Node(settings, transport=network.transport())

    private = {"state": folder / "state", "epsilon": 200.0}
    async with node("127.0.0.1:1"), node("127.0.0.1:2", join=["127.0.0.1:1"], **private) as kept:
        kept.samples.add(kept.config.schema.encode([[8, 2]], ["right"]))
        await until(lambda: kept.nodes.ages[0] > 100)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        paths = Path(__file__).parent / f"version-{stored.VERSION}", Path(scratch, "key")
        write_cluster(*paths)
        asyncio.run(write_state(*paths))
