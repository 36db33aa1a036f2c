"""The list of members in cluster.toml, and the file that holds one member's private key."""

import base64
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from peer.errors import InputError
from peer.files import read_text
from peer.schema.values import show
from sampler.members import KEY_BYTES, check_listed, spell

MAX_MEMBERS = 4096
_NAME = re.compile(r"\w[\w .-]{0,63}")
_HEAD = "gossiplearn identity 1"  # The first line, which keeps it from passing for a public key.


def public_keys(members: Mapping[str, Any]) -> dict[str, bytes]:
    """The keys in cluster.toml's table of members. A message never quotes one."""
    if not 1 <= len(members) <= MAX_MEMBERS:
        raise InputError(f'members must have 1 to {MAX_MEMBERS:,} lines like name = "public key"')
    keys = {}
    for name, text in members.items():
        if not _NAME.fullmatch(name):
            raise InputError(
                f"members: {show(name)} is no name: use up to 64 letters, digits, spaces and _ . -"
            )
        if not (key := _decode(text)):
            raise InputError(
                f"members: the key of {name} is not the line that `gossiplearn identity` prints"
            )
        keys[name] = key
    try:
        check_listed(keys)
    except ValueError as error:
        raise InputError(f"members: {error}") from None
    return keys


def identity_text(private_key: bytes) -> str:
    """What an identity file holds."""
    return f"{_HEAD}\n{spell(private_key)}\n"


def read_identity(path: str | Path) -> bytes:
    """The private key in an identity file."""
    head, _, rest = read_text(path).strip().partition("\n")
    if head.strip() != _HEAD or not (key := _decode(rest)):
        raise InputError(f"{path} is not a file that `gossiplearn identity -o FILE` wrote")
    return key


def _decode(text: object) -> bytes | None:
    try:
        key = base64.b64decode(text.strip(), validate=True) if isinstance(text, str) else b""
    except ValueError:
        return None
    return key if len(key) == KEY_BYTES else None
