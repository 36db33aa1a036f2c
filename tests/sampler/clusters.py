"""Services on the network in memory, around a core that can be made to say things."""

from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager

import numpy as np

from sampler.addresses import Address
from sampler.members import Roster, public_key_of
from sampler.messages import Messages
from sampler.service import Service
from sampler.views import Views
from sampler.wire import Membership
from tests.sampler.fakes import KEY, Tally
from tests.waiting import until

PRIVATE = {name: name.encode().ljust(32, b"!") for name in ("ann", "bob", "cy", "dee")}
LISTED = {name: public_key_of(PRIVATE[name]) for name in ("ann", "bob", "cy")}


def host(number):
    return f"10.0.0.{number}:1"


def roster(name, listed=LISTED):
    return Roster(PRIVATE[name], listed)


async def cycles(service, count):
    goal = service.timer.cycles + count
    await until(lambda: service.timer.cycles >= goal)


class Talker:
    """Broadcasts news once a period, and sends its partner as many notes as it is told to."""

    def __init__(self, count):
        self.count, self.views = count, Views(count, np.random.default_rng())
        self.layouts = {**self.views.layouts, "news": {}, "note": {}}
        self.notes, self.heard = 1, Counter()

    def tick(self, nodes):
        sent = self.views.tick(nodes)
        for views in sent[:1]:
            senders = views.senders.repeat(self.notes)
            claimed = senders + np.arange(len(senders)) % self.notes
            sent.append(Messages("note", claimed, views.receivers.repeat(self.notes), {}))
        return sent + self.views.broadcast(Messages("news", nodes, nodes, {}))

    def deliver(self, messages):
        if messages.kind in self.views.layouts:
            return self.views.deliver(messages)
        self.heard.update((messages.kind, sender) for sender in messages.senders.tolist())
        return []


@asynccontextmanager
async def starter(network):
    async with AsyncExitStack() as stack:

        async def start(number, *join, keys=(KEY,), count=1, period=0.005, **options):
            core, tally = Talker(count), Tally()
            service = Service(
                core,
                core.views,
                keys,
                Membership("ours"),
                listen=number and Address.parse(host(number)),
                join=[Address.parse(host(other)) for other in join],
                period=period,
                transport=network.transport(),
                observer=tally,
                turns={"note": 0},
                **options,
            )
            service.core, service.tally = core, tally
            return await stack.enter_async_context(service)

        yield start


def heard(service, kind, label):
    """How many messages of this kind it has had from the first node of a host."""
    return service.core.heard[kind, int(service.directory.ids([label])[0])]
