"""A node inside your own asyncio service. Make its files with: gossiplearn init --nodes 1"""

import asyncio

from peer import Model, Node, Settings


async def main() -> None:
    settings = Settings(
        "cluster.toml", data="nodes/0.jsonl", listen="127.0.0.1:0", api="127.0.0.1:0", period=0.02
    )  # Add join=["seed.example.org"] to learn with other sites.
    async with Node(settings) as node:
        for _ in range(600):  # Your service's own loop.
            await asyncio.sleep(0.1)
            if node.status()["model_age"] >= 30:
                break
        model = Model(node.config, node.nodes.queue_of(0))
        print(model.predict([[5.1, 3.5, 1.4, 0.2]])[0])


asyncio.run(main())
