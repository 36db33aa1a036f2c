"""A virtual clock and network around the nodes that a daemon runs."""

import math
from collections import defaultdict

import numpy as np

from peer.gossip import Nodes
from peer.rows import Array
from peer.simulation.scenario import Scenario
from sampler.messages import Ids, Messages, every

# Time moves in steps of 1 / STEPS cycles, and each node has a random one of them as its phase.
STEPS = 4
# Nodes act in chunks of about this many bytes of messages, which keeps their arrays in the cache.
CHUNK_BYTES = 1 << 21


class Network:
    """Ticks the nodes and carries their messages, with the faults of a scenario."""

    def __init__(self, nodes: Nodes, scenario: Scenario, rng: np.random.Generator) -> None:
        self.nodes = nodes
        self.scenario = scenario
        self.cycle = 0
        self.messages = 0
        """How many models were sent."""
        self.bytes = 0
        """The size of the bodies of all messages, of every kind."""
        self.online = np.ones(nodes.count, bool)
        self.side = np.arange(nodes.count) < nodes.count // 2
        """Which half of a partition each node is in."""
        self._rng = rng
        self._step = 0
        self._in_flight: dict[int, list[Messages]] = defaultdict(list)
        self._next_change = np.zeros(nodes.count)
        self._chunk = max(CHUNK_BYTES // (model_bytes(nodes) + 256), 8)
        self._phases = [np.sort(p) for p in np.array_split(rng.permutation(nodes.count), STEPS)]
        for chunk in self._chunks(np.arange(nodes.count)):
            nodes.views.introduce(chunk, rng.integers(nodes.count, size=(len(chunk), 20)))

    def run_cycle(self) -> None:
        """Let one period pass."""
        self.cycle += 1
        for phase in self._phases:
            self._step += 1
            self._churn()
            self._deliver_due()
            for chunk in self._chunks(phase[self.online[phase]]):
                self.send(self.nodes.tick(chunk))

    def send(self, batches: list[Messages]) -> None:
        """Put messages on their way. Without a delay, they and all that follows arrive now."""
        while batches:
            batch = batches.pop(0)
            self.messages += len(batch) * (batch.kind == "model")
            self.bytes += batch.nbytes
            if self.scenario.drop:
                batch = batch[self._rng.random(len(batch)) >= self.scenario.drop]
            if self.scenario.delay[1]:
                self._hold(batch)
            else:
                batches += self._deliver(batch)

    def _hold(self, batch: Messages) -> None:
        delays = self._rng.uniform(*self.scenario.delay, len(batch))
        due = self._step + np.maximum(np.rint(delays * STEPS).astype(int), 1)
        order = np.argsort(due, kind="stable")
        steps, starts = np.unique(due[order], return_index=True)
        for step, which in zip(steps.tolist(), np.split(order, starts[1:]), strict=False):
            self._in_flight[step].append(batch[which])

    def _deliver_due(self) -> None:
        by_kind = defaultdict(list)
        for batch in self._in_flight.pop(self._step, []):
            by_kind[batch.kind].append(batch)
        for batches in by_kind.values():
            due = Messages.join(batches)
            for start in range(0, len(due), self._chunk):
                self.send(self._deliver(due[start : start + self._chunk]))

    def _deliver(self, batch: Messages) -> list[Messages]:
        reached = batch.receivers < self.nodes.count  # A stuffed view names nodes that are not.
        receivers = batch.receivers * reached
        reached &= self.online[receivers]
        first, last = self.scenario.partition
        if first < self.cycle <= last:
            reached &= self.side[batch.senders] == self.side[receivers]
        if not every(reached):
            batch = batch[reached]
        return self.nodes.deliver(batch) if len(batch) else []

    def _churn(self) -> None:
        """End the sessions and absences that are over. Absences are shorter in proportion."""
        share = self.scenario.online
        if share == 1:
            self.online[:] = True
            return
        if not self._next_change.any():
            self.online[:] = False  # So that the loop starts everybody's first session.
        while len(due := np.flatnonzero(self._next_change < self._step / STEPS)):
            self.online[due] ^= True
            spell = self.scenario.session * self._rng.lognormal(0, 1, len(due))
            self._next_change[due] += spell * np.where(self.online[due], 1, (1 - share) / share)

    def _chunks(self, nodes: Ids) -> list[Array]:
        if len(nodes) <= self._chunk:
            return [nodes] if len(nodes) else []
        return np.array_split(nodes, math.ceil(len(nodes) / self._chunk))


def model_bytes(nodes: Nodes) -> int:
    """The size of the body of one model message."""
    return sum(f.dtype.itemsize * math.prod(f.shape) for f in nodes.layouts["model"].values())
