"""The bounded queues of recent models, from which nodes predict."""

import numpy as np

from peer.models.base import Layout, Models
from peer.rows import Array

LENGTH = 10
"""As in the paper."""


class Queues:
    """A ring of published models for every `stride`th node. Only a simulator skips any."""

    def __init__(self, layout: Layout, count: int, stride: int) -> None:
        self.stride = stride
        self.pushed = np.zeros(-(-count // stride), np.int64)
        self.rings: Models = {
            name: np.zeros((len(self.pushed), LENGTH, *shape), dtype)
            for name, (dtype, shape) in layout.items()
        }

    def kept(self, nodes: Array) -> Array:
        """The places in `nodes` of those that have a queue."""
        return np.flatnonzero(nodes % self.stride == 0)

    def push(self, nodes: Array, published: Models, afresh: Array) -> None:
        """Append each distinct node's model, to an emptied queue where `afresh` says so."""
        rings = nodes // self.stride
        pushed = self.pushed[rings] * ~afresh
        self.pushed[rings] = pushed + 1
        for name, array in published.items():
            self.rings[name][rings, pushed % LENGTH] = array

    def pushed_by(self, node: int) -> int:
        """How many models a node has queued since its queue was last emptied."""
        return int(self.pushed[node // self.stride])

    def of(self, node: int) -> Models:
        """A copy of one node's queue, oldest first."""
        ring = node // self.stride
        pushed = self.pushed[ring]
        places = np.arange(max(pushed - LENGTH, 0), pushed) % LENGTH
        return {name: rings[ring, places] for name, rings in self.rings.items()}
