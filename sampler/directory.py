"""The mapping between the ids that a core sees and the addresses that a network needs.

An id is a host's slot, followed by NODE_BITS for the node's number behind that host's port.
"""

import re
import secrets
from collections.abc import Iterable
from itertools import count

import numpy as np

from sampler.addresses import Address
from sampler.members import ID_BYTES, Roster
from sampler.messages import ID_BITS, NOBODY, Ids

NODE_BITS = 22
NODE_MASK = 2**NODE_BITS - 1
HERE = 0
"""The slot of this process, so that its nodes have the ids 0 to count - 1."""

MAX_HOSTS = 2**15  # About 10 MB. Further hosts are not heard of until some are collected.
_SLOTS = 2 ** (ID_BITS - NODE_BITS)
_SPARE_HOSTS = 256
_ALIAS = re.compile(f"[0-9a-f]{{{2 * ID_BYTES}}}")


class Directory:
    """Gives each host a slot for as long as some id refers to it."""

    node_mask = NODE_MASK
    """The bits of a node's number that count."""

    def __init__(self, own: Address | None) -> None:
        self.alias = secrets.token_hex(ID_BYTES)
        """What this process calls itself as a guest. Addresses behind NAT are not unique."""
        self._names = {HERE: str(own or self.alias)}
        self._slots = {self._names[HERE]: HERE}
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
        """How envelopes name the host, unless it is a guest or has been collected."""
        name = self._names.get(slot, "")
        return name if ":" in name else None

    def label(self, slot: int) -> str | None:
        """How people are shown the host."""
        return self._names.get(slot)

    def locate(self, slot: int) -> tuple[str | None, bytes]:
        """The address at which to dial the host, and the id of the member that must answer."""
        return self.name(slot), b""

    def doubt(self, slot: int) -> None:
        """The host did not answer at its address."""

    def sender(self, name: str, member: bytes) -> int:
        """Like `slot`, for the name or alias that an envelope gives its own sender."""
        if name == self.alias:
            return HERE
        if ":" in name or not _ALIAS.fullmatch(name):
            return self.slot(name)
        return self._slots.get(name) or self._add(name)

    def slot(self, name: str) -> int:
        """The host's slot, or NOBODY if there is no room. Raises ValueError for a bad address."""
        if (slot := self._slots.get(name)) is not None:
            return slot
        return self._add(_checked(name))

    def _add(self, name: str) -> int:
        if len(self) >= MAX_HOSTS:
            return NOBODY
        # Slots go round, so that an id in a waiting message cannot come to mean another host.
        slot = next(slot for slot in self._turns if slot not in self._names)
        self._names[slot], self._slots[name] = name, slot
        return slot

    def describe(self, ids: Ids) -> list[str]:
        """HOST:PORT for the first node behind a port, and HOST:PORT/N for the others."""
        pairs = ((self.label(id_ >> NODE_BITS), id_ & NODE_MASK) for id_ in ids.tolist())
        return [f"{name}/{node}" if node else name for name, node in pairs if name and ":" in name]

    def ids(self, descriptions: Iterable[str]) -> Ids:
        """The inverse of `describe`. Raises ValueError for a bad description."""
        parts = (description.partition("/") for description in descriptions)
        ids = [self._find(name) << NODE_BITS | int(n or 0) & self.node_mask for name, _, n in parts]
        return np.maximum(np.array(ids, np.int64), NOBODY)

    def _find(self, label: str) -> int:
        return self.slot(address_in(label))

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


class MemberDirectory(Directory):
    """A slot for each named member, which is one node wherever it is and whatever it claims.

    Envelopes name a member as ID@HOST:PORT. Its own word on its address holds. That of others is
    taken only where no address works, so nobody can lead a member's messages astray.
    """

    node_mask = 0

    def __init__(self, own: Address | None, roster: Roster) -> None:
        super().__init__(own)
        self.alias = roster.id.hex()
        self._roster = roster
        self._addresses = {HERE: str(own)} if own else {}
        self._doubted: set[int] = set()

    @property
    def dialable(self) -> int:
        """How many other members have an address that has not just failed."""
        return len(self._addresses.keys() - self._doubted - {HERE})

    def move(self, own: Address) -> None:
        self._addresses[HERE] = str(own)

    def name(self, slot: int) -> str | None:
        address, member = self.locate(slot)
        return address and f"{member.hex()}@{address}"

    def label(self, slot: int) -> str | None:
        address, member = self.locate(slot)
        if member not in self._roster.members:
            return None
        return self._roster.name(member) + (f"@{address}" if address else "")

    def locate(self, slot: int) -> tuple[str | None, bytes]:
        member = self._roster.ids[slot] if slot >= HERE else b""
        is_known = slot == HERE or member in self._roster.members
        return self._addresses.get(slot) if is_known else None, member

    def doubt(self, slot: int) -> None:
        self._doubted.add(slot)

    def sender(self, name: str, member: bytes) -> int:
        id_, _, address = name.partition("@")
        if id_ != member.hex():
            raise ValueError("a member has named another as the sender")
        slot = self._slot_of(id_)
        if address and slot > HERE:
            self._note(slot, address)
            self._doubted.discard(slot)
        return slot

    def slot(self, name: str) -> int:
        id_, _, address = name.partition("@")
        slot = self._slot_of(id_)
        if slot > HERE and (slot in self._doubted or slot not in self._addresses):
            self._note(slot, address)
        return slot

    @property
    def is_untidy(self) -> bool:
        return False  # The list bounds it.

    def _slot_of(self, id_: str) -> int:
        member = bytes.fromhex(id_)
        return self._roster.numbers[member] if member in self._roster.members else NOBODY

    def _note(self, slot: int, address: str) -> None:
        if address != self._addresses.get(slot):
            self._addresses[slot] = _checked(address)

    def _find(self, label: str) -> int:
        name, _, address = label.partition("@")
        found = [member for member in self._roster.members.values() if member.name == name]
        return self.slot(f"{found[0].id.hex()}@{address}") if found else NOBODY


def address_in(label: str) -> str:
    """A label or description, less the member's name."""
    return label.rpartition("@")[2]


def _checked(address: str) -> str:
    if str(Address.of_peer(address)) != address:
        raise ValueError(f"{address!r} is not in its shortest, lower-case form")
    return address
