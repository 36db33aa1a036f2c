"""Roughly how many rows the network has, which says how hard weights must be penalised.

Each node draws exponential numbers whose rate is its count of rows. The least of all nodes' draws
is then exponential with the total as its rate, and gossip finds a minimum quickly: extrema
propagation (Baquero, Almeida, Menezes and Jesus, 2012).
"""

from dataclasses import dataclass

import numpy as np

from peer.rows import Array
from peer.training.stack import Stack

_DRAWS = 32  # The estimate is within a fifth or so.
_ONES = np.ones(_DRAWS, np.float32)
_GROWTH = np.float32(1.01)  # A period. So the draws of rows that have gone are forgotten.


@dataclass
class Headcount(Stack):
    """Both fields are (nodes, draws)."""

    draws: Array
    minima: Array

    @staticmethod
    def draw(nodes: int, rng: np.random.Generator) -> "Headcount":
        """Before any node has counted."""
        draws = rng.standard_exponential((nodes, _DRAWS), np.float32)
        return Headcount(draws, np.ones_like(draws))

    def tick(self, nodes: Array, rows: Array) -> None:
        """Count the rows that these nodes hold now."""
        own = self.draws.take(nodes, axis=0)
        own /= np.maximum(rows, 1e-9, dtype=np.float32)[:, None]
        grown = np.minimum(self.minima.take(nodes, axis=0) * _GROWTH, 1)
        self.minima[nodes] = np.minimum(grown, own, out=own)

    def merge(self, nodes: Array, minima: Array) -> None:
        """Take in what other nodes have found."""
        self.minima[nodes] = np.minimum(self.minima.take(nodes, axis=0), np.maximum(minima, 1e-12))

    def rows(self, nodes: Array) -> Array:
        """The estimate of each of these nodes."""
        return (_DRAWS - 1) / (self.minima.take(nodes, axis=0) @ _ONES)
