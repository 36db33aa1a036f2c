"""A network in memory. Nodes dial what they hear, so invented addresses belong here."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager

from sampler.addresses import Address
from sampler.refusals import Refused

KEY, OTHER_KEY = bytes(range(32)), bytes(range(1, 33))


class Network:
    def __init__(self):
        self.hosts = {}
        self.names = {}
        self.hung = set()
        self.closed = set()  # They can dial, and cannot be dialled.
        self.recorded = None  # A list, to note each host, request and response.
        self.side = set()  # Cut off from all the others.
        self.requests = Counter()

    def transport(self):
        return Transport(self)


class Transport:
    def __init__(self, network):
        self.network = network

    @asynccontextmanager
    async def serve(self, address, receiver):
        self.own = str(address or f"guest {id(self)}")
        self.network.hosts[self.own] = receiver
        try:
            yield address
        finally:
            del self.network.hosts[self.own]

    async def exchange(self, host, request):
        network = self.network
        network.requests[self.own, host] += 1
        await asyncio.sleep(3600 if host in network.hung else 0)
        if host not in network.hosts or (host in network.side) != (self.own in network.side):
            raise ConnectionRefusedError(host)
        if host in network.closed:
            raise ConnectionRefusedError(host)
        receiver = network.hosts[host]
        assert len(request) <= receiver.limit
        try:
            response = receiver.answer(request)
        except Refused as refusal:
            receiver.refused(refusal, self.own)
            raise Refused(refusal.reason) from None
        if network.recorded is not None:
            network.recorded.append((host, request, response))
        return response

    async def resolve(self, address):
        if address.ip:
            return [address]
        if address.host not in self.network.names:
            raise OSError("no such name")
        return [Address(host, address.port) for host in self.network.names[address.host]]


class Tally:
    """An observer that counts."""

    def __init__(self):
        self.messages, self.bytes, self.refusals = Counter(), Counter(), Counter()

    def message(self, kind, direction, outcome, count, nbytes):
        self.messages[kind, direction, outcome] += count
        self.bytes[direction] += nbytes

    def refused(self, reason):
        self.refusals[reason] += 1

    def send_seconds(self, seconds):
        assert seconds >= 0

    def loop_lag(self, seconds):
        assert seconds >= 0
