"""What the checks ask of nodes while things go wrong."""

import time

from benchmarks.live import wait_until

SETOSA = "/predict?x=5.1,3.5,1.4,0.2"


def learned(nodes):
    """Wait until every node knows every other and has a good model."""

    def is_good(status):
        return status["peers"] >= len(nodes) - 1 and status.get("test_voted_error", 1) <= 0.1

    wait_until(lambda: all(is_good(node.get()) for node in nodes), 120)
    nodes[0].pass_cycles(20)
    return nodes


def keep_answering(nodes, *, cycles=0, seconds=0.0):
    """For so long, each node answers rightly and keeps its period. Returns the models' ageing."""
    began, before = time.monotonic(), [node.get() for node in nodes]
    while True:
        time.sleep(0.2)
        assert [node.get(SETOSA)["label"] for node in nodes] == ["setosa"] * len(nodes)
        elapsed = time.monotonic() - began
        pairs = [(old, node.get()) for old, node in zip(before, nodes, strict=True)]
        passed = min(new["cycles"] - old["cycles"] for old, new in pairs)
        assert passed >= 0.7 * elapsed / before[0]["period"] - 10, "a timer is held up"
        if passed >= cycles and elapsed >= seconds:
            return [new["model_age"] - old["model_age"] for old, new in pairs]
