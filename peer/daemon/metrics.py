"""A node's Prometheus metrics, in a registry of its own.

No label holds an address, a column or a class: the first would grow without bound, and the
others would describe the node's rows. Gauges are read at the scrape, so they cost nothing between.
"""

from collections import Counter as Tally
from collections.abc import Iterator
from importlib.metadata import version
from typing import TYPE_CHECKING

import numpy as np
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric

from peer.daemon.scores import BLOCK_ROWS, HeldOut, Prequential
from peer.learners import Rows
from sampler.refusals import Reason

if TYPE_CHECKING:
    from peer.daemon.node import Node

PREFIX = "gossiplearn_"
_BUCKETS = (1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_MESSAGE_LABELS = ("kind", "direction", "outcome")
_LOSS_HELP = {
    "test": "Loss of the current model on the test file.",
    "test_voted": "Loss of the queue's vote on the test file.",
    "prequential": f"Loss on the latest block of {BLOCK_ROWS} samples, before they were learned.",
}
# The mean view size of a process with thousands of nodes is taken from this many.
_SURVEYED_NODES = 32


class Metrics:
    """What a node counts and measures. Make it once the node has its core."""

    def __init__(self, node: "Node") -> None:
        self._node = node
        self._held_out = None if node.test is None else HeldOut(node, node.test)
        self._prequential = Prequential(node)
        self._losses: dict[str, float] = {}
        # Plain tallies: each message passes here, and a labelled Counter costs ten times as much.
        self._messages: Tally[tuple[str, str, str]] = Tally()
        self._bytes: Tally[tuple[str, str, str]] = Tally()

        self._registry = CollectorRegistry()
        self._refused = self._counter("refused", "Gossip refused by either side.", *Reason)
        self._samples = self._counter("samples", "Rows taken into the window.")
        self.samples_refused = self._counter(
            "samples_refused", "Batches, or lines of input, not taken.", "invalid", "overloaded"
        )
        self.send_seconds = self._histogram("send", "Time of an exchange with a peer.").observe
        self.predict_seconds = self._histogram("predict", "Time to answer /predict.").observe
        self.loop_lag = self._histogram("loop_lag", "How late the gossip timer fired.").observe
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def message(self, kind: str, direction: str, outcome: str, count: int, nbytes: int) -> None:
        """Count messages of one kind and their bytes."""
        key = kind, direction, outcome
        self._messages[key] += count
        self._bytes[key] += nbytes

    def refused(self, reason: str) -> None:
        """Count a refusal."""
        self._refused.labels(reason).inc()

    def sampled(self, rows: Rows, which: int) -> None:
        """Count and score samples, before the node learns from them."""
        self._samples.inc(len(rows))
        self._prequential.test(rows, which)

    def traffic(self) -> dict[str, dict[str, int]]:
        """The messages that went through since the start, and their bytes, by direction."""
        return {
            direction: {
                name: sum(n for key, n in tally.items() if key[1:] == (direction, outcome))
                for name, tally in [("messages", self._messages), ("bytes", self._bytes)]
            }
            for direction, outcome in [("out", "sent"), ("in", "received")]
        }

    async def losses(self) -> dict[str, float]:
        """Those of the test and test-then-train losses that are known, by metric name."""
        tested = await self._held_out.losses() if self._held_out else {}
        return tested | self._prequential.losses

    async def render(self) -> bytes:
        """Prometheus's text format."""
        self._losses = await self.losses()
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        """What is read at the scrape. The registry calls this."""
        for name, text, tally in [
            ("messages", "Gossip messages.", self._messages),
            ("message_bytes", "Bytes of gossip.", self._bytes),
        ]:
            family = CounterMetricFamily(PREFIX + name, text, labels=_MESSAGE_LABELS)
            for labels, total in tally.items():
                family.add_metric(labels, total)
            yield family
        received = self._messages["model", "in", "received"]
        yield CounterMetricFamily(PREFIX + "models_received", "Models that arrived.", received)
        rejected = self._node.nodes.rejected
        yield CounterMetricFamily(PREFIX + "models_rejected", "Models found unsound.", rejected)
        for name, text, value in self._gauges():
            yield GaugeMetricFamily(PREFIX + name, text, value)
        config = self._node.config
        build = {"version": version("gossiplearn"), "learner": config.learner}
        yield InfoMetricFamily(PREFIX + "build", "The release and the learner.", build)

    def _gauges(self) -> Iterator[tuple[str, str, float]]:
        nodes = self._node.nodes
        surveyed = range(0, nodes.count, -(-nodes.count // _SURVEYED_NODES))
        peers = np.mean([len(nodes.views.peers(i)) for i in surveyed])
        queued = len(next(iter(nodes.queue_of(0).values()), ()))
        yield "nodes", "Nodes that this process hosts.", nodes.count
        yield "view_size", "Peers in the view.", float(peers)
        yield "model_age", "Updates behind the current model.", float(np.mean(nodes.ages))
        yield "queue_length", "Models that vote.", queued
        yield "ready", "1 if the node can predict.", nodes.ready(0)
        yield "agreement_ratio", "Likeness of arriving and current models.", nodes.agreement
        yield "samples_waiting", "Rows past the window, yet unlearned.", self._node.samples.waiting
        for name, loss in self._losses.items():
            yield name, _LOSS_HELP[name.removesuffix(f"_{nodes.learner.loss_name}")], loss

    def _counter(self, name: str, text: str, *reasons: str) -> Counter:
        """Reasons start at zero, or `increase()` would miss the first of each."""
        labels = ["reason"] if reasons else []
        counter = Counter(PREFIX + name, text, labels, registry=self._registry)
        for reason in reasons:
            counter.labels(reason)
        return counter

    def _histogram(self, name: str, text: str) -> Histogram:
        return Histogram(f"{PREFIX}{name}_seconds", text, buckets=_BUCKETS, registry=self._registry)
