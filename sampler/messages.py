"""What an I/O-free protocol and its driver say to each other.

A protocol runs `count` nodes, with the ids 0 to count - 1. Every other id is a node elsewhere,
and only the driver knows where.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

Ids = NDArray[np.int64]

ID_BITS = 40
NOBODY = -1
_PLACE_BITS = 32  # Receivers are the core's own nodes, whose ids are short.


def operand(number: float, dtype: DTypeLike = np.int64) -> NDArray[Any]:
    """A constant for hot code: on a short array, converting a plain number doubles the time."""
    array = np.array(number, dtype)
    array.flags.writeable = False
    return array


def some(mask: NDArray[Any]) -> bool:
    """`mask.any()`, in a quarter of the time if it is short."""
    return bool(np.count_nonzero(mask))


def every(mask: NDArray[Any]) -> bool:
    """`mask.all()`, in a quarter of the time if it is short."""
    return np.count_nonzero(mask) == mask.size


class Field(NamedTuple):
    """The type and shape of one message's share of an array."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Messages:
    """A batch of messages of one kind. Row i of every array belongs to message i.

    The body's field "peers" holds ids or NOBODY, which a network driver has to translate.
    Every other field is opaque to it.
    """

    kind: str
    senders: Ids
    receivers: Ids
    body: Mapping[str, NDArray[Any]]

    def __len__(self) -> int:
        return len(self.senders)

    def __getitem__(self, which: slice | NDArray[Any]) -> "Messages":
        if isinstance(which, slice):
            body = {name: array[which] for name, array in self.body.items()}
        else:  # For short rows, take is several times quicker than indexing.
            which = np.flatnonzero(which) if which.dtype == bool else which
            body = {name: array.take(which, axis=0) for name, array in self.body.items()}
        return Messages(self.kind, self.senders[which], self.receivers[which], body)

    @property
    def nbytes(self) -> int:
        """The size of the bodies."""
        return sum(array.nbytes for array in self.body.values())

    @staticmethod
    def join(batches: Sequence["Messages"]) -> "Messages":
        """Concatenate batches of one kind."""
        first = batches[0]
        if len(batches) == 1:
            return first
        return Messages(
            first.kind,
            np.concatenate([batch.senders for batch in batches]),
            np.concatenate([batch.receivers for batch in batches]),
            {name: np.concatenate([b.body[name] for b in batches]) for name in first.body},
        )

    def waves(self) -> Iterator["Messages"]:
        """Split into batches of distinct receivers, keeping each receiver's order.

        An indexed assignment keeps only one of two writes to the same node.
        """
        if len(self) == 1:
            yield self
            return
        if every(self.receivers == self.receivers[:1]):  # As at a host of one node.
            yield from (self[i : i + 1] for i in range(len(self)))
            return
        # Sorting receivers with their places attached is several times quicker than an argsort.
        keys = self.receivers << _PLACE_BITS | np.arange(len(self))
        keys.sort()
        while len(keys):
            receivers = keys >> _PLACE_BITS
            first = np.ones(len(keys), bool)
            np.not_equal(receivers[1:], receivers[:-1], out=first[1:])
            whole = len(keys) == len(self) and every(first)
            yield self if whole else self[keys[first] & 2**_PLACE_BITS - 1]
            keys = keys[~first]


class Core(Protocol):
    """Ticks and messages in, messages out. No batch that comes out is empty."""

    @property
    def count(self) -> int:
        """How many nodes it runs."""

    @property
    def layouts(self) -> Mapping[str, Mapping[str, Field]]:
        """The body of each kind of message. The driver delivers nothing that differs."""

    def tick(self, nodes: Ids) -> list[Messages]:
        """The period of these distinct nodes is up."""

    def deliver(self, messages: Messages) -> list[Messages]:
        """Hand messages to their receivers, which may repeat, and return what follows."""


def ascending_set(ids: Ids) -> Ids:
    """As np.unique, which imports numpy.ma and so costs a node a megabyte."""
    ids = np.sort(ids)
    return np.concatenate([ids[:1], ids[1:][ids[1:] != ids[:-1]]])
