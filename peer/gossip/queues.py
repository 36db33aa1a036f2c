"""The bounded queues of recent models, from which nodes predict."""

import math

import numpy as np

from peer.models.base import Layout, Models
from peer.rows import Array

LENGTH = 10
"""As in the paper."""
_MOST_NUMBERS = 2**22  # A large model's queue is shorter.


class Queues:
    """A ring of published models for every `stride`th node. Only a simulator skips any."""

    def __init__(self, layout: Layout, count: int, stride: int) -> None:
        self.stride = stride
        self.pushed = np.zeros(-(-count // stride), np.int64)
        self._layout, self._keeps = layout, np.arange(count) % stride == 0
        size = sum(math.prod(shape) for _, shape in layout.values())
        self.resize(min(max(_MOST_NUMBERS // max(size, 1), 1), LENGTH))

    def resize(self, length: int) -> None:
        """Make blank rings of so many models."""
        self._length = length
        self.rings: Models = {
            name: np.zeros((len(self.pushed), length, *shape), dtype)
            for name, (dtype, shape) in self._layout.items()
        }

    def kept(self, nodes: Array) -> Array:
        """The places in `nodes` of those that have a queue."""
        return self._keeps[nodes].nonzero()[0]

    def push(self, nodes: Array, published: Models, afresh: Array) -> None:
        """Append each distinct node's model, to an emptied queue where `afresh` says so."""
        rings = nodes // self.stride
        pushed = self.pushed[rings] * ~afresh
        self.pushed[rings] = pushed + 1
        for name, array in published.items():
            self.rings[name][rings, pushed % self._length] = array

    def pushed_by(self, node: int) -> int:
        """How many models a node has queued since its queue was last emptied."""
        return int(self.pushed[node // self.stride])

    def of(self, node: int) -> Models:
        """A copy of one node's queue, oldest first."""
        ring = node // self.stride
        pushed = self.pushed[ring]
        places = np.arange(max(pushed - self._length, 0), pushed) % self._length
        return {name: rings[ring, places] for name, rings in self.rings.items()}
