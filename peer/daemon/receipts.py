"""The Idempotency-Keys of recent requests, so that one which is sent again counts once."""

from collections import OrderedDict
from hashlib import blake2b

import numpy as np

from peer.daemon.digests import keyed
from peer.errors import InputError
from peer.rows import Array

MAX_KEYS = 10_000
_BYTES = 8


class Receipts:
    """A digest of each key, and one of its request."""

    def __init__(self) -> None:
        self._requests: OrderedDict[bytes, bytes] = OrderedDict()

    def is_new(self, key: str, body: bytes, node: int) -> bool:
        """Raises InputError if the key has come with another request."""
        name, request = _digests(key, body, node)
        if self._requests.get(name, request) != request:
            raise InputError("this Idempotency-Key came with other rows before: use a new one")
        return name not in self._requests

    def keep(self, key: str, body: bytes, node: int) -> None:
        """The request's rows have been taken."""
        name, request = _digests(key, body, node)
        self._requests[name] = request
        if len(self._requests) > MAX_KEYS:
            self._requests.popitem(last=False)

    def snapshot(self) -> Array:
        """For `restore`."""
        return np.frombuffer(b"".join(map(b"".join, self._requests.items())), np.uint8)

    def restore(self, snapshot: Array) -> None:
        """Raises ValueError for anything but a snapshot."""
        pairs = snapshot.view(np.uint8).reshape(-1, 2, _BYTES)
        self._requests = OrderedDict((bytes(name), bytes(request)) for name, request in pairs)


def _digests(key: str, body: bytes, node: int) -> tuple[bytes, bytes]:
    secret = blake2b(key.encode(errors="surrogateescape")).digest()
    return secret[:_BYTES], keyed(secret, node.to_bytes(4), body, size=_BYTES)
