"""Runs a core on a network: the timer, the joining, and the lifetime of both."""

import asyncio
import logging
import random
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Self

import numpy as np

from sampler.addresses import Address, reachable_at
from sampler.directory import HERE, NODE_BITS, NODE_MASK, Directory
from sampler.messages import Core, Ids
from sampler.observer import Observer, Unobserved
from sampler.router import Router
from sampler.sealing import Keyring
from sampler.tasks import Tasks
from sampler.timer import Gate, Timer
from sampler.transport import HttpTransport, Transport
from sampler.views import Views
from sampler.wire import Membership

_log = logging.getLogger(__name__)

# The wait between greetings to a join address doubles up to these many periods. The first keeps
# a healed partition short; the second lets nodes start in any order.
GREET_EVERY = 24
RETRY_EVERY = 4
_PATIENCE_SECONDS = 5  # For an exchange. A round trip takes what it takes, whatever the period.
_HOSTS_PER_GREETING = 3  # Of those behind one name. With one, simultaneous starts leave islands.
_REACHED = "Reached %s"
_UNANSWERED = "No peer at %s yet; still trying"
_ONLY_HERE = "The join address %s is this node, so it waits for others to join it"


class Service:
    """Drives a core, of which `views` is a part or the whole, while its `async with` lasts."""

    def __init__(
        self,
        core: Core,
        views: Views,
        keys: Sequence[bytes],
        membership: Membership,
        *,
        listen: Address,
        advertise: Address | None = None,
        join: Sequence[Address] = (),
        period: float = 1.0,
        gate: Gate | None = None,
        observer: Observer | None = None,
        transport: Transport | None = None,
    ) -> None:
        self.views = views
        self.timer = Timer(core.count, period, gate)
        self.tasks = Tasks()
        self.address = advertise or listen
        """Where others reach this process. It is settled on entry."""
        self.directory = Directory(self.address)
        self._listen, self._advertise = listen, advertise
        self._join = join
        self._found: dict[Address, list[Address]] = {}  # What each join name last resolved to.
        self._observer = observer or Unobserved()
        self._transport = transport or HttpTransport()
        self._rng = np.random.default_rng()
        self._router = Router(
            core,
            self.directory,
            Keyring(keys),
            membership,
            transport=self._transport,
            observer=self._observer,
            patience_seconds=_PATIENCE_SECONDS,
            timeless_kinds=views.layouts.keys(),
        )

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            serving = self._transport.serve(self._listen, self._router)
            self._listen = await stack.enter_async_context(serving)
            self._choose_address()
            _log.info("Gossip listens on %s and is advertised as %s", self._listen, self.address)
            self._introduce_local_nodes()
            stack.push_async_callback(self._stop)
            self.tasks.start(self.timer.run(self._tick))
            for name in self._join:
                self.join(name)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._stack.aclose()

    def join(self, name: Address) -> None:
        """Contact one more address or DNS name, from now on."""
        if name not in self._found:
            self._found[name] = []
            self.tasks.start(self._keep_joining(name))

    def peers(self, node: int = 0) -> list[str]:
        """The node's view: HOST:PORT, followed by /N for further nodes behind that port."""
        return self.directory.describe(self.views.peers(node))

    def use_keys(self, keys: Sequence[bytes]) -> None:
        """Seal with the first of these from now on, and accept them all."""
        self._router.keyring = Keyring(keys)

    def use_core(self, core: Core, membership: Membership) -> None:
        """Go on with another core of the same layouts and views."""
        self._router.outbox.clear()  # Its messages would go out under the new generation.
        self._router.core = core
        self._router.codec.membership = membership

    async def _stop(self) -> None:
        await self.tasks.stop()
        await self._router.outbox.close()

    def _tick(self, nodes: Ids, lag_seconds: float) -> None:
        self._observer.loop_lag(lag_seconds)
        if self.directory.is_untidy:
            self.directory.collect(self.views.known())
        self._router.route(self._router.core.tick(nodes))

    def _introduce_local_nodes(self) -> None:
        """Each gets its neighbour, which connects them all, and a few at random."""
        count = self.views.count
        if count > 1:
            nodes = np.arange(count)
            steps = np.column_stack([np.ones(count, int), self._rng.integers(1, count, (count, 4))])
            self.views.introduce(nodes, (nodes[:, None] + steps) % count)

    def _choose_address(self) -> None:
        peers = [host for hosts in self._found.values() for host in hosts]
        self.address = self._advertise or reachable_at(self._listen, peers)
        self.directory.move(self.address)

    async def _keep_joining(self, name: Address) -> None:
        """Greet the hosts behind a name for ever: that is what mends a partition."""
        periods, aliases, logged = 0.5, set[Address](), None
        while True:
            await self._look_up(name)
            found = set(self._found[name])
            aliases &= found
            others = found - {self.address, *aliases}
            if logged == _REACHED and others and {*map(str, others)} <= {*self.peers()}:
                outcome = _REACHED  # Hosts in the view get their share of the usual exchanges.
            else:
                slots = await self._greet_some(others)
                aliases |= {host for host, slot in slots.items() if slot == HERE}
                if any(slot > HERE for slot in slots.values()):
                    outcome = _REACHED
                else:
                    outcome = _ONLY_HERE if found and others <= aliases else _UNANSWERED
            if outcome != logged:
                _log.info(outcome, name)
                logged = outcome
            periods = min(2 * periods, GREET_EVERY if outcome == _REACHED else RETRY_EVERY)
            await asyncio.sleep(periods * self.timer.period * random.uniform(0.5, 1))

    async def _look_up(self, name: Address) -> None:
        try:
            self._found[name] = await self._transport.resolve(name)
        except OSError as error:  # The last answer serves while the name server is down.
            _log.debug("Cannot resolve %s: %r", name.host, error)
        before = self.address
        self._choose_address()
        if self.address != before:
            _log.info("Gossip is now advertised as %s, which leads to %s", self.address, name)

    async def _greet_some(self, hosts: set[Address]) -> dict[Address, int]:
        """The slot under which each greeted host answered, or NOBODY."""
        drawn = random.sample(list(hosts), min(len(hosts), _HOSTS_PER_GREETING))
        slots = await asyncio.gather(*(self._greet(host, len(drawn)) for host in drawn))
        return dict(zip(drawn, slots, strict=True))

    async def _greet(self, host: Address, shares: int) -> int:
        """Swap views between a share of the nodes here and any of the host's."""
        count = self.views.count
        nodes = self._rng.choice(count, max(1, count // shares), replace=False)
        # The id only has to be no node's here: the envelope goes to the address.
        targets = 1 << NODE_BITS | self._rng.integers(NODE_MASK, size=len(nodes))
        batches, _ = self._router.codec.fill([self.views.greet(nodes, targets)])
        return await self._router.exchange(str(host), batches)
