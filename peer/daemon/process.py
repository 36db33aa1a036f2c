"""Running a node as a whole process: the event loop, the log and the signals."""

import asyncio
import logging
import os
import signal
import threading
from collections.abc import Callable, Coroutine
from typing import Any

import uvloop

from peer.daemon.node import Node

# A hung disk or name server must not hold up a stop. Every write is atomic, so nothing is torn.
STOP_SECONDS = 1.8


def run(
    make_node: Callable[[], Node],
    beside: Callable[[Node], Coroutine[Any, Any, None]],
    log_level: str,
) -> None:
    """Run a node, and `beside` it one more task, until SIGTERM or SIGINT. SIGHUP reloads."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=log_level.upper())
    # Reading a large file blocks the loop, so until it runs a signal acts at once.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    uvloop.run(_serve(make_node(), beside))


async def _serve(node: Node, beside: Callable[[Node], Coroutine[Any, Any, None]]) -> None:
    loop = asyncio.get_running_loop()
    async with node:
        waiting = asyncio.create_task(node.wait())
        loop.add_signal_handler(signal.SIGHUP, node.reload)
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, waiting.cancel)
        node.service.tasks.start(beside(node))
        await asyncio.wait([waiting])
        deadline = threading.Timer(STOP_SECONDS, os._exit, [0 if waiting.cancelled() else 1])
        deadline.daemon = True
        deadline.start()
        if not waiting.cancelled():
            waiting.result()
