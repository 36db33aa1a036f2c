"""The gossip learning protocol: send on the timer; on receipt merge, update and queue."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from peer.gossip.census import CROWD, Census, Finding
from peer.gossip.queues import Queues
from peer.models.base import Learner, Models, assign, select
from peer.models.batch import Batch
from peer.models.masks import Masks
from peer.rows import Array, Holdings
from sampler.messages import NOBODY, Field, Ids, Messages, every, some
from sampler.views import Views

# A node ignores a model that is far from its own. After this many in a row, each from another
# sender than the last, it concludes that its own is the odd one, and adopts the last. So a
# minority's model dies out, whether that minority is lying, new or back from a partition.
DOUBTS = 3

# `agreement` is a moving mean that looks at one receipt in so many, and gives it this weight.
AGREEMENT_EVERY, AGREEMENT_RATE = 4, 0.2


class Nodes:
    """As many nodes as `holdings` has shares. Implements `sampler.messages.Core`.

    `rng` also yields the secret behind the masks, so outside a simulation nobody may know its seed.
    Only nodes whose number `queue_stride` divides keep a queue.
    """

    def __init__(
        self,
        learner: Learner,
        holdings: Holdings,
        rng: np.random.Generator,
        *,
        queue: int = 10,
        queue_stride: int = 1,
        view_size: int = 20,
        views: Views | None = None,
    ) -> None:
        self.learner = learner
        self.holdings = holdings
        self.count = len(holdings)
        self.views = views or Views(self.count, rng, view_size)
        self.models = learner.blank(self.count)
        self.started = np.zeros(self.count, bool)
        self.version = 0
        """Changes whenever a queue does."""
        self.rejected = 0
        """How many received models were unsound or too far off."""
        self.agreement = 0.0
        """The recent cosine between received and current models, or 0 if that is negative."""
        self._rng = rng
        self._blank = learner.blank(1)
        self._queues = Queues(learner, self.count, queue, queue_stride)
        self._doubts = np.zeros(self.count, np.uint8)
        self._doubted = np.full(self.count, NOBODY)
        self._heard = np.full(self.count, not learner.needs_census)
        self._use_secret(rng.bytes(32))
        if not learner.needs_census:
            for nodes in np.array_split(np.arange(self.count), -(-self.count // 4096)):
                self._improve(nodes, learner.blank(len(nodes)), np.ones(len(nodes), bool))

    @cached_property
    def layouts(self) -> Mapping[str, Mapping[str, Field]]:
        """The views' messages, models, requests for one, and the walks of the census."""
        nobody = np.zeros(1, np.int64)
        sent = self.learner.outgoing(self.learner.blank(1), nobody, nobody, self._masks)
        model = {name: Field(array.dtype, array.shape[1:]) for name, array in sent.items()}
        return {**self.views.layouts, "model": model, "ask": {}, "census": self._census.layout}

    @property
    def ages(self) -> Array:
        """The number of updates behind each node's current model."""
        return self.models["age"]

    def ready(self, node: int) -> bool:
        """Whether the node has a model to predict with."""
        return self.visits(node) > 0

    def visits(self, node: int) -> int:
        """A count that changes whenever a model has met the node's rows. Ages stop at a cap."""
        return self._queues.pushed_by(node)

    def queue_of(self, node: int) -> Models:
        """A copy of a node's published models, oldest first."""
        return self._queues.of(node)

    def tick(self, nodes: Ids) -> list[Messages]:
        """Each node opens a view exchange, and sends its partner its current model.

        A node that has yet to take in another's model, or doubts its own, asks for one instead.
        """
        walks = [] if every(self._heard[nodes]) else self._work_alone(nodes[~self._heard[nodes]])
        exchanges = self.views.tick(nodes)
        if not exchanges:
            return walks
        senders, partners = exchanges[0].senders, exchanges[0].receivers
        sure = self._heard[senders] & (self._doubts[senders] == 0)
        if every(sure):
            return exchanges + self._send(senders, partners) + walks
        asks = Messages("ask", senders[~sure], partners[~sure], {})
        return [*exchanges, *self._send(senders[sure], partners[sure]), asks, *walks]

    def deliver(self, messages: Messages) -> list[Messages]:
        """Hand messages to their receivers, and return those that follow at once."""
        match messages.kind:
            case "model":
                for wave in messages.waves():
                    self._heard[self._receive(wave)] = True
                return []
            case "ask":
                return self._send(messages.receivers, messages.senders)
            case "census":
                walks = messages[~self.started[messages.receivers]]  # Others are needed no more.
                return self._settle(*self._census.deliver(walks, self.holdings))
            case _:
                return self.views.deliver(messages)

    def snapshot(self) -> dict[str, Array]:
        """A copy of all that was learnt, for `restore`."""
        return {name: array.copy() for name, array in self._state().items()}

    def restore(self, snapshot: Mapping[str, Array]) -> None:
        """Go on from a snapshot of the same learner and number of nodes, or raise ValueError."""
        state = self._state()
        if _layout(snapshot) != _layout(state):
            raise ValueError("the stored models are of another learner, shape or number of nodes")
        for name, array in state.items():
            array[...] = snapshot[name]
        self._use_secret(state["secret"].tobytes())
        self.version += 1

    def _state(self) -> dict[str, Array]:
        return {
            "secret": self._secret,
            "started": self.started,
            "heard": self._heard,
            "pushed": self._queues.pushed,
            **{f"model.{name}": array for name, array in self.models.items()},
            **{f"queue.{name}": array for name, array in self._queues.rings.items()},
        }

    def _use_secret(self, secret: bytes) -> None:
        self._secret = np.frombuffer(secret, np.uint8).copy()
        numbers = sum(array.size for array in self._blank.values())
        self._masks = Masks(secret, numbers, self._rng, self.views.entries)
        columns = self.learner.columns(self.holdings.rows[:0]).shape[1] * self.learner.needs_census
        self._census = Census(self.learner, self.views, secret, self._rng, columns)

    def _send(self, nodes: Ids, targets: Ids) -> list[Messages]:
        started = self.started[nodes]
        nodes, targets = nodes[started], targets[started]
        if not len(nodes):
            return []
        sent = self.learner.outgoing(select(self.models, nodes), nodes, targets, self._masks)
        return [Messages("model", nodes, targets, sent)]

    @np.errstate(over="ignore", invalid="ignore")  # What is received may hold anything.
    def _receive(self, wave: Messages) -> Ids:
        """One model for each of some distinct nodes. Returns the nodes that took theirs."""
        learner, nodes, senders = self.learner, wave.receivers, wave.senders
        received = learner.incoming(dict(wave.body))
        sound = learner.sound(received)
        if not every(sound):
            self.rejected += int((~sound).sum())
            nodes, senders, received = nodes[sound], senders[sound], select(received, sound)
        # A daemon's one model is worked on where it is.
        own = self.models if self.count == len(nodes) == 1 else select(self.models, nodes)
        started = self.started[nodes]
        near = started & learner.near(own, received)
        afresh = ~near
        if some(afresh):
            taken = self._doubt(nodes, senders, far=started & afresh)
            self.rejected += int((~taken).sum())
            nodes, afresh = nodes[taken], afresh[taken]
            own, received = select(own, taken), select(received, taken)
        else:
            self._doubts[nodes] = 0
        if not len(nodes):
            return nodes

        if self.version % AGREEMENT_EVERY == 0:
            self._note_agreement(own, received)
        if some(afresh):
            assign(own, afresh, self._blank | select(received, afresh))
        learner.absorb(own, received)
        self._improve(nodes, own, afresh)
        return nodes

    def _doubt(self, nodes: Ids, senders: Ids, far: Array) -> Array:
        """Count the far models, and say which models are to be taken."""
        one_peer = self.views.entries[nodes, 1] == NOBODY
        news = (self._doubts[nodes] == 0) | (senders != self._doubted[nodes]) | one_peer
        doubts = (self._doubts[nodes] + news) * far % DOUBTS
        self._doubts[nodes], self._doubted[nodes] = doubts, senders
        return doubts == 0

    def _improve(self, nodes: Ids, models: Models, afresh: Array) -> None:
        self._update(nodes, models)
        self._queues.push(nodes, models, afresh)
        self.version += 1

    def _update(self, nodes: Ids, models: Models) -> None:
        self.learner.update(models, Batch.draw(self.holdings, nodes, self._rng), self._masks)
        if models is not self.models:
            assign(self.models, nodes, models)
        self.started[nodes] = True

    def _note_agreement(self, own: Models, received: Models) -> None:
        first = slice(1)  # One model a batch is enough for a moving mean.
        cosine = float(self.learner.similarity(select(own, first), select(received, first))[0])
        self.agreement += AGREEMENT_RATE * ((cosine if cosine > 0 else 0) - self.agreement)

    def _work_alone(self, nodes: Ids) -> list[Messages]:
        """Before a first model arrives: take a census and, given a crowd of rows, learn them."""
        walks = self._settle(*self._census.tick(nodes[~self.started[nodes]], self.holdings))
        learning = nodes[self.started[nodes] & (self.holdings.sizes(nodes) >= CROWD)]
        for own in self._send(learning, learning):
            self._receive(own)
        return walks

    def _settle(self, walks: list[Messages], findings: list[Finding]) -> list[Messages]:
        if findings:
            distinct = {finding.node: finding for finding in findings}.values()
            nodes, mean, spread, _ = map(np.array, zip(*distinct, strict=True))
            models = self.learner.start(mean, spread)
            self._update(nodes, models)  # It is not queued, as it has nothing to serve yet.
        return [Messages.join(walks)] if walks else []


def _layout(arrays: Mapping[str, Array]) -> dict[str, Field]:
    return {name: Field(array.dtype, array.shape) for name, array in arrays.items()}
