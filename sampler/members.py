"""Named members: each has an X25519 key pair, and all know the public halves, as in WireGuard."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass

from nacl.bindings import (
    crypto_kx_client_session_keys,
    crypto_kx_server_session_keys,
    crypto_scalarmult,
    crypto_scalarmult_base,
)
from nacl.exceptions import CryptoError

KEY_BYTES = 32
ID_BYTES = 9
"""Messages name a member by the start of its public key: 12 characters of base64."""


@dataclass(frozen=True, slots=True)
class Member:
    """A listed member, and the keys that only it and this process can compute."""

    name: str
    id: bytes
    calling: tuple[bytes, bytes]
    """For requests to it, and for its responses."""
    called: tuple[bytes, bytes]
    """For requests from it, and for the responses to them."""


class Roster:
    """This process's private key and the list of members, which may change while it runs."""

    def __init__(self, private_key: bytes, listed: Mapping[str, bytes]) -> None:
        self._private_key = private_key
        self.public_key = public_key_of(private_key)
        self.id = self.public_key[:ID_BYTES]
        self._names: dict[bytes, str] = {}  # Of former members too.
        self.ids, self.numbers = [self.id], {self.id: 0}
        """Each member keeps its number for as long as this process runs, whose own is 0."""
        self.update(listed)

    def update(self, listed: Mapping[str, bytes]) -> None:
        """Replace the list, which maps names to public keys."""
        check_listed(listed)
        self.members = {key[:ID_BYTES]: self._meet(name, key) for name, key in listed.items()}
        self._names |= {member.id: member.name for member in self.members.values()}
        self.ids += self.members.keys() - self.numbers.keys()
        self.numbers = {id_: number for number, id_ in enumerate(self.ids)}

    @property
    def is_listed(self) -> bool:
        """Whether the list has this process's own key."""
        return self.id in self.members

    def name(self, id_: bytes) -> str:
        """What to call whoever has this id, listed or not."""
        return self._names.get(id_) or f"the key {spell(id_)}…"

    def _meet(self, name: str, key: bytes) -> Member:
        ours = self.public_key, self._private_key
        responses, requests = crypto_kx_client_session_keys(*ours, key)
        called = crypto_kx_server_session_keys(*ours, key)
        return Member(name, key[:ID_BYTES], (requests, responses), called)


def public_key_of(private_key: bytes) -> bytes:
    """Any KEY_BYTES random bytes are a private key."""
    return crypto_scalarmult_base(private_key)


def spell(key: bytes) -> str:
    """A key or an id as text."""
    return base64.b64encode(key).decode()


def check_listed(listed: Mapping[str, bytes]) -> None:
    """Raise ValueError unless each member has a usable key of its own."""
    owners: dict[bytes, str] = {}
    for name, key in listed.items():
        if not _is_public_key(key):
            raise ValueError(f"the key of {name} is no public key")
        if (owner := owners.setdefault(key[:ID_BYTES], name)) != name:
            raise ValueError(f"{owner} and {name} have the same key")


def _is_public_key(key: bytes) -> bool:
    try:
        return len(key) == KEY_BYTES and bool(crypto_scalarmult(bytes(KEY_BYTES), key))
    except CryptoError:  # A point of small order, with which anybody could compute the secrets.
        return False
