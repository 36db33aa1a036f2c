"""The keystreams that hide a share from its collector."""

import os
from collections import OrderedDict
from functools import cache, partial
from hashlib import blake2b
from typing import Protocol

import numpy as np
from nacl.bindings import crypto_scalarmult, crypto_scalarmult_base, randombytes_buf_deterministic
from nacl.exceptions import CryptoError
from numpy.typing import NDArray

from sampler.messages import Ids

Bytes = NDArray[np.uint8]
Words = NDArray[np.int32]

_KEY_BYTES, _NONCE_BYTES = 32, 8
_REMEMBERED_TAGS = 2**11  # A hundred sums or more, in half a megabyte.


class Cipher(Protocol):
    """One process's part in the sums. Vectors are added modulo 2³², so keystreams cancel."""

    public_key: bytes
    tag_bytes: int

    def belongs(self, keys: Bytes, nodes: Ids) -> NDArray[np.bool_]:
        """Whether each public key is that node's, as far as anybody can tell."""
        return np.ones(len(nodes), bool)

    def hide(self, vectors: Words, opener_keys: Bytes, rows: Ids) -> Bytes:
        """Add a keystream to each vector, in place. Returns the tags that its opener needs."""

    def reveal(self, total: Words, tags: Bytes) -> bool:
        """Take these tags' keystreams off a sum, in place. False, or a bad tag, spoils it."""


class NoCipher(Cipher):
    """For a simulation. Keystreams cancel exactly, so leaving them out changes no sum."""

    public_key, tag_bytes = b"", 0

    def hide(self, vectors: Words, opener_keys: Bytes, rows: Ids) -> Bytes:
        return opener_keys

    def reveal(self, total: Words, tags: Bytes) -> bool:
        return True


class X25519Cipher(Cipher):
    """ChaCha20 keystreams, agreed between a one-time key and the opener's by X25519.

    A tag is the one-time public key and a nonce. The shares that a process gives in one instant
    have the same key, which spares a host of many nodes most of the arithmetic.
    """

    tag_bytes = _KEY_BYTES + _NONCE_BYTES

    def __init__(self) -> None:
        self._secret = os.urandom(_KEY_BYTES)
        self.public_key = crypto_scalarmult_base(self._secret)
        self._opened: OrderedDict[bytes, None] = OrderedDict()

    def hide(self, vectors: Words, opener_keys: Bytes, rows: Ids) -> Bytes:
        secret = os.urandom(_KEY_BYTES)
        public, agree = crypto_scalarmult_base(secret), cache(partial(_agree, secret))
        tags = [public + os.urandom(_NONCE_BYTES) for _ in vectors]
        for vector, key, tag in zip(vectors, opener_keys, tags, strict=True):
            vector += keystream(agree(key.tobytes()), tag, len(vector))
        return np.frombuffer(b"".join(tags), np.uint8).reshape(-1, self.tag_bytes)

    def reveal(self, total: Words, tags: Bytes) -> bool:
        """Each keystream comes off once only, or two sums that differ by a share would show it."""
        agree = cache(partial(_agree, self._secret))
        for tag in map(bytes, tags):
            if tag not in self._opened:
                self._opened[tag] = None
                total -= keystream(agree(tag[:_KEY_BYTES]), tag, len(total))
        while len(self._opened) > _REMEMBERED_TAGS:
            self._opened.popitem(last=False)
        return True


def _agree(secret: bytes, public: bytes) -> bytes:
    try:
        return crypto_scalarmult(secret, public)
    except CryptoError:  # A key of small order, whose keystream anybody could compute.
        return os.urandom(_KEY_BYTES)


def keystream(agreed: bytes, tag: bytes, words: int) -> Words:
    seed = blake2b(tag, key=agreed, digest_size=_KEY_BYTES).digest()
    return np.frombuffer(randombytes_buf_deterministic(4 * words, seed), "<i4")
