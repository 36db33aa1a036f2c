"""One run of the simulator, from a dataset to a learning curve."""

import csv
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, TextIO

import numpy as np

from peer.data import Dataset, deal
from peer.data.privacy import privatise
from peer.errors import InputError
from peer.gossip import Options, advice, make_nodes
from peer.rows import Array, Holdings, Task
from peer.simulation import measures
from peer.simulation.baselines import baselines_for
from peer.simulation.memory import check_memory
from peer.simulation.network import Network
from peer.simulation.scenario import SCENARIOS, Scenario
from peer.simulation.topology import FixedViews, edges_of

# Losses are means over this many evenly spread nodes, as in the paper, or all of a smaller network.
OBSERVED = 100
DEFAULT_POINTS = 20

SPREAD = "_std"
_LOSSES = tuple(task.value for task in Task)

Point = dict[str, float]


@dataclass(frozen=True)
class Result:
    """What a run measured. docs/simulator.md explains the fields of a point."""

    nodes: int
    train_rows: int
    test_rows: int
    cycles: int
    node_cycles_per_second: float
    """By the processor's clock, and without the measuring."""
    curve: list[Point]
    quality: dict[str, Any] | None = None
    """What a node reckons of its model, as /status gives it."""
    seeds: int = 1
    """How many runs the curve is the mean of."""

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return asdict(self)

    def write_csv(self, file: TextIO) -> None:
        """The curve, with a line for each point."""
        writer = csv.DictWriter(file, list(self.curve[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(self.curve)


def mean_of(results: Sequence[Result]) -> Result:
    """Runs that differ in their seeds as one, with the standard deviation beside each loss."""
    if len(results) == 1:
        return results[0]
    curve = []
    for points in zip(*(result.curve for result in results), strict=True):
        mean: Point = {}
        for name, first in points[0].items():
            values = [point[name] for point in points]
            mean[name] = round(fmean(values)) if isinstance(first, int) else fmean(values)
            if name.endswith(_LOSSES):
                mean[name + SPREAD] = float(np.std(values, ddof=1))
        curve.append(mean)
    speed = round(fmean(result.node_cycles_per_second for result in results))
    return replace(results[0], curve=curve, node_cycles_per_second=speed, seeds=len(results))


def seeds_from(first: int, count: int) -> range:
    """The seeds of so many runs."""
    if count < 1:
        raise InputError("seeds must be at least 1")
    return range(first, first + count)


def evenly(cycles: int, every: int | None = None) -> list[int]:
    """Checkpoints every so many cycles, and at the last."""
    if cycles < 1 or (every is not None and every < 1):
        raise InputError("cycles and eval_every must be at least 1")
    every = every or max(cycles // DEFAULT_POINTS, 1)
    return [*range(every, cycles, every), cycles]


class Experiment:
    """A network with the rows dealt out, and the means to measure it."""

    def __init__(
        self,
        dataset: Dataset,
        *,
        nodes: int | None = None,
        rows_per_node: int | None = None,
        split: str | Array = "random",
        scenario: Scenario | str = "none",
        epsilon: float | None = None,
        topology: str | Path | None = None,
        baselines: bool = False,
        seed: int = 0,
    ) -> None:
        if isinstance(scenario, str):
            if scenario not in SCENARIOS:
                raise InputError(f"there is no scenario {scenario!r}: use {', '.join(SCENARIOS)}")
            scenario = SCENARIOS[scenario]
        learner = dataset.config.make_learner()
        check_memory(learner, nodes or 1, scenario)  # Even dealing to so many may be too much.
        # Separate streams, so that measuring more often changes nothing that is measured.
        streams = np.random.default_rng(seed).spawn(6)
        for_nodes, for_network, for_central, for_privacy, for_graph, for_baselines = streams
        holdings = deal(dataset, nodes, rows_per_node, split, seed)
        count = len(holdings)
        check_memory(learner, count, scenario)
        stride = -(-count // OBSERVED)
        self.observed = np.arange(0, count, stride)
        self._baselines = (
            baselines_for(learner, holdings, self.observed, for_baselines) if baselines else {}
        )
        self._central = None
        if dataset.config.learner == "pegasos":
            self._central = measures.CentralPegasos(learner.shape, holdings.rows, for_central)
        if epsilon is not None:
            rows = privatise(holdings.rows, dataset.config, epsilon, for_privacy)
            holdings = Holdings(rows, holdings.bounds)

        views = None
        if topology is not None:
            views = FixedViews(count, edges_of(topology, count, for_graph), for_graph)
        options = Options(dataset.config.min_batch, views=views, queue_stride=stride)
        self.nodes = make_nodes(learner, holdings, for_nodes, options)
        self.network = Network(self.nodes, scenario, for_network)
        self._test, self._class_names = dataset.test, dataset.config.schema.class_names

    def measure(self) -> Point:
        """The network as it is now."""
        nodes, network, loss = self.nodes, self.network, self.nodes.learner.loss_name
        single, voted = measures.losses(nodes, self.observed, self._test)
        point = {
            "cycle": network.cycle,
            loss: single,
            f"voted_{loss}": voted,
            "similarity": measures.similarity(nodes.directions(self.observed)),
            "messages": network.messages,
            "bytes": network.bytes,
            "connectivity": measures.connectivity(nodes.views.entries, network.online),
        }
        if self._central:
            point["central_pegasos_error"] = self._central.error_after(network.cycle, self._test)
        for name, baseline in self._baselines.items():
            point[f"{name}_{loss}"] = baseline.loss_after(network.cycle, self._test)
        return point

    def run(
        self,
        checkpoints: Sequence[int],
        on_cycle: Callable[[list[Point]], None] = lambda curve: None,
    ) -> Result:
        """Measure after each of these cycles, which rise, and stop after the last."""
        curve: list[Point] = []
        seconds, cycles = 0.0, checkpoints[-1]
        while self.network.cycle < cycles:
            started = time.process_time()
            self.network.run_cycle()
            seconds += time.process_time() - started
            if self.network.cycle == checkpoints[len(curve)]:
                curve.append(self.measure())
            on_cycle(curve)
        count, rows = self.nodes.count, len(self.nodes.holdings.rows)
        speed = round(count * cycles / max(seconds, 1e-9))
        quality = advice.quality_of(self.nodes, self._class_names)
        return Result(count, rows, len(self._test), cycles, speed, curve, quality)
