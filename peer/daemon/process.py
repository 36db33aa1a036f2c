"""Running a node as a whole process: the event loop, the log and the signals."""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from peer.daemon.settings import Settings
from peer.daemon.stdin import feed_from_stdin
from peer.daemon.system import check_platform

if TYPE_CHECKING:
    from peer.daemon.node import Node

# A hung disk or name server must not hold up a stop. Every write is atomic, so nothing is torn.
STOP_SECONDS = 1.8


Beside = Callable[["Node"], Coroutine[Any, Any, None]]


def _feed(node: "Node") -> Coroutine[Any, Any, None]:
    return feed_from_stdin(node.current, node.samples, node.settings.period)


def run(settings: Settings, log_level: str, beside: Beside = _feed, **options: Any) -> None:
    """Run a node, and `beside` it one more task, until SIGTERM or SIGINT. SIGHUP reloads.

    By default that task feeds it standard input. `options` are Node's.
    """
    check_platform()
    import uvloop

    if sys.stdin is None:  # It was closed, and libuv aborts on closing a descriptor 0 of its own.
        os.open(os.devnull, os.O_RDONLY)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=log_level.upper())
    # Reading a large file blocks the loop, so until it runs a signal acts at once.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    gc.disable()  # Imports leave little garbage, and looking for it is a tenth of a node's start.
    from peer.daemon.node import Node

    gc.freeze()  # Else each full collection stops the loop to walk through every module.
    gc.enable()
    uvloop.run(_serve(Node(settings, **options), beside))


async def _serve(node: "Node", beside: Beside) -> None:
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
