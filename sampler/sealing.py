"""Authenticated encryption under a cluster's keys.

A sealed message is "GL", the version, a random salt, a key check, and ChaCha20-Poly1305's output.
Each message has its own key, derived from the salt: random nonces under one shared key
would be safe for only 2**32 messages, which a large cluster sends in days.
"""

import hmac
import os
from collections.abc import Sequence
from hashlib import blake2b

# libsodium, because the `cryptography` package would add 5 MB to every node.
from nacl.bindings import crypto_aead_chacha20poly1305_ietf_decrypt as decrypt
from nacl.bindings import crypto_aead_chacha20poly1305_ietf_encrypt as encrypt
from nacl.exceptions import CryptoError

from sampler.refusals import Reason, Refused

VERSION = 2
KEY_BYTES = 32

_MAGIC = b"GL"
_PREFIX = _MAGIC + bytes([VERSION])
_SALTED_BYTES = len(_PREFIX) + 24
_CHECK_BYTES = _TAG_BYTES = 16
_NONCE = bytes(12)
HEADER_BYTES = _SALTED_BYTES + _CHECK_BYTES


class Keyring:
    """Seals with the first key and opens with any, so that keys can change without a stop."""

    def __init__(self, keys: Sequence[bytes]) -> None:
        if not keys or any(len(key) != KEY_BYTES for key in keys):
            raise ValueError(f"give one or more keys of {KEY_BYTES} random bytes each")
        self.keys = tuple(keys)

    def seal(self, plain: bytes) -> bytes:
        """Encrypt and authenticate."""
        salted = _PREFIX + os.urandom(_SALTED_BYTES - len(_PREFIX))
        secret, check = _derive(self.keys[0], salted)
        return salted + check + encrypt(plain, None, _NONCE, secret)

    def recognise(self, header: bytes) -> bytes:
        """The message's own key, from its first HEADER_BYTES alone.

        A listener can thus refuse a stranger before it spends memory on the body.
        """
        if len(header) < HEADER_BYTES or not header.startswith(_MAGIC):
            raise Refused(Reason.MALFORMED)
        if not header.startswith(_PREFIX):
            raise Refused(Reason.VERSION)
        for key in self.keys:
            secret, check = _derive(key, header[:_SALTED_BYTES])
            if hmac.compare_digest(check, header[_SALTED_BYTES:HEADER_BYTES]):
                return secret
        raise Refused(Reason.KEY)

    def open(self, sealed: bytes) -> bytes:
        """Verify and decrypt, or raise Refused."""
        secret = self.recognise(sealed)
        if len(sealed) < HEADER_BYTES + _TAG_BYTES:
            raise Refused(Reason.MALFORMED)
        try:
            return decrypt(sealed[HEADER_BYTES:], None, _NONCE, secret)
        except CryptoError:
            raise Refused(Reason.MALFORMED) from None


def fingerprint(key: bytes) -> str:
    """A short name for a key, which may be shown."""
    return blake2b(b"fingerprint", key=key, digest_size=4).hexdigest()


def _derive(key: bytes, salted: bytes) -> tuple[bytes, bytes]:
    digest = blake2b(salted, key=key, digest_size=KEY_BYTES + _CHECK_BYTES).digest()
    return digest[:KEY_BYTES], digest[KEY_BYTES:]
