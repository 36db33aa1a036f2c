"""A node's Prometheus metrics, in a registry of its own.

No label holds an address, a column or a class: the first would grow without bound, and the
others would describe the node's rows. Gauges are read at the scrape, so they cost nothing between.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric

from peer.daemon.samples import Samples
from peer.daemon.scores import BLOCK_ROWS, Scores
from peer.daemon.status import Status
from peer.daemon.tallies import PREFIX, Tallies
from peer.version import __version__

_MESSAGE_LABELS = ("kind", "direction", "outcome")
_LOSS_HELP = {
    "test": "Loss of the current model on the test file.",
    "test_voted": "Loss of the queue's vote on the test file.",
    "prequential": f"Loss on the latest block of {BLOCK_ROWS} samples, before they were learned.",
}
# The mean view size of a process with thousands of nodes is taken from this many.
_SURVEYED_NODES = 32


class Metrics:
    """What /metrics serves."""

    def __init__(self, tallies: Tallies, status: Status, samples: Samples, scores: Scores) -> None:
        self.tallies, self._status, self._samples, self._scores = tallies, status, samples, scores
        self._current = status.current
        self._losses: dict[str, float] = {}
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    async def render(self) -> bytes:
        """Prometheus's text format."""
        self._losses = await self._scores.losses()
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        """What is read at the scrape. The registry calls this."""
        for name, text, labels, tally in self._counters():
            family = CounterMetricFamily(PREFIX + name, text, labels=labels)
            for values, total in tally.items():
                family.add_metric(values, total)
            yield family
        for histogram in self.tallies.histograms:
            for timed in histogram.collect():  # process_start_time_seconds says when they began.
                timed.samples = [s for s in timed.samples if not s.name.endswith("_created")]
                yield timed
        for name, text, value in self._gauges():
            yield GaugeMetricFamily(PREFIX + name, text, value)
        config = self._current.config
        build = {"version": __version__, "learner": config.learner}
        yield InfoMetricFamily(PREFIX + "build", "The release and the learner.", build)

    def _counters(self) -> Iterator[tuple[str, str, Sequence[str], Mapping[Any, int]]]:
        tallies, nodes, samples = self.tallies, self._current.nodes, self._samples
        received = tallies.messages["model", "in", "received"]
        refused = {(reason,): count for reason, count in samples.refused.items()}
        yield "messages", "Gossip messages.", _MESSAGE_LABELS, tallies.messages
        yield "message_bytes", "Bytes of gossip.", _MESSAGE_LABELS, tallies.bytes
        yield "refused", "Gossip refused by either side.", ["reason"], tallies.refusals
        yield "models_received", "Models that arrived.", [], {(): received}
        yield "models_taken", "Models that were merged or adopted.", [], {(): nodes.taken}
        yield "models_rejected", "Models that were ignored.", [], {(): nodes.rejected}
        yield "sums_spoiled", "Sums that were dropped.", [], {(): nodes.spoiled}
        yield "samples", "Rows taken into the window.", [], {(): samples.taken}
        yield "samples_refused", "Requests or lines not taken.", ["reason"], refused

    def _gauges(self) -> Iterator[tuple[str, str, float]]:
        nodes = self._current.nodes
        surveyed = range(0, nodes.count, -(-nodes.count // _SURVEYED_NODES))
        peers = np.mean([len(nodes.views.peers(i)) for i in surveyed])
        queued = len(next(iter(nodes.queue_of(0).values()), ()))
        yield "nodes", "Nodes that this process hosts.", nodes.count
        yield "view_size", "Peers in the view.", float(peers)
        yield "model_age", "Updates behind the current model.", float(np.mean(nodes.ages))
        yield "queue_length", "Models that vote.", queued
        yield "ready", "1 if the model is worth asking.", self._status.is_ready
        yield "site_disagrees", "1 if the model is far worse here.", self._status.site.disagrees
        yield "agreement_ratio", "Likeness of arriving and current models.", nodes.agreement
        yield "rows_uncovered", "Rows that wait for a sum to hide them.", nodes.uncovered_rows()
        yield "samples_waiting", "Rows past the window, yet unlearned.", self._samples.waiting
        quality = nodes.quality(0)
        if recall := quality.pop("recall", None):
            quality["worst_recall"] = min(recall)
        for name, value in quality.items():
            yield f"network_{name}", "Of the network's training rows, through the sums.", value
        for name, loss in self._losses.items():
            yield name, _LOSS_HELP[name.removesuffix(f"_{nodes.learner.loss_name}")], loss
