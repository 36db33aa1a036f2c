"""Authenticated encryption, and its use under a cluster's shared keys.

A sealed message is a prefix, a random salt, a key check, and ChaCha20-Poly1305's output.
Each message has its own key, derived from the salt: random nonces under one shared key
would be safe for only 2**32 messages, which a large cluster sends in days.
"""

import hmac
import os
from collections.abc import Awaitable, Callable, Sequence
from hashlib import blake2b
from typing import Protocol

# libsodium, because the `cryptography` package would add 5 MB to every node.
from nacl.bindings import (
    crypto_aead_chacha20poly1305_ietf_decrypt,
    crypto_aead_chacha20poly1305_ietf_encrypt,
)
from nacl.exceptions import CryptoError

from sampler.refusals import Reason, Refused

VERSION = 2
KEY_BYTES = 32

SHARED, PAIRWISE = b"GL" + bytes([VERSION]), b"GM" + bytes([VERSION])
"""The prefixes under a cluster's key and between named members."""
PREFIX_BYTES = len(SHARED)
SALTED_BYTES = PREFIX_BYTES + 24
_CHECK_BYTES = _TAG_BYTES = 16
_NONCE = bytes(12)
HEADER_BYTES = SALTED_BYTES + _CHECK_BYTES
SEAL_BYTES = HEADER_BYTES + _TAG_BYTES

Send = Callable[[str, bytes], Awaitable[bytes]]
"""From an address and a request to the response."""
Answer = Callable[[bytes, bytes], bytes]
"""From an envelope and its sender's id to the envelope that goes back."""


class Seal(Protocol):
    """Protects both halves of an exchange. Where members have no names, each id is empty."""

    async def call(self, send: Send, host: str, callee: bytes, plain: bytes) -> tuple[bytes, bytes]:
        """The response and the responder's id. With an empty `callee`, any member may respond."""

    def recognise(self, header: bytes) -> bytes:
        """A request's own key, from its first HEADER_BYTES alone, or Refused.

        A listener can thus refuse a stranger before it spends memory on the body.
        """

    def respond(self, request: bytes, answer: Answer) -> bytes:
        """Open a request and seal its answer, or raise Refused."""


class Keyring:
    """Seals with the first key and opens with any, so that keys can change without a stop."""

    def __init__(self, keys: Sequence[bytes]) -> None:
        if not keys or any(len(key) != KEY_BYTES for key in keys):
            raise ValueError(f"give one or more keys of {KEY_BYTES} random bytes each")
        self.keys = tuple(keys)

    def seal(self, plain: bytes) -> bytes:
        """Encrypt and authenticate."""
        return encrypt(self.keys[0], salted(SHARED), plain)

    def open(self, sealed: bytes) -> bytes:
        """Verify and decrypt, or raise Refused."""
        return decrypt(self.recognise(sealed), sealed)

    async def call(self, send: Send, host: str, callee: bytes, plain: bytes) -> tuple[bytes, bytes]:
        return self.open(await send(host, self.seal(plain))), b""

    def recognise(self, header: bytes) -> bytes:
        check_prefix(header, SHARED, HEADER_BYTES)
        for key in self.keys:
            if secret := secret_of(key, header):
                return secret
        raise Refused(Reason.KEY)

    def respond(self, request: bytes, answer: Answer) -> bytes:
        return self.seal(answer(self.open(request), b""))


def fingerprint(key: bytes) -> str:
    """A short name for a key, which may be shown."""
    return blake2b(b"fingerprint", key=key, digest_size=4).hexdigest()


def salted(start: bytes) -> bytes:
    """The first SALTED_BYTES of a new message."""
    return start + os.urandom(SALTED_BYTES - len(start))


def check_prefix(sealed: bytes, prefix: bytes, least_bytes: int) -> None:
    """Raise Refused for a message of another sort or version, or one that is too short."""
    if not sealed.startswith(prefix):
        if sealed[:2] not in (SHARED[:2], PAIRWISE[:2]) or len(sealed) < SALTED_BYTES:
            raise Refused(Reason.MALFORMED)
        raise Refused(Reason.LIST if sealed[2] == VERSION else Reason.VERSION)
    if len(sealed) < least_bytes:
        raise Refused(Reason.MALFORMED)


def encrypt(key: bytes, start: bytes, plain: bytes) -> bytes:
    """The sealed message whose first bytes `salted` gave."""
    secret, check = _derive(key, start)
    return start + check + crypto_aead_chacha20poly1305_ietf_encrypt(plain, None, _NONCE, secret)


def secret_of(key: bytes, header: bytes) -> bytes | None:
    """The message's own key, if it was sealed under this one."""
    secret, check = _derive(key, header[:SALTED_BYTES])
    return secret if hmac.compare_digest(check, header[SALTED_BYTES:HEADER_BYTES]) else None


def decrypt(secret: bytes, sealed: bytes) -> bytes:
    """Verify and decrypt with the message's own key, or raise Refused."""
    if len(sealed) < SEAL_BYTES:
        raise Refused(Reason.MALFORMED)
    try:
        body = sealed[HEADER_BYTES:]
        return crypto_aead_chacha20poly1305_ietf_decrypt(body, None, _NONCE, secret)
    except CryptoError:
        raise Refused(Reason.MALFORMED) from None


def _derive(key: bytes, start: bytes) -> tuple[bytes, bytes]:
    digest = blake2b(start, key=key, digest_size=KEY_BYTES + _CHECK_BYTES).digest()
    return digest[:KEY_BYTES], digest[KEY_BYTES:]
