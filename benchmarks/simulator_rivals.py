"""The simulator beside gossipy's, both with merging Pegasos on the authors' SpamBase split."""

import io
import time
from contextlib import redirect_stdout
from pathlib import Path

import torch
from gossipy.core import AntiEntropyProtocol, CreateModelMode, StaticP2PNetwork
from gossipy.data import DataDispatcher
from gossipy.data.handler import ClassificationDataHandler
from gossipy.model.handler import PegasosHandler
from gossipy.model.nn import AdaLine
from gossipy.node import GossipNode
from gossipy.simul import GossipSimulator

from benchmarks.datasets import dataset
from benchmarks.figures import Figure, main
from peer.models.pegasos import LAMBDA
from peer.rows import Rows
from peer.simulation.experiment import Experiment
from peer.simulation.network import STEPS


def gossipy_speed(rows: Rows, cycles: int) -> float:
    """At its fastest: one thread and no measuring. It has no views to exchange."""
    torch.set_num_threads(1)
    x, y = torch.tensor(rows.dense).float(), torch.tensor(2 * rows.y - 1).float()
    shares = DataDispatcher(ClassificationDataHandler(x, y, test_size=0), eval_on_user=False)
    model = PegasosHandler(AdaLine(x.shape[1]), LAMBDA, CreateModelMode.MERGE_UPDATE)
    nodes = GossipNode.generate(shares, StaticP2PNetwork(len(rows)), model, STEPS, sync=True)
    simulator = GossipSimulator(nodes, shares, STEPS, AntiEntropyProtocol.PUSH)
    simulator.init_nodes()
    began = time.process_time()
    with redirect_stdout(io.StringIO()):
        simulator.start(cycles)
    return len(rows) * cycles / (time.process_time() - began)


def run(data: Path) -> list[Figure]:
    found = dataset(data, "SpamBase, authors' split", learner="pegasos", merge="average")
    ours = Experiment(found).run([300]).node_cycles_per_second
    case, unit = "4,140 nodes, merging Pegasos", "node-cycles per CPU second"
    return [Figure(case, unit, ours, "gossipy", gossipy_speed(found.train, 20))]


if __name__ == "__main__":
    main(run)
