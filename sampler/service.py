"""Runs a core on a network: the timer, the joining, and the lifetime of both."""

import asyncio
import logging
import random
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Self

import numpy as np

from sampler import guests
from sampler.addresses import Address, reachable_at
from sampler.directory import HERE, NODE_BITS, NODE_MASK, Directory, MemberDirectory, address_in
from sampler.guests import Guests, Reach
from sampler.members import Roster
from sampler.messages import Core, Ids
from sampler.observer import Observer, Unobserved
from sampler.pairwise import Pairwise
from sampler.quota import Quota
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
_REACH_PERIODS = 16  # Of answers and no request, before a listener gives up on being dialled.
_UNLISTED_PERIODS = 8  # Of refusals and no answer, before a member takes itself for removed.
_REACHED = "Reached %s"
_UNANSWERED = "No peer at %s yet; still trying"
_ONLY_HERE = "The join address %s is this node, so it waits for others to join it"


class Service:
    """Drives a core, of which `views` is a part or the whole, while its `async with` lasts.

    `keys` are a cluster's shared keys, or a roster of named members, each of which is one node.
    `turns` tells a `Quota` of the core's kinds of message.
    With no address to `listen` on, it only dials out.
    """

    def __init__(
        self,
        core: Core,
        views: Views,
        keys: Sequence[bytes] | Roster,
        membership: Membership,
        *,
        listen: Address | None,
        advertise: Address | None = None,
        join: Sequence[Address] = (),
        period: float = 1.0,
        gate: Gate | None = None,
        observer: Observer | None = None,
        transport: Transport | None = None,
        turns: Mapping[str, float] | None = None,
    ) -> None:
        self.views = views
        self.timer = Timer(core.count, period, gate)
        self.tasks = Tasks()
        self.address = advertise or listen
        """Where others reach this process. It is settled on entry."""
        self.roster = keys if isinstance(keys, Roster) else None
        self.removal = ""
        """Why this process is no member now, if it is none."""
        if self.roster and core.count > 1:
            raise ValueError("a named member is one node")
        address, roster = self.address, self.roster
        self.directory = MemberDirectory(address, roster) if roster else Directory(address)
        self.reach = Reach(bool(listen), max(_REACH_PERIODS, round(1 / period)))
        self._guests = Guests(core, views, self.reach)
        self._quota = Quota(turns or {}) if roster else None
        self._listen, self._advertise = listen, advertise
        self._join = join
        self._found: dict[Address, list[Address]] = {}  # What each join name last resolved to.
        self._observer = observer or Unobserved()
        self._transport = transport or HttpTransport()
        self._rng = np.random.default_rng()
        self._router = Router(
            self._guests,
            views,
            self.directory,
            Pairwise(keys) if isinstance(keys, Roster) else Keyring(keys),
            membership,
            transport=self._transport,
            observer=self._observer,
            patience_seconds=_PATIENCE_SECONDS,
            timeless_kinds={*views.layouts, *guests.KINDS},
            reach=self.reach,
            quota=self._quota,
        )

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            serving = self._transport.serve(self._listen, self._router)
            self._listen = await stack.enter_async_context(serving)
            self._choose_address()
            if listen := self._listen:
                _log.info("Gossip listens on %s and is advertised as %s", listen, self.address)
            else:
                _log.info("Gossip listens nowhere: this node only dials out")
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
        """The node's view: HOST:PORT, followed by /N for further nodes behind that port.

        A named member is NAME@HOST:PORT.
        """
        return self.directory.describe(self.views.peers(node))

    def guests(self) -> list[str]:
        """The hosts that have lately dialled this one, and cannot be dialled."""
        slots = self._guests.present()
        return sorted(filter(None, map(self.directory.label, slots)))

    def use_keys(self, keys: Sequence[bytes]) -> None:
        """Seal with the first of these from now on, and accept them all."""
        self._router.seal = Keyring(keys)

    def use_core(self, core: Core, membership: Membership) -> None:
        """Go on with another core, of the same views and kinds of message."""
        self._router.outbox.clear()  # Its messages would go out under the new generation.
        self._guests.use_core(core)
        self._router.codec.use(self._guests, membership)

    async def _stop(self) -> None:
        await self.tasks.stop()
        await self._router.outbox.close()

    def _tick(self, nodes: Ids, lag_seconds: float) -> None:
        self._observer.loop_lag(lag_seconds)
        if self.directory.is_untidy:
            visitors = np.array([*self._guests.seen], np.int64) << NODE_BITS
            self.directory.collect(np.concatenate([self.views.known(), visitors]))
        if nodes[0] == 0:
            self.reach.tick(self.address)
        if self._quota and isinstance(self.directory, MemberDirectory):
            self._quota.tick(len(self.views.peers(0)), self.views.size, self.directory.dialable)
            self._check_standing()
        self._router.route(self._guests.tick(nodes))
        if self.views.is_guest:  # Half a period on, what this tick's messages led to is there.
            polls = self._guests.polls(nodes)
            asyncio.get_running_loop().call_later(self.timer.period / 2, self._router.route, polls)

    def _check_standing(self) -> None:
        """A refusal is not sealed, so it is believed only while nobody answers."""
        removal = ""
        if self.roster and not self.roster.is_listed:
            removal = "its own list of members does not have its key"
        elif self.reach.unlisted_periods >= _UNLISTED_PERIODS:
            removal = f"the list of members of {self.reach.unlisted_by} does not have its key"
        if removal and not self.removal:
            _log.warning("This node has been removed, or not yet added: %s", removal)
        elif self.removal and not removal:
            _log.info("This node is a member now")
        self.removal = removal

    def _introduce_local_nodes(self) -> None:
        """Each gets its neighbour, which connects them all, and a few at random."""
        count = self.views.count
        if count > 1:
            nodes = np.arange(count)
            steps = np.column_stack([np.ones(count, int), self._rng.integers(1, count, (count, 4))])
            self.views.introduce(nodes, (nodes[:, None] + steps) % count)

    def _choose_address(self) -> None:
        if self._listen is None:
            return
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
            others = {host for host in found - aliases if host != self.address}
            seen = {*map(address_in, self.peers())}
            if logged == _REACHED and others and {*map(str, others)} <= seen:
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
        share = count if self.reach.dials_only else max(1, count // shares)
        nodes = self._rng.choice(count, share, replace=False)
        # The id only has to be no node's here: the envelope goes to the address.
        targets = 1 << NODE_BITS | self._rng.integers(NODE_MASK, size=len(nodes))
        greeting = self.views.greet(nodes, targets)
        sent = [greeting] if self.reach.is_reached else self._guests.as_guest(greeting)
        batches, _ = self._router.codec.fill(sent)
        return await self._router.exchange(str(host), batches)
