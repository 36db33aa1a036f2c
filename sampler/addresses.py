"""Addresses: parsed strictly, because they come from other nodes and end up in URLs."""

import asyncio
import ipaddress
import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

GOSSIP_PORT = 7946
MAX_ADDRESS_LENGTH = 260  # The longest DNS name, a colon and a port.

_ADDRESS = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<host>[a-z0-9_.-]*))(?::(?P<port>\d{1,5}))?")
# A last label that is a number would be read as an IP address by some resolvers.
_NAME = re.compile(r"(?:[\w-]{1,63}\.)*(?!(?:\d+|0x[0-9a-f]*)\.?$)[\w-]{1,63}\.?")
_ANY_REMOTE_HOST = "192.0.2.1"  # Set aside for documentation, so only a default route leads there.


class Address(NamedTuple):
    """A host, by IP address or DNS name, and a TCP port."""

    host: str
    port: int

    @staticmethod
    def parse(text: str, default_port: int | None = None) -> "Address":
        """Read HOST:PORT, [IPV6]:PORT, or :PORT for all interfaces.

        >>> str(Address.parse("[0:0::1]", default_port=7946))
        '[::1]:7946'
        """
        plain = text.isascii() and len(text) <= MAX_ADDRESS_LENGTH
        match = _ADDRESS.fullmatch(text.lower()) if text and plain else None
        if not match:
            raise ValueError(f"{text[:80]!r} is not HOST:PORT, like 10.0.0.5:7946 or [::1]:7946")
        port = int(match["port"]) if match["port"] else default_port
        if port is None or port > 65535:
            raise ValueError(f"{text!r} needs a port up to 65535, as in HOST:PORT")
        host = match["host"]
        try:
            if match["v6"]:
                host = str(ipaddress.IPv6Address(match["v6"]))
            elif not _NAME.fullmatch(host):
                host = str(ipaddress.IPv4Address(host or "0.0.0.0"))
        except ValueError:
            raise ValueError(f"{text!r} has neither an IP address nor a DNS name") from None
        return Address(host, port)

    @staticmethod
    def of_peer(text: str, default_port: int | None = None) -> "Address":
        """Read an address that can be dialled."""
        address = Address.parse(text, default_port)
        ip = address.ip
        if address.port == 0 or (ip and (ip.is_unspecified or ip.is_multicast)):
            raise ValueError(f"{text!r} names no single host and port that others can dial")
        return address

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
        """The host as an IP address, or None if it is a name."""
        return None if _NAME.fullmatch(self.host) else ipaddress.ip_address(self.host)

    @property
    def is_loopback(self) -> bool:
        """Whether only this machine can reach it."""
        return self.host == "localhost" or bool(self.ip and self.ip.is_loopback)

    @property
    def is_wildcard(self) -> bool:
        """Whether it stands for all interfaces."""
        return self.host in ("0.0.0.0", "::")


async def resolve(address: Address) -> list[Address]:
    """Every IP address that the host has now. Raises OSError if it has none."""
    if address.ip:
        return [address]
    found = await asyncio.get_running_loop().getaddrinfo(*address, type=socket.SOCK_STREAM)
    return sorted({Address(str(info[4][0]), address.port) for info in found})


def reachable_at(listen: Address, peers: Iterable[Address] = ()) -> Address:
    """The address to give others for a listener: never a wildcard, and loopback as a last resort.

    For a wildcard it is that of the interface that leads to the peers, or else of the default one.
    """
    if not listen.is_wildcard:
        return listen
    family = socket.AF_INET6 if listen.host == "::" else socket.AF_INET
    remote = [peer.host for peer in peers if peer.ip and not peer.is_loopback]
    for host in [*remote, "2001:db8::1" if family == socket.AF_INET6 else _ANY_REMOTE_HOST]:
        # Connecting a datagram socket consults the routing table and sends nothing.
        with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect((host, GOSSIP_PORT))
            return Address(probe.getsockname()[0], listen.port)
    return Address("::1" if family == socket.AF_INET6 else "127.0.0.1", listen.port)
