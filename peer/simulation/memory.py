"""Refusing a simulation that would not fit, before it starts."""

import os
import sys
from pathlib import Path

from peer.errors import InputError
from peer.models import Predictor
from peer.simulation.scenario import Scenario

# A view, the partners drawn ahead and lost, the roles in sums and the network's own counters.
NODE_BYTES = 620
VIEW_MESSAGE_BYTES = 200
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def needed_bytes(learner: Predictor, nodes: int, scenario: Scenario) -> int:
    """An estimate for the nodes and the messages in flight, without the rows."""
    model = 4 * sum(array.nbytes for array in learner.untrained().values())
    in_flight = (1 - scenario.drop) * sum(scenario.delay) / 2
    return int(nodes * (model + NODE_BYTES + in_flight * (model + 2 * VIEW_MESSAGE_BYTES)))


def machine_bytes() -> int:
    """The machine's memory, or the container's if that is less."""
    limits = [path.read_text().strip() for path in map(Path, CONTAINER_LIMITS) if path.exists()]
    physical = sys.maxsize  # Windows does not say.
    if hasattr(os, "sysconf"):
        physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *map(int, filter(str.isdigit, limits))])


def check_memory(learner: Predictor, nodes: int, scenario: Scenario) -> None:
    """Raise InputError, with the estimate, if the run needs nearly all the memory or more."""
    needed, there = needed_bytes(learner, nodes, scenario), machine_bytes()
    if needed > 0.8 * there:
        raise InputError(
            f"simulating {nodes:,} nodes needs about {needed / 1e9:,.1f} GB of memory, and this "
            f"machine has {there / 1e9:,.1f} GB: use fewer nodes"
        )
