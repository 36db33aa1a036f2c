"""What a node keeps across restarts: identity, models, queues, peers and samples. Never a key."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from peer.daemon import changing
from peer.daemon.folder import Folder
from peer.daemon.migration import from_version_1
from peer.data import Config
from peer.errors import InputError, RunError
from sampler.directory import HERE, NODE_BITS
from sampler.messages import NOBODY

if TYPE_CHECKING:
    from peer.daemon.node import Node

FILE = "state"
# A young model changes quickly, so saves are a share of the uptime apart, within these bounds.
_LEAST_SECONDS, _MOST_SECONDS, _SHARE_OF_UPTIME = 0.05, 10.0, 0.1
_DUTY = 0.05  # The share of the time that saving may take, unless samples wait for it.
_KEPT_HOSTS = 64

log = logging.getLogger(__name__)


def read_state(
    folder: Folder, config: Config, count: int, epsilon: float | None
) -> dict[str, Any] | None:
    """The stored values, if there are any. Raises InputError unless they are this node's."""
    if (values := folder.read(FILE)) is None:
        return None
    with folder.checking(FILE):
        if values["cluster"] != config.name:
            raise InputError(f"belongs to the cluster {values['cluster']!r}, not {config.name!r}")
        if values["generation"] > config.generation:
            raise InputError(f"is of generation {values['generation']}, so the config is outdated")
        if values["nodes"] != count:
            raise InputError(f"was written with --nodes {values['nodes']}")
        if values["epsilon"] != epsilon:
            # Any change would show rows that were promised more privacy, or spend the budget twice.
            was = values["epsilon"]
            raise InputError(f"was written with {f'--epsilon {was:g}' if was else 'no --epsilon'}")
        if values["schema"] != config.fingerprint:
            return changing.stored(values, config, folder, FILE)
        return values


def restore(node: "Node", values: dict[str, Any]) -> None:
    """Put stored values into a node that has not started."""
    node.id = bytes.fromhex(values["id"]).hex()
    if values["generation"] == node.config.generation:
        models = values["models"]
        if values["version"] == 1:
            models = from_version_1(models, node.nodes.learner)
        node.nodes.restore(models)
    node.samples.restore(values["samples"])  # Second, or it would take the above for a visit.
    if peers := values["peers"][:_KEPT_HOSTS]:
        ids = node.service.directory.ids(peers)
        ids[ids >> NODE_BITS == HERE] = NOBODY
        count = node.nodes.count
        node.nodes.views.introduce(np.arange(count), np.tile(ids, (count, 1)))


class Keeper:
    """Writes a node's state, away from the event loop."""

    def __init__(self, node: "Node", folder: Folder) -> None:
        self._node = node
        self._folder = folder
        # A thread of its own: writes stay in order, and never wait behind a name server.
        self._writer = ThreadPoolExecutor(1)
        self._lock = asyncio.Lock()
        self._begun = self._saved = 0  # Snapshots taken, and the latest that was written.
        self._is_failing = False

    async def save(self) -> None:
        """Return once all that happened before the call is on disk. Callers share writes."""
        needed = self._begun + 1
        async with self._lock:
            if self._saved >= needed:
                return
            self._begun += 1
            writing = self._writer.submit(self._folder.write, FILE, self._snapshot())
            try:
                await asyncio.wrap_future(writing)
            except RunError as error:
                if self._saved and not self._is_failing:
                    log.error("%s. The last saved state stays, and the node goes on", error)
                self._is_failing = True
                raise
            if self._is_failing:
                log.info("The state is being saved again")
            self._saved, self._is_failing = self._begun, False

    async def run(self) -> None:
        """Save whenever the models, the samples or the peers have changed, for ever."""
        node, started = self._node, time.monotonic()
        saved, pause = self._mark(), 0.0
        while True:
            await asyncio.sleep(max(pause, _LEAST_SECONDS))
            began = time.monotonic()
            if (mark := self._mark()) != saved:
                with suppress(RunError):
                    await self.save()
                    saved = mark
            if node.nodes.ready(0):  # The first model is saved at once, however late it comes.
                pause = min((began - started) * _SHARE_OF_UPTIME, _MOST_SECONDS)
            else:
                started, pause = began, min(node.settings.period / 4, _MOST_SECONDS)
            pause = max(pause, (time.monotonic() - began) / _DUTY)

    def keep_copy(self) -> None:
        """Of the state as it was last saved, before a change that may drop a part of it."""
        self._writer.submit(changing.keep_copy, self._folder, FILE).result()

    async def close(self) -> None:
        """Save for the last time."""
        with suppress(RunError):
            await self.save()
        self._writer.shutdown()

    def _mark(self) -> tuple[object, ...]:
        node = self._node
        return node.nodes, node.nodes.version, node.samples.taken, set(node.peers())

    def _snapshot(self) -> dict[str, Any]:
        node = self._node
        known = node.nodes.views.known()
        _, one_a_host = np.unique(known >> NODE_BITS, return_index=True)
        known = known[one_a_host]
        return {
            "id": node.id,
            "cluster": node.config.name,
            "schema": node.config.fingerprint,
            "config": changing.text_of(node.config),
            "generation": node.config.generation,
            "nodes": node.nodes.count,
            "epsilon": node.settings.epsilon,
            "peers": node.service.directory.describe(
                known[known >> NODE_BITS != HERE][-_KEPT_HOSTS:]
            ),
            "models": node.nodes.snapshot(),
            "samples": node.samples.snapshot(),
        }
