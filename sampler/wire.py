"""Envelopes: all the messages that one host has for another, as msgpack.

docs/protocol.md is the specification.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import msgpack
import numpy as np

from sampler.addresses import MAX_ADDRESS_LENGTH
from sampler.directory import HERE, NODE_BITS, NODE_MASK, Directory
from sampler.messages import NOBODY, Core, Field, Ids, Messages, operand
from sampler.refusals import Reason, Refused

# Enough to make a request's own cost negligible, and little enough to handle in milliseconds.
BATCH_BYTES = 2**20
MAX_HOSTS_PER_ENVELOPE = 2 ** (32 - NODE_BITS) - 1  # The last number is part of "nobody".
_MAX_MAPS = 24  # The envelope, its "messages", and one for each kind.
_ID_FIELDS, _NUMBER = ("from", "to", "peers"), np.dtype("<u4")
_NODE_BITS, _NODE_MASK = operand(NODE_BITS), operand(NODE_MASK)


@dataclass(frozen=True, slots=True)
class Membership:
    """What two hosts must agree on, besides the key."""

    cluster: str
    schema: bytes = b""
    """A digest of whatever decides the meaning of the messages."""
    generation: int = 0
    """Hosts of different generations exchange views and nothing else."""


class Envelope(NamedTuple):
    """What came from one host."""

    slot: int
    generation: int
    batches: list[Messages]
    probe: int = NOBODY
    """The slot at which the sender asks to be dialled back."""


class _WireField(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    in_memory: np.dtype[Any]


class Codec:
    """Turns one core's messages into bytes and back."""

    def __init__(self, core: Core, directory: Directory, membership: Membership) -> None:
        self._count = operand(core.count)
        self._directory, self._node_mask = directory, operand(directory.node_mask)
        self.use(core, membership)

    def use(self, core: Core, membership: Membership) -> None:
        """Go on with this core's layouts."""
        self.membership = membership
        self._layouts = {kind: _on_the_wire(layout) for kind, layout in core.layouts.items()}
        self.message_bytes = {
            kind: sum(field.dtype.itemsize * math.prod(field.shape) for field in layout)
            for kind, layout in self._layouts.items()
        }
        self.room = BATCH_BYTES + sum(self.message_bytes.values())
        """The most bytes of messages in an envelope."""
        self.limit = self.room + MAX_HOSTS_PER_ENVELOPE * (MAX_ADDRESS_LENGTH + 1) + 2**13
        """The most bytes in a sealed envelope."""

    def size(self, batch: Messages) -> int:
        """How much of an envelope's room the batch takes."""
        return len(batch) * self.message_bytes[batch.kind]

    def fill(self, batches: Sequence[Messages]) -> tuple[list[Messages], list[Messages]]:
        """As much as fits in one envelope, with one batch of each kind, and the rest."""
        room = self.room
        taken: dict[str, list[Messages]] = {}
        rest = []
        for batch in batches:
            length, each = len(batch), self.message_bytes[batch.kind]
            fitting = min(length, room // each)
            room -= fitting * each
            if fitting:
                part = batch if fitting == length else batch[:fitting]
                taken.setdefault(batch.kind, []).append(part)
            if fitting < length:
                rest.append(batch[fitting:])
        return [Messages.join(parts) for parts in taken.values()], rest

    def encode(
        self, batches: Sequence[Messages], as_guest: bool = False, probe: bool = False
    ) -> bytes:
        """An envelope with what `fill` took. With `probe`, it asks to be dialled back."""
        hosts = {HERE: 0}  # from slot to number in this envelope
        messages = {}
        for batch in batches:
            arrays = {"from": batch.senders, "to": batch.receivers & _NODE_MASK, **batch.body}
            if "peers" in arrays:
                arrays["peers"] = self._export(arrays["peers"], hosts)
            messages[batch.kind] = {
                name: arrays[name].astype(dtype, copy=False).tobytes()
                for name, dtype, _, _ in self._layouts[batch.kind]
            }
        names = [self._directory.name(slot) or self._directory.alias for slot in hosts]
        fields = {
            "cluster": self.membership.cluster,
            "schema": self.membership.schema,
            "generation": self.membership.generation,
            "hosts": " ".join([self._directory.alias, *names[1:]] if as_guest else names),
            "messages": messages,
        }
        return msgpack.packb(fields | {"probe": names[0]} if probe else fields)

    def decode(self, plain: bytes, member: bytes = b"") -> Envelope:
        """Read a member's envelope, whose every array has the core's layout, or raise Refused."""
        try:
            return self._read(_unpack(plain), member)
        except (ValueError, TypeError, KeyError) as error:
            raise Refused(Reason.MALFORMED) from error

    def _read(self, fields: Any, member: bytes) -> Envelope:
        if _typed(fields["cluster"], str) != self.membership.cluster:
            raise Refused(Reason.CLUSTER)
        if _typed(fields["schema"], bytes) != self.membership.schema:
            raise Refused(Reason.SCHEMA)
        # With one name too many, the last holds a space and is no address.
        names = _typed(fields["hosts"], str).split(" ", MAX_HOSTS_PER_ENVELOPE - 1)
        slots = [self._directory.sender(names[0], member), *map(self._directory.slot, names[1:])]
        if slots[0] == NOBODY:
            raise Refused(Reason.SIZE)
        batches = [
            self._read_batch(kind, arrays, slots)
            for kind, arrays in _typed(fields["messages"], dict).items()
        ]
        probe = NOBODY
        if "probe" in fields:
            probe = self._directory.sender(_typed(fields["probe"], str), member)
        return Envelope(slots[0], _typed(fields["generation"], int), batches, probe)

    def _read_batch(self, kind: str, raw: Any, slots: list[int]) -> Messages:
        length = len(raw["from"]) // _NUMBER.itemsize
        if not length:
            raise ValueError("an empty batch")
        body = {
            name: np.frombuffer(raw[name], dtype).reshape((length, *shape)).astype(in_memory)
            for name, dtype, shape, in_memory in self._layouts[kind]
        }
        senders = body.pop("from") & self._node_mask | slots[0] << NODE_BITS
        # A newcomer cannot know how many nodes a host has, so every number names one.
        receivers = body.pop("to") % self._count
        if "peers" in body:
            body["peers"] = self._import(body["peers"], slots)
        return Messages(kind, senders, receivers, body)

    def _export(self, ids: Ids, hosts: dict[int, int]) -> Ids:
        slots = ids >> _NODE_BITS
        distinct = sorted(set(slots.ravel().tolist()))
        for slot in distinct:
            if len(hosts) < MAX_HOSTS_PER_ENVELOPE and self._directory.name(slot):
                hosts.setdefault(slot, len(hosts))
        places = np.array(distinct).searchsorted(slots)
        return _prefixes([hosts.get(slot, NOBODY) for slot in distinct])[places] | ids & _NODE_MASK

    def _import(self, numbers: Ids, slots: list[int]) -> Ids:
        prefixes = _prefixes([*slots, NOBODY]).take(numbers >> _NODE_BITS, mode="clip")
        ids = prefixes | numbers & self._node_mask
        # This process may have had more nodes in an earlier life.
        np.putmask(ids, (ids >= self._count) & (ids <= _NODE_MASK), NOBODY)
        return ids


def _prefixes(hosts: list[int]) -> Ids:
    """What a node's number is joined to. NOBODY stays so, as it has every bit set."""
    return np.array([NOBODY if host == NOBODY else host << NODE_BITS for host in hosts])


def _on_the_wire(layout: Mapping[str, Field]) -> list[_WireField]:
    ids = Field(np.dtype(np.int64), ())
    return [
        _WireField(name, _NUMBER if name in _ID_FIELDS else dtype.newbyteorder("<"), shape, dtype)
        for name, (dtype, shape) in {"from": ids, "to": ids, **layout}.items()
    ]


def _unpack(plain: bytes) -> Any:
    """Unpack with few containers: a megabyte of empty ones would take a second and 70 MB."""
    maps = count(1)

    def limit_maps(fields: dict[str, Any]) -> dict[str, Any]:
        if next(maps) > _MAX_MAPS:
            raise ValueError("too many maps")
        return fields

    return msgpack.unpackb(
        plain, object_hook=limit_maps, max_array_len=0, max_map_len=32, max_ext_len=0
    )


def _typed(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise TypeError(f"expected {kind.__name__}")
    return value
