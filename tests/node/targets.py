"""A node that is fed arbitrary bytes, by the fuzzer and by the tests of what it found."""

import hashlib
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from peer.config import Config
from peer.config.members import identity_text
from peer.daemon import state
from peer.daemon.folder import Folder
from peer.daemon.node import Node
from peer.daemon.samples import Samples
from peer.daemon.settings import Settings
from peer.data import write_keys
from peer.errors import InputError
from peer.gossip import make_nodes
from sampler import guests
from sampler.addresses import Address
from sampler.directory import Directory, MemberDirectory
from sampler.members import spell
from sampler.messages import Messages
from sampler.pairwise import Pairwise
from sampler.refusals import Refused
from sampler.sealing import PAIRWISE, SALTED_BYTES, Keyring
from sampler.wire import Codec, Membership
from tests.sampler.clusters import LISTED, PRIVATE, roster
from tests.sampler.fakes import KEY, Network

FIXTURE = Path(__file__).parent / "version-1"
STATE_HEAD = b"gossiplearn state 1\n"  # Which leads through the migration and all that follows.
ADDRESS, NAMED, BOB = "127.0.0.1:2", "127.0.0.1:3", "bob@peer:1"


@asynccontextmanager
async def targets(scratch: Path):
    """The targets by name. The network is in memory, since the node dials what it is fed."""
    write_keys(scratch / "key", [KEY])
    (scratch / "identity").write_text(identity_text(PRIVATE["ann"]))
    members = {name: spell(key) for name, key in LISTED.items()}
    listed = replace(Config.load(FIXTURE / "cluster.toml"), members=members)
    (scratch / "listed.toml").write_text(listed.dumps())
    options = {"data": FIXTURE / "rows.jsonl", "api": "127.0.0.1:0", "period": 86_400}
    shared = Settings(FIXTURE / "cluster.toml", listen=ADDRESS, key_file=scratch / "key", **options)
    named = Settings(
        scratch / "listed.toml", listen=NAMED, identity=scratch / "identity", **options
    )
    network = Network()
    async with (
        Node(shared, transport=network.transport()) as node,
        Node(named, transport=network.transport()) as member,
    ):
        yield {
            "wire": Wire(node, network),
            "member": MemberWire(member, network),
            "seal": Seal(member, network),
            "state": State(node, Folder(scratch / "state")),
        }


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

    def sender(self):
        """Its directory, and the id there of the node that is fed."""
        directory = Directory(Address("peer", 1))
        return directory, directory.ids([ADDRESS])

    def seeds(self):
        config, core = self.node.config, self.network.hosts[str(self.node.service.address)].core
        directory, ids = self.sender()
        codec = Codec(core, directory, Membership(config.name, config.fingerprint))
        for kind, layout in core.layouts.items():
            body = {name: np.ones((1, *shape), dtype) for name, (dtype, shape) in layout.items()}
            is_guest = kind in guests.KINDS
            yield codec.encode([Messages(kind, ids * 0, ids, body)], is_guest, probe=is_guest)
        self.node.nodes.views.introduce(np.arange(1), self.node.service.directory.ids([BOB])[None])
        yield codec.encode(self.node.nodes.tick(np.arange(1)))

    def send(self, data):
        self.network.hosts[ADDRESS].answer(Keyring([KEY]).seal(data))

    def feed(self, data):
        """Whether it was accepted."""
        self.network.requests.clear()
        try:
            self.send(data)
        except Refused:
            return False
        still_works(self.node)
        return True


class MemberWire(Wire):
    """Envelopes from a named member."""

    def __init__(self, node, network):
        super().__init__(node, network)
        self.seal, self.router = Pairwise(roster("bob")), network.hosts[NAMED]

    def sender(self):
        directory = MemberDirectory(Address("peer", 1), roster("bob"))
        return directory, directory.ids([f"ann@{NAMED}"])

    async def answer(self, host, request):
        return self.router.answer(request)

    def send(self, data):
        self.router._quota.tick(1, 20, 1)  # Or it would soon hear no more.
        with suppress(StopIteration):  # The call never waits.
            self.seal.call(self.answer, NAMED, b"", data).send(None)


class Seal(MemberWire):
    """Whole requests, from a stranger who knows a member's id."""

    def seeds(self):
        yield PAIRWISE + roster("bob").id + bytes(15)

    def send(self, data):
        self.router.answer(data)
        assert len(data) == SALTED_BYTES, "only a knock needs no key"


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
            rng = np.random.default_rng(0)
            node.current.nodes = make_nodes(node.nodes.learner, self.holdings, rng)
            node.samples = Samples(node.current, node.settings, node.scores)
            with folder.checking(state.FILE):
                state.State(node.current, node.samples, node.service, None).restore(values)
        except InputError:
            return False
        still_works(node)
        return True
