"""A node that is fed arbitrary bytes, by the fuzzer and by the tests of what it found."""

import hashlib
from contextlib import asynccontextmanager
from pathlib import Path

import numpy as np

from peer.daemon import state
from peer.daemon.folder import Folder
from peer.daemon.node import Node
from peer.daemon.samples import Samples
from peer.daemon.settings import Settings
from peer.data import write_keys
from peer.errors import InputError
from peer.gossip import make_nodes
from sampler.addresses import Address
from sampler.directory import Directory
from sampler.messages import Messages
from sampler.refusals import Refused
from sampler.sealing import Keyring
from sampler.wire import Codec, Membership
from tests.sampler.fakes import KEY, Network

FIXTURE = Path(__file__).parent / "version-1"
STATE_HEAD = b"gossiplearn state 1\n"  # Which leads through the migration and all that follows.
ADDRESS = "127.0.0.1:2"


@asynccontextmanager
async def targets(scratch: Path):
    """The targets by name. The network is in memory, since the node dials what it is fed."""
    write_keys(scratch / "key", [KEY])
    files = {"key_file": scratch / "key", "data": FIXTURE / "rows.jsonl", "api": "127.0.0.1:0"}
    settings = Settings(FIXTURE / "cluster.toml", listen=ADDRESS, period=86_400, **files)
    network = Network()
    async with Node(settings, transport=network.transport()) as node:
        yield {"wire": Wire(node, network), "state": State(node, Folder(scratch / "state"))}


def still_works(node):
    """Whatever it took in, it can tick, report and predict."""
    nodes = node.nodes
    for batch in nodes.tick(np.arange(1)):
        nodes.deliver(Messages(batch.kind, batch.receivers, batch.senders, batch.body))
    if node.status()["queue"]:
        nodes.learner.answer(nodes.queue_of(0), nodes.holdings.rows)


class Wire:
    """Envelopes from a member, which has the key."""

    def __init__(self, node, network):
        self.node, self.network = node, network

    def seeds(self):
        config, directory = self.node.config, Directory(Address("peer", 1))
        codec = Codec(self.node.nodes, directory, Membership(config.name, config.fingerprint))
        ids = directory.ids([ADDRESS])
        for kind, layout in self.node.nodes.layouts.items():
            body = {name: np.ones((1, *shape), dtype) for name, (dtype, shape) in layout.items()}
            yield codec.encode([Messages(kind, ids * 0, ids, body)])
        self.node.nodes.views.introduce(
            np.arange(1), self.node.service.directory.ids(["a:1"])[None]
        )
        yield codec.encode(self.node.nodes.tick(np.arange(1)))

    def feed(self, data):
        """Whether it was accepted."""
        self.network.requests.clear()
        try:
            self.network.hosts[ADDRESS].answer(Keyring([KEY]).seal(data))
        except Refused:
            return False
        still_works(self.node)
        return True


class State:
    """State files with the right checksum, which a fuzzer would never find."""

    def __init__(self, node, folder):
        self.node, self.folder, self.holdings = node, folder, node.nodes.holdings

    def seeds(self):
        yield (FIXTURE / "state/state").read_bytes()[len(STATE_HEAD) + 32 :]

    def feed(self, data):
        """Whether it was accepted."""
        node, folder = self.node, self.folder
        (folder.path / state.FILE).write_bytes(STATE_HEAD + hashlib.sha256(data).digest() + data)
        try:
            values = state.read_state(folder, node.config, 1, 200.0)
            node.nodes = make_nodes(node.nodes.learner, self.holdings, np.random.default_rng(0))
            node.samples = Samples(node)
            with folder.checking(state.FILE):
                state.restore(node, values)
        except InputError:
            return False
        still_works(node)
        return True
