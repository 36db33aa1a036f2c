"""The bounded queues of recent models, from which nodes predict."""

import numpy as np

from peer.models.base import Learner, Models, select
from peer.rows import Array


class Queues:
    """A ring of published models for every `stride`th node. Only a simulator skips any."""

    def __init__(self, learner: Learner, count: int, length: int, stride: int) -> None:
        self._length = length
        self._stride = stride
        self._learner = learner
        rings = -(-count // stride)
        self.pushed = np.zeros(rings, np.int64)
        self.rings: Models = {
            name: np.zeros((rings, length, *shape), dtype)
            for name, (dtype, shape) in learner.published_layout.items()
        }

    def push(self, nodes: Array, models: Models, afresh: Array) -> None:
        """Append each distinct node's model, to an emptied queue where `afresh` says so."""
        if self._stride > 1:
            kept = np.flatnonzero(nodes % self._stride == 0)
            if not len(kept):
                return
            nodes, models, afresh = nodes[kept] // self._stride, select(models, kept), afresh[kept]
        pushed = self.pushed[nodes] * ~afresh
        self.pushed[nodes] = pushed + 1
        places = pushed % self._length
        for name, array in self._learner.publish(models).items():
            self.rings[name][nodes, places] = array

    def pushed_by(self, node: int) -> int:
        """How many models a node has queued since its queue was last emptied."""
        return int(self.pushed[node // self._stride])

    def of(self, node: int) -> Models:
        """A copy of one node's queue, oldest first."""
        ring = node // self._stride
        pushed = self.pushed[ring]
        places = np.arange(max(pushed - self._length, 0), pushed) % self._length
        return {name: rings[ring, places] for name, rings in self.rings.items()}
