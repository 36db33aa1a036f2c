"""Keystreams between named members, so that no member can pose as a crowd or as the opener.

A giver and an opener derive each keystream from their listed keys. A collector therefore cannot pad
a sum with shares of its own making: the opener sees whose shares are in it, and opens it only if
they are distinct members with rows enough.
"""

import os
import struct
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from sampler.directory import NODE_BITS
from sampler.members import ID_BYTES, Roster
from sampler.messages import Ids
from sampler.sums.cipher import Bytes, Words, keystream

_EPOCH_BYTES = _NONCE_BYTES = 12
_TAG = struct.Struct(f"<{ID_BYTES}sH{_EPOCH_BYTES}s{_NONCE_BYTES}s")  # The second is the rows.
_TAGS_AN_EPOCH = 2**12


class MemberCipher:
    """A `Cipher` whose public key is a member's id and a random epoch.

    The opener remembers the tags that it has opened in its last two epochs, and opens none of any
    other. So no share is opened twice, even across a restart.
    """

    tag_bytes = _TAG.size

    def __init__(self, roster: Roster, min_batch: int) -> None:
        self._roster, self._min_batch = roster, min_batch
        self._opened: dict[bytes, set[bytes]] = {}
        self._begin_epoch()

    def belongs(self, keys: Bytes, nodes: Ids) -> NDArray[np.bool_]:
        numbers = [self._roster.numbers.get(key[:ID_BYTES].tobytes(), -2) for key in keys]
        return nodes >> NODE_BITS == numbers

    def hide(self, vectors: Words, opener_keys: Bytes, rows: Ids) -> Bytes:
        tags = []
        for vector, key, count in zip(vectors, map(bytes, opener_keys), rows, strict=True):
            opener = self._roster.members.get(key[:ID_BYTES])
            secret = opener.calling[0] if opener else os.urandom(32)
            tags.append(_TAG.pack(self._roster.id, count, key[ID_BYTES:], os.urandom(_NONCE_BYTES)))
            vector += keystream(_for_shares(secret), tags[-1], len(vector))
        return np.frombuffer(b"".join(tags), np.uint8).reshape(-1, self.tag_bytes)

    def reveal(self, total: Words, tags: Bytes) -> bool:
        rows: dict[bytes, int] = {}
        for tag in map(bytes, tags):
            id_, count, epoch, _ = _TAG.unpack(tag)
            giver, opened = self._roster.members.get(id_), self._opened.get(epoch)
            if giver is None or id_ in rows or opened is None or tag in opened:
                return False
            opened.add(tag)
            rows[id_] = min(count, self._min_batch)
            total -= keystream(_for_shares(giver.called[0]), tag, len(total))
        if max(map(len, self._opened.values())) >= _TAGS_AN_EPOCH:
            self._begin_epoch()
        return sum(sorted(rows.values())[:-1]) >= self._min_batch

    def _begin_epoch(self) -> None:
        epoch = os.urandom(_EPOCH_BYTES)
        self.public_key = self._roster.id + epoch
        self._opened = dict([*self._opened.items()][-1:]) | {epoch: set()}


def _for_shares(key: bytes) -> bytes:
    return blake2b(key=key, person=b"share", digest_size=32).digest()
