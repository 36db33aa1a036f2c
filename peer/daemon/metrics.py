"""A node's Prometheus metrics, in a registry of its own.

No label holds an address, a column or a class: the first would grow without bound, and the
others would describe the node's rows. Gauges are read at the scrape, so they cost nothing between.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
    Metric,
)
from prometheus_client.utils import floatToGoString

from peer.daemon.scores import BLOCK_ROWS, HeldOut, Prequential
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


class _Histogram:
    """Plain tallies, which only the loop touches: prometheus_client's take two locks each time."""

    def __init__(self, name: str, text: str) -> None:
        self._name, self._text = name, text
        self._counts = [0] * (len(_BUCKETS) + 1)
        self._sum = 0.0

    def observe(self, seconds: float) -> None:
        self._counts[bisect_left(_BUCKETS, seconds)] += 1
        self._sum += seconds

    def family(self) -> Metric:
        bounds = map(floatToGoString, (*_BUCKETS, np.inf))
        buckets = list(zip(bounds, accumulate(self._counts), strict=True))
        return HistogramMetricFamily(self._name, self._text, buckets, self._sum)


class Metrics:
    """What a node counts and measures. Make it once the node has its core."""

    def __init__(self, node: "Node") -> None:
        self._node = node
        self.score_afresh()
        self._losses: dict[str, float] = {}
        # Plain tallies: each message passes here, and prometheus_client's cost ten times as much.
        self._messages: Counter[tuple[str, ...]] = Counter()
        self._bytes: Counter[tuple[str, ...]] = Counter()
        # Reasons start at zero, or `increase()` would miss the first of each.
        self._refused = {(reason.value,): 0 for reason in Reason}
        self._samples_refused = {("invalid",): 0, ("overloaded",): 0}
        self._histograms: list[_Histogram] = []
        self.send_seconds = self._histogram("send", "Time of an exchange with a peer.").observe
        self.predict_seconds = self._histogram("predict", "Time to answer /predict.").observe
        self.loop_lag = self._histogram("loop_lag", "How late the gossip timer fired.").observe
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def score_afresh(self) -> None:
        """From the node's test rows as they are now, and from the next samples."""
        node = self._node
        self._held_out = None if node.test is None else HeldOut(node, node.test)
        self.prequential = Prequential(node)

    def message(self, kind: str, direction: str, outcome: str, count: int, nbytes: int) -> None:
        """Count messages of one kind and their bytes."""
        key = kind, direction, outcome
        self._messages[key] += count
        self._bytes[key] += nbytes

    def refused(self, reason: str) -> None:
        """Count a refusal."""
        self._refused[(reason,)] += 1

    def samples_refused(self, reason: str) -> None:
        """Count a request or a line of input that was "invalid", or found the node "overloaded"."""
        self._samples_refused[(reason,)] += 1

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
        return tested | self.prequential.losses

    async def render(self) -> bytes:
        """Prometheus's text format."""
        self._losses = await self.losses()
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        """What is read at the scrape. The registry calls this."""
        for name, text, labels, tally in self._counters():
            family = CounterMetricFamily(PREFIX + name, text, labels=labels)
            for values, total in tally.items():
                family.add_metric(values, total)
            yield family
        yield from (histogram.family() for histogram in self._histograms)
        for name, text, value in self._gauges():
            yield GaugeMetricFamily(PREFIX + name, text, value)
        config = self._node.config
        build = {"version": version("gossiplearn"), "learner": config.learner}
        yield InfoMetricFamily(PREFIX + "build", "The release and the learner.", build)

    def _counters(self) -> Iterator[tuple[str, str, Sequence[str], Mapping[Any, int]]]:
        received = self._messages["model", "in", "received"]
        yield "messages", "Gossip messages.", _MESSAGE_LABELS, self._messages
        yield "message_bytes", "Bytes of gossip.", _MESSAGE_LABELS, self._bytes
        yield "refused", "Gossip refused by either side.", ["reason"], self._refused
        yield "models_received", "Models that arrived.", [], {(): received}
        yield (
            "models_taken",
            "Models that were merged or adopted.",
            [],
            {(): self._node.nodes.taken},
        )
        yield "models_rejected", "Models that were ignored.", [], {(): self._node.nodes.rejected}
        yield "sums_spoiled", "Sums that were dropped.", [], {(): self._node.nodes.spoiled}
        yield "samples", "Rows taken into the window.", [], {(): self._node.samples.taken}
        yield "samples_refused", "Requests or lines not taken.", ["reason"], self._samples_refused

    def _gauges(self) -> Iterator[tuple[str, str, float]]:
        nodes = self._node.nodes
        surveyed = range(0, nodes.count, -(-nodes.count // _SURVEYED_NODES))
        peers = np.mean([len(nodes.views.peers(i)) for i in surveyed])
        queued = len(next(iter(nodes.queue_of(0).values()), ()))
        yield "nodes", "Nodes that this process hosts.", nodes.count
        yield "view_size", "Peers in the view.", float(peers)
        yield "model_age", "Updates behind the current model.", float(np.mean(nodes.ages))
        yield "queue_length", "Models that vote.", queued
        yield "ready", "1 if the model is worth asking.", self._node.is_ready
        yield "site_disagrees", "1 if the model is far worse here.", self._node.site.disagrees
        yield "agreement_ratio", "Likeness of arriving and current models.", nodes.agreement
        yield "rows_uncovered", "Rows that wait for a sum to hide them.", nodes.uncovered_rows()
        yield "samples_waiting", "Rows past the window, yet unlearned.", self._node.samples.waiting
        quality = nodes.quality(0)
        if recall := quality.pop("recall", None):
            quality["worst_recall"] = min(recall)
        for name, value in quality.items():
            yield f"network_{name}", "Of the network's training rows, through the sums.", value
        for name, loss in self._losses.items():
            yield name, _LOSS_HELP[name.removesuffix(f"_{nodes.learner.loss_name}")], loss

    def _histogram(self, name: str, text: str) -> _Histogram:
        histogram = _Histogram(f"{PREFIX}{name}_seconds", text)
        self._histograms.append(histogram)
        return histogram
