"""The simulator's batches and one-row nodes that talk through the wire format compute the same."""

from collections import defaultdict, deque

import numpy as np
import pytest

from peer.gossip import Nodes
from peer.models import Masks
from peer.rows import Holdings
from sampler.addresses import Address
from sampler.directory import NODE_BITS, Directory
from sampler.messages import Messages
from sampler.sealing import Keyring
from sampler.wire import Codec, Membership
from tests.networks import blobs, network_of, run

NODES = 24
KEYRING = Keyring([bytes(32)])


class Host:
    """One node as a daemon has it, starting from where a simulated node stands."""

    def __init__(self, simulated, number):
        own = Holdings.evenly(simulated.holdings[number], 1)
        self.nodes = Nodes(simulated.learner, own, np.random.default_rng(number))
        self.nodes.restore(
            {
                name: array if name == "secret" else array[number : number + 1]
                for name, array in simulated.snapshot().items()
            }
        )
        directory = Directory(Address("127.0.0.1", 1 + number))
        self.codec = Codec(self.nodes, directory, Membership("test"))

    def send(self):
        ask = Messages("ask", np.array([1 << NODE_BITS]), np.array([0]), {})
        return KEYRING.seal(self.codec.encode(self.nodes.deliver(ask)))

    def receive(self, sealed):
        (model,) = self.codec.decode(KEYRING.open(sealed)).batches
        self.nodes.deliver(model)


@pytest.mark.parametrize(
    ("learner", "merge"), [("pegasos", None), ("pegasos", "average"), ("svm", None)]
)
def test_the_same_messages_in_the_same_order_give_the_same_queues(learner, merge, monkeypatch):
    # Masks depend on ids, which differ from host to host. Here every pair gets the same one.
    between = Masks.between
    monkeypatch.setattr(Masks, "balanced", lambda self, s, r, n: between(self, 0 * s, 0 * r, (n,)))
    network = run(network_of(blobs(NODES, classes=3), learner, merge=merge), 15)
    simulated = network.nodes
    hosts = [Host(simulated, number) for number in range(NODES)]
    on_the_wire = defaultdict(deque)
    send, deliver = simulated._send, simulated.deliver

    def sending(nodes, targets):
        for pair in zip(nodes, targets, strict=True):
            on_the_wire[pair].append(hosts[pair[0]].send())
        return send(nodes, targets)

    def delivering(batch):
        if batch.kind == "model":
            for pair in zip(batch.senders, batch.receivers, strict=True):
                hosts[pair[1]].receive(on_the_wire[pair].popleft())
        return deliver(batch)

    simulated._send, simulated.deliver = sending, delivering
    run(network, 20)
    assert simulated.ages.min() > 15
    for number, host in enumerate(hosts):
        for name, array in simulated.queue_of(number).items():
            np.testing.assert_allclose(host.nodes.queue_of(0)[name], array, rtol=1e-5)
