"""Digests of rows that are stored. A plain one would give a row away to whoever tried values."""

from hashlib import blake2b


def keyed(secret: bytes, *parts: bytes, size: int) -> bytes:
    """`size` bytes that cannot be checked against a guess without the secret."""
    digest = blake2b(key=secret, digest_size=size)
    for part in parts:
        digest.update(part)
    return digest.digest()
