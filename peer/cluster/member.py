"""One process of a local cluster: an ordinary node that reports to the launcher."""

import asyncio
import math
import os
import pickle
import shutil
import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson

from peer.cluster.job import Job
from peer.daemon import process
from peer.daemon.scores import at_most, mean_losses
from peer.errors import InputError, RunError
from peer.gossip import advice
from sampler.addresses import Address

if TYPE_CHECKING:
    from peer.daemon.node import Node

# Measuring must not cost more than the gossip, so the curve is taken from a sample, as the paper's
# is. The last point has every test row and more nodes.
CURVE_NODES, CURVE_ROWS, FINAL_NODES = 100, 2_000, 400


class Member:
    """Holds each cycle back until the launcher allows it."""

    _node: "Node"

    def __init__(self, job: Job, reports: int) -> None:
        self._job, self._reports = job, reports
        self._passed = self._until = 0
        self._skipped = 0  # The cycles that the others ran while this process was paused.
        self._allowed = asyncio.Condition()

    def run(self) -> None:
        """Be the node until told to stop."""
        job = self._job
        try:
            options = {"holdings": job.holdings, "test": job.test, "gate": self._gate}
            process.run(job.settings, "warning", self._obey, **options)
        except (InputError, RunError) as error:
            self._report(failure=str(error))

    async def _obey(self, node: "Node") -> None:
        self._node = node
        orders = asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(orders)
        await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, sys.stdin)
        self._report(address=str(node.service.address), api=str(node.api_address))
        async for line in orders:
            order = orjson.loads(line)
            for address in order.get("join", ()):
                node.service.join(Address.parse(address))
            async with self._allowed:
                self._passed, self._until = order["passed"], order["until"]
                self._allowed.notify()
        # The launcher is gone, and may have had no chance to remove the key.
        shutil.rmtree(node.settings.config.parent, ignore_errors=True)
        signal.raise_signal(signal.SIGTERM)

    async def _gate(self, own_cycle: int) -> None:
        cycle = own_cycle + self._skipped
        if cycle:
            measured = await self._measure(cycle) if self._job.schedule.measures(cycle) else {}
            self._report(cycle=cycle, **measured)
        async with self._allowed:
            await self._allowed.wait_for(lambda: cycle < self._until)
        self._skipped += max(0, self._passed - cycle)

    async def _measure(self, cycle: int) -> dict[str, Any]:
        job, nodes = self._job, self._node.nodes
        is_last = cycle == job.schedule.cycles
        rows, scale = at_most(len(job.test) if is_last else CURVE_ROWS, job.test, nodes.learner)
        ready = [node for node in range(nodes.count) if nodes.ready(node)]
        wanted = math.ceil(job.share * (FINAL_NODES if is_last else CURVE_NODES))
        sample = np.random.default_rng().permutation(ready)[:wanted]
        queues = [nodes.queue_of(node) for node in sample]
        quality = advice.quality_of(nodes, self._node.config.schema.class_names)
        state = {"ready": len(ready), "settled": nodes.is_settled(0), "quality": quality}
        if not queues:
            return state | {"losses": {}}
        losses = await asyncio.to_thread(mean_losses, nodes.learner, queues, rows, scale)
        return state | {"losses": losses}

    def _report(self, **report: Any) -> None:
        with suppress(BrokenPipeError):  # The end of the input follows.
            os.write(self._reports, orjson.dumps(report) + b"\n")


def main() -> None:
    """Take a job from standard input and do it."""
    reports = os.dup(1)
    os.dup2(2, 1)  # What a user's learner prints must not be taken for a report.
    try:
        job = pickle.load(sys.stdin.buffer)
    except (EOFError, pickle.UnpicklingError):
        return  # The launcher was killed first.
    Member(job, reports).run()


if __name__ == "__main__":
    main()
