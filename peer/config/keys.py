"""The cluster's keys. A key file has one base64 key a line; the first seals, and all open."""

import base64
import secrets
from collections.abc import Sequence
from pathlib import Path

from peer.errors import InputError
from peer.files import read_text, write_private

KEY_BYTES = 32


def new_key() -> bytes:
    """A random key."""
    return secrets.token_bytes(KEY_BYTES)


def read_keys(path: str | Path) -> list[bytes]:
    """The keys in a file, the sealing one first. A message never quotes the file."""
    keys = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if line.strip():
            try:
                key = base64.b64decode(line.strip(), validate=True)
            except ValueError:
                key = b""
            if len(key) != KEY_BYTES:
                raise InputError(f"{path}, line {number}: a key is {KEY_BYTES} bytes in base64")
            keys.append(key)
    if not keys:
        raise InputError(f"{path} holds no key: copy the cluster.key that `gossiplearn init` wrote")
    return keys


def write_keys(path: str | Path, keys: Sequence[bytes]) -> None:
    """Replace the key file in one step, readable by its owner alone."""
    write_private(path, b"".join(base64.b64encode(key) + b"\n" for key in keys))
