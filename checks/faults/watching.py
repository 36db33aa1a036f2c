"""What the checks ask of nodes while things go wrong."""

import time

from benchmarks.live import wait_until
from checks.metronome import Metronome

SETOSA = "/predict?x=5.1,3.5,1.4,0.2"


def learned(nodes):
    """Wait until every node knows every other and has a good model."""

    def is_good(status):
        return status["peers"] >= len(nodes) - 1 and status.get("test_voted_error", 1) <= 0.1

    wait_until(lambda: all(is_good(node.get()) for node in nodes))
    nodes[0].pass_cycles(20)
    return nodes


def keep_answering(nodes, *, cycles=0, seconds=0.0):
    """For so long, each node answers rightly and keeps its period. Returns the models' ageing."""
    end, before = time.monotonic() + seconds, [node.get() for node in nodes]
    with Metronome(before[0]["period"]) as metronome:
        while True:
            time.sleep(0.2)
            assert [node.get(SETOSA)["label"] for node in nodes] == ["setosa"] * len(nodes)
            due = metronome.beats
            pairs = [(old, node.get()) for old, node in zip(before, nodes, strict=True)]
            passed = min(new["cycles"] - old["cycles"] for old, new in pairs)
            assert passed >= 0.7 * due - 10, "a timer is held up"
            if passed >= cycles and time.monotonic() >= end:
                return [new["model_age"] - old["model_age"] for old, new in pairs]
