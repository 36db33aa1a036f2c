"""State that is kept for many nodes at once."""

from dataclasses import dataclass
from typing import Self

from peer.models.base import Models, assign, select
from peer.rows import Array


@dataclass
class Stack:
    """A subclass's fields are arrays whose first axis picks the node."""

    @property
    def arrays(self) -> Models:
        """The fields by name, and not copies of them."""
        return vars(self)

    def __getitem__(self, nodes: Array) -> Self:
        return type(self)(**select(self.arrays, nodes))

    def __setitem__(self, nodes: Array, values: Self) -> None:
        assign(self.arrays, nodes, values.arrays)
