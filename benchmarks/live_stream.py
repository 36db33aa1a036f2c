"""A drifting stream dealt in time order to 8 nodes, against River on the whole of it."""

from pathlib import Path

import numpy as np

from benchmarks.figures import Figure, main
from peer.daemon.intake import Intake
from peer.data import Config, load
from peer.gossip import make_nodes
from peer.rows import Holdings, Rows, bounds_of
from peer.simulation.network import Network
from peer.simulation.scenario import Scenario
from peer.stream.windows import Window

WINDOW = 200  # elec2 drifts, so its user would choose a short one.
NODES = 8


def gossip_accuracy(config: Config, stream: Rows, window: int, seed: int = 0) -> float:
    """Each cycle, each node answers for one row as /predict would, and is then given it.

    A node that has no model yet counts as wrong.
    """
    rng = np.random.default_rng(seed)
    nodes = make_nodes(config.make_learner(), Holdings.evenly(stream[:0], NODES), rng)
    network = Network(nodes, Scenario(), rng)
    intakes = [Intake(Window(window, 1)) for _ in range(NODES)]
    right = 0
    for first in range(0, len(stream) - NODES + 1, NODES):
        offers = []
        for node, intake in enumerate(intakes):
            row = stream[first + node : first + node + 1]
            if nodes.ready(node):
                right += nodes.learner.answer(nodes.queue_of(node), row)["label"][0] == row.y[0]
            intake.settle(nodes.visits[node])
            intake.push(row)
            offers.append(Rows.join(intake.offer(nodes.visits[node])))
        nodes.holdings = Holdings(Rows.join(offers), bounds_of(np.array([*map(len, offers)])))
        network.run_cycle()
    return right / len(stream)


def river_accuracy(stream: Rows, delay: int) -> float:
    """Test-then-train, with labels that arrive `delay` rows at a time."""
    from river import linear_model, preprocessing

    model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    rows = [
        (dict(enumerate(x)), y == 1) for x, y in zip(stream.dense.tolist(), stream.y, strict=True)
    ]
    right = 0
    for first in range(0, len(rows), delay):
        right += sum(model.predict_one(x) == y for x, y in rows[first : first + delay])
        for x, y in rows[first : first + delay]:
            model.learn_one(x, y)
    return right / len(rows)


def run(data: Path) -> list[Figure]:
    """Test-then-train accuracy on elec2."""
    path = data / "elec2" / "elec.csv"
    dataset = load(path, test=path)  # With a test file no row is held out, and the order is kept.
    ours = gossip_accuracy(dataset.config, dataset.train, WINDOW)
    case = f"elec2, dealt to {NODES} live nodes, test-then-train"
    rivals = {
        "River, standardised logistic regression": 1,
        f"the same, told labels {NODES} at a time as the nodes are": NODES,
    }
    return [
        Figure(case, "accuracy", ours, name, river_accuracy(dataset.train, delay))
        for name, delay in rivals.items()
    ]


if __name__ == "__main__":
    main(run)
