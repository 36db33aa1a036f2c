"""The mapping between the ids that a core sees and the addresses that a network needs.

An id is a host's slot, followed by NODE_BITS for the node's number behind that host's port.
"""

from collections.abc import Iterable
from itertools import count

import numpy as np

from sampler.addresses import Address
from sampler.messages import ID_BITS, NOBODY, Ids

NODE_BITS = 22
NODE_MASK = 2**NODE_BITS - 1
HERE = 0
"""The slot of this process, so that its nodes have the ids 0 to count - 1."""

MAX_HOSTS = 2**15  # About 10 MB. Further hosts are not heard of until some are collected.
_SLOTS = 2 ** (ID_BITS - NODE_BITS)
_SPARE_HOSTS = 256


class Directory:
    """Gives each host a slot for as long as some id refers to it."""

    def __init__(self, own: Address) -> None:
        self._names = {HERE: str(own)}
        self._slots = {str(own): HERE}
        self._turns = (turn % _SLOTS for turn in count())
        self._size_after_collection = 0

    def __len__(self) -> int:
        return len(self._names)

    def move(self, own: Address) -> None:
        """Others now reach this process at another address."""
        del self._slots[self._names[HERE]]
        self._names.pop(self._slots.get(str(own), HERE))
        self._names[HERE] = str(own)
        self._slots[str(own)] = HERE

    def name(self, slot: int) -> str | None:
        """The host's address as text, unless it has been collected."""
        return self._names.get(slot)

    def slot(self, name: str) -> int:
        """The host's slot, or NOBODY if there is no room. Raises ValueError for a bad address."""
        if (slot := self._slots.get(name)) is not None:
            return slot
        if str(Address.of_peer(name)) != name:
            raise ValueError(f"{name!r} is not in its shortest, lower-case form")
        if len(self) >= MAX_HOSTS:
            return NOBODY
        # Slots go round, so that an id in a waiting message cannot come to mean another host.
        slot = next(slot for slot in self._turns if slot not in self._names)
        self._names[slot], self._slots[name] = name, slot
        return slot

    def describe(self, ids: Ids) -> list[str]:
        """HOST:PORT for the first node behind a port, and HOST:PORT/N for the others."""
        pairs = ((self.name(id_ >> NODE_BITS), id_ & NODE_MASK) for id_ in ids.tolist())
        return [f"{name}/{node}" if node else name for name, node in pairs if name]

    def ids(self, descriptions: Iterable[str]) -> Ids:
        """The inverse of `describe`. Raises ValueError for a bad description."""
        parts = (description.partition("/") for description in descriptions)
        ids = [self.slot(name) << NODE_BITS | int(node or 0) & NODE_MASK for name, _, node in parts]
        return np.maximum(np.array(ids, np.int64), NOBODY)

    @property
    def is_untidy(self) -> bool:
        """Whether it has grown enough for a collection to be worth its time."""
        return len(self) >= min(2 * self._size_after_collection + _SPARE_HOSTS, MAX_HOSTS)

    def collect(self, in_use: Ids) -> None:
        """Forget the hosts that none of these ids refers to."""
        kept = {HERE, *(in_use >> NODE_BITS).tolist()}
        self._names = {slot: name for slot, name in self._names.items() if slot in kept}
        self._slots = {name: slot for slot, name in self._names.items()}
        self._size_after_collection = len(self)
