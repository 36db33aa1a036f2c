"""The simulator's batches and one-row nodes that talk through the wire format compute the same."""

from collections import defaultdict, deque

import numpy as np
import pytest

from peer.gossip import Options, make_nodes
from peer.rows import Holdings
from sampler.addresses import Address
from sampler.directory import NODE_BITS, Directory
from sampler.messages import Messages
from sampler.sealing import Keyring
from sampler.sums import X25519Cipher
from sampler.wire import Codec, Membership
from tests.networks import blobs, network_of, run

NODES = 24
KEYRING = Keyring([bytes(32)])


class Host:
    """One node as a daemon has it, starting from where a simulated node stands."""

    def __init__(self, simulated, snapshot, number):
        own = Holdings.evenly(simulated.holdings[number], 1)
        self.nodes = make_nodes(simulated.learner, own, np.random.default_rng(number))
        self.nodes.restore({name: a[number : number + 1] for name, a in snapshot.items()})
        self.nodes.views.entries[:] = 1 << NODE_BITS  # Its view is full, as in the simulation.
        directory = Directory(Address("127.0.0.1", 1 + number))
        self.codec = Codec(self.nodes, directory, Membership("test"))

    def send(self):
        ask = Messages("ask", np.array([1 << NODE_BITS]), np.array([0]), {})
        return KEYRING.seal(self.codec.encode(self.nodes._send(ask.receivers, ask.senders)))

    def receive(self, sealed):
        (model,) = self.codec.decode(KEYRING.open(sealed)).batches
        self.nodes.deliver(model)


@pytest.mark.parametrize(
    ("learner", "merge"), [("pegasos", None), ("pegasos", "average"), ("svm", None)]
)
def test_the_same_messages_in_the_same_order_give_the_same_queues(learner, merge):
    network = run(network_of(blobs(NODES, classes=3), learner, merge=merge), 15)
    simulated = network.nodes
    simulated.restore(snapshot := simulated.snapshot())
    hosts = [Host(simulated, snapshot, number) for number in range(NODES)]
    on_the_wire = defaultdict(deque)
    send, deliver, tick = simulated._send, simulated.deliver, simulated.tick

    def sending(nodes, targets):
        for pair in zip(nodes, targets, strict=True):
            on_the_wire[pair].append(hosts[pair[0]].send())
        return send(nodes, targets)

    def ticking(nodes):
        for node in nodes:
            hosts[node].nodes._pass_period(np.arange(1))
        return tick(nodes)

    def delivering(batch):
        for i, pair in enumerate(zip(batch.senders, batch.receivers, strict=True)):
            host = hosts[pair[1]]
            if batch.kind == "model":
                host.receive(on_the_wire[pair].popleft())
            elif batch.kind in ("gradient", "survey"):  # Noise differs, so sums are passed on.
                host.nodes.population = lambda _, node=pair[1]: simulated.population(node[None])
                found = Messages(batch.kind, np.array([0]), np.array([0]), batch[i : i + 1].body)
                host.receive(KEYRING.seal(host.codec.encode([found])))
        return deliver(batch)

    simulated._answer = lambda asks: sending(asks.receivers, asks.senders)
    simulated._send, simulated.deliver, simulated.tick = sending, delivering, ticking
    run(network, 20)
    assert simulated.ages.min() > 15
    for number, host in enumerate(hosts):
        for name, array in simulated.queue_of(number).items():
            if name == "sharpness":  # It follows the count of rows, which a restart draws anew.
                continue
            np.testing.assert_allclose(host.nodes.queue_of(0)[name], array, rtol=1e-5)


def test_keystreams_change_nothing_that_is_learnt():
    queues = []
    for options in Options(), Options(cipher=X25519Cipher()):
        network = network_of(blobs(NODES), options=options, drop=0.1)
        network.nodes._giving.rng = np.random.default_rng(0)
        queues.append(run(network, 20).nodes.queue_of(0))
    assert len(queues[0]["weights"]) > 5
    np.testing.assert_equal(*queues)
