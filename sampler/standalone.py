"""Peer sampling for programs that gossip about something else."""

import random
from collections.abc import Iterable, Sequence

import numpy as np

from sampler.addresses import GOSSIP_PORT, Address
from sampler.service import Service
from sampler.transport import Transport
from sampler.views import Views
from sampler.wire import Membership


class Sampler(Service):
    """Keeps a fresh random sample of a cluster's members, while its `async with` lasts.

    `keys` are 32 random bytes each; the first seals. `join` takes addresses and DNS names.
    """

    def __init__(
        self,
        keys: Sequence[bytes],
        *,
        cluster: str = "sampler",
        listen: str = f":{GOSSIP_PORT}",
        advertise: str | None = None,
        join: Iterable[str] = (),
        period: float = 1.0,
        view_size: int = 20,
        transport: Transport | None = None,
    ) -> None:
        views = Views(1, np.random.default_rng(), view_size)
        own = Address.parse(listen, GOSSIP_PORT)
        names = [join] if isinstance(join, str) else join
        super().__init__(
            views,
            views,
            keys,
            Membership(cluster, f"views of {view_size}".encode()),
            listen=own,
            advertise=Address.of_peer(advertise, own.port) if advertise else None,
            join=[Address.of_peer(name, GOSSIP_PORT) for name in names],
            period=period,
            transport=transport,
        )

    def sample(self) -> str | None:
        """The HOST:PORT of a random member, or None while no other is known."""
        peers = self.peers()
        return random.choice(peers) if peers else None
