"""What is counted and timed as it happens."""

from collections import Counter

from prometheus_client import Histogram

from sampler.refusals import Reason

PREFIX = "gossiplearn_"
_BUCKETS = (1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Tallies:
    """The gossip service's observer. Each tally is keyed by the values of its labels."""

    def __init__(self) -> None:
        self.messages: Counter[tuple[str, ...]] = Counter()
        self.bytes: Counter[tuple[str, ...]] = Counter()
        # Reasons start at zero, or `increase()` would miss the first of each.
        self.refusals = {(reason.value,): 0 for reason in Reason}
        self.histograms: list[Histogram] = []
        self.send_seconds = self._histogram("send", "Time of an exchange with a peer.").observe
        self.predict_seconds = self._histogram("predict", "Time to answer /predict.").observe
        self.loop_lag = self._histogram("loop_lag", "How late the gossip timer fired.").observe

    def message(self, kind: str, direction: str, outcome: str, count: int, nbytes: int) -> None:
        """Count messages of one kind and their bytes."""
        key = kind, direction, outcome
        self.messages[key] += count
        self.bytes[key] += nbytes

    def refused(self, reason: str) -> None:
        """Count a refusal."""
        self.refusals[(reason,)] += 1

    def traffic(self) -> dict[str, dict[str, int]]:
        """The messages that went through since the start, and their bytes, by direction."""
        return {
            direction: {
                name: sum(n for key, n in tally.items() if key[1:] == (direction, outcome))
                for name, tally in [("messages", self.messages), ("bytes", self.bytes)]
            }
            for direction, outcome in [("out", "sent"), ("in", "received")]
        }

    def _histogram(self, name: str, text: str) -> Histogram:
        histogram = Histogram(f"{PREFIX}{name}_seconds", text, buckets=_BUCKETS, registry=None)
        self.histograms.append(histogram)
        return histogram
