"""What a node keeps across restarts: identity, models, queues, peers and samples. Never a key."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from peer.daemon import changing
from peer.daemon.current import Current
from peer.daemon.folder import Folder
from peer.daemon.migration import from_version_1
from peer.daemon.samples import Samples
from peer.data import Config
from peer.errors import InputError, RunError
from sampler.directory import HERE, NODE_BITS
from sampler.messages import NOBODY
from sampler.service import Service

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


@dataclass(frozen=True)
class State:
    """The parts of a node that have something to keep."""

    current: Current
    samples: Samples
    service: Service
    epsilon: float | None

    def restore(self, values: dict[str, Any]) -> None:
        """Put stored values into a node that has not started."""
        current, nodes = self.current, self.current.nodes
        current.id = bytes.fromhex(values["id"]).hex()
        if values["generation"] == current.config.generation:
            models = values["models"]
            if values["version"] == 1:
                models = from_version_1(models, nodes.learner)
            nodes.restore(models)
        self.samples.restore(values["samples"])  # Second, or it would take the above for a visit.
        if peers := values["peers"][:_KEPT_HOSTS]:
            ids = self.service.directory.ids(peers)
            ids[ids >> NODE_BITS == HERE] = NOBODY
            nodes.views.introduce(np.arange(nodes.count), np.tile(ids, (nodes.count, 1)))

    def snapshot(self) -> dict[str, Any]:
        """The values to store."""
        config, nodes = self.current.config, self.current.nodes
        known = nodes.views.known()
        _, one_a_host = np.unique(known >> NODE_BITS, return_index=True)
        known = known[one_a_host]
        others = known[known >> NODE_BITS != HERE][-_KEPT_HOSTS:]
        return {
            "id": self.current.id,
            "cluster": config.name,
            "schema": config.fingerprint,
            "config": changing.text_of(config),
            "generation": config.generation,
            "nodes": nodes.count,
            "epsilon": self.epsilon,
            "peers": self.service.directory.describe(others),
            "models": nodes.snapshot(),
            "samples": self.samples.snapshot(),
        }

    def mark(self) -> tuple[object, ...]:
        """Differs whenever the models, the samples or the peers do."""
        nodes = self.current.nodes
        return nodes, nodes.version, self.samples.taken, set(self.service.peers())


class Keeper:
    """Writes a node's state, away from the event loop."""

    def __init__(self, state: State, folder: Folder, period: float) -> None:
        self._state, self._folder, self._period = state, folder, period
        # A thread of its own: writes stay in order, and never wait behind a name server.
        self._writer = ThreadPoolExecutor(1)
        self._lock = asyncio.Lock()
        self._begun = self._saved = 0  # Snapshots taken, and the latest that was written.
        self._mark: tuple[object, ...] = ()  # Of the state on disk.
        self._is_failing = False

    async def save(self) -> None:
        """Return once all that happened before the call is on disk. Callers share writes."""
        needed = self._begun + 1
        async with self._lock:
            if self._saved >= needed:
                return
            self._begun, mark = self._begun + 1, self._state.mark()
            writing = self._writer.submit(self._folder.write, FILE, self._state.snapshot())
            try:
                await asyncio.wrap_future(writing)
            except RunError as error:
                if self._saved and not self._is_failing:
                    log.error("%s. The last saved state stays, and the node goes on", error)
                self._is_failing = True
                raise
            if self._is_failing:
                log.info("The state is being saved again")
            self._saved, self._mark, self._is_failing = self._begun, mark, False

    async def run(self) -> None:
        """Save whenever the models, the samples or the peers have changed, for ever."""
        started, pause = time.monotonic(), 0.0
        while True:
            await asyncio.sleep(max(pause, _LEAST_SECONDS))
            began = time.monotonic()
            if self._state.mark() != self._mark:
                with suppress(RunError):
                    await self.save()
            if self._state.current.nodes.ready(0):
                pause = min((began - started) * _SHARE_OF_UPTIME, _MOST_SECONDS)
            else:  # The first model is saved at once, however late it comes.
                started, pause = began, min(self._period / 4, _MOST_SECONDS)
            pause = max(pause, (time.monotonic() - began) / _DUTY)

    def keep_copy(self) -> None:
        """Of the state as it was last saved, before a change that may drop a part of it."""
        self._writer.submit(changing.keep_copy, self._folder, FILE).result()

    async def close(self) -> None:
        """Save for the last time."""
        with suppress(RunError):
            await self.save()
        self._writer.shutdown()
