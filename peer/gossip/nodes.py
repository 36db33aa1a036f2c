"""Gossip learning: send the model on the timer; on receipt check, merge and queue."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from peer import tuning
from peer.gossip.queues import Queues
from peer.models.base import Models, Predictor, layout_of, lengths
from peer.rows import Array, Holdings
from sampler.messages import NOBODY, Field, Ids, Messages, some
from sampler.sums import Cipher, NoCipher
from sampler.views import Views

# `agreement` is a moving mean that looks at one receipt in so many, and gives it this weight.
_AGREEMENT_EVERY, _AGREEMENT_RATE = 4, 0.2


@dataclass(frozen=True)
class Options:
    """How nodes are run. The defaults are a simulation's: a daemon must give a real cipher."""

    min_batch: int = 8
    cipher: Cipher = field(default_factory=NoCipher)
    views: Views | None = None
    """Those of earlier nodes, to go on with."""
    queue_stride: int = 1
    """Only nodes whose number it divides keep a queue."""
    threaded: bool = False
    """Whether a lone node may take a slow learner's gradients on a thread."""


class Nodes(ABC):
    """All that nodes do alike, whichever way rows reach a model. A `sampler.messages.Core`."""

    turns: ClassVar[dict[str, int]] = {"model": 0}
    """The kinds of message that come from each peer in turn: see `sampler.quota`."""

    def __init__(
        self, learner: Predictor, holdings: Holdings, rng: np.random.Generator, options: Options
    ) -> None:
        self.learner = learner
        self.holdings = holdings
        self.count = len(holdings)
        self.views = options.views or Views(self.count, rng)
        self.started = np.zeros(self.count, bool)
        """Which nodes have a model."""
        self.visits = np.zeros(self.count, np.int64)
        """For each node, a count that changes whenever its rows have been learnt from."""
        self.version = 0
        """Changes whenever a queue does."""
        self.taken = 0
        """How many received models were merged or adopted."""
        self.rejected = 0
        """How many received models were unsound or too far off."""
        self.spoiled = 0
        """How many sums were dropped."""
        self.agreement = 0.0
        """The recent cosine between received and current models, or 0 if that is negative."""
        self._rng = rng
        self._queues = Queues(learner.published_layout, self.count, options.queue_stride)
        self._doubts = np.zeros(self.count, np.uint8)
        self._doubted = np.full(self.count, NOBODY)
        self._has_doubted = np.zeros(self.count, bool)  # In this period.
        self._receipts = 0

    @property
    @abstractmethod
    def ages(self) -> Array:
        """The number of updates behind each node's current model."""

    @abstractmethod
    def directions(self, nodes: Ids) -> Array:
        """One vector for each node's model, whose cosine with another's says how alike they are."""

    def uncovered_rows(self) -> int:
        """How many rows wait, because no sum comes about that would hide them."""
        return 0

    @cached_property
    def layouts(self) -> Mapping[str, Mapping[str, Field]]:
        """The views' messages, models, and requests for one."""
        sent = layout_of(self._outgoing(np.zeros(1, np.int64)))
        model = {name: Field(*form) for name, form in sent.items()}
        return {**self.views.layouts, "model": model, "ask": {}}

    def ready(self, node: int) -> bool:
        """Whether the node has a model to predict with."""
        return self._queues.pushed_by(node) > 0

    def is_settled(self, node: int) -> bool:
        """Whether its model has stopped improving quickly, and so is worth asking."""
        return self.ready(node)

    def quality(self, node: int) -> dict[str, Any]:
        """What the node knows of the model's loss on the network's training rows."""
        return {}

    def queue_of(self, node: int) -> Models:
        """A copy of a node's published models, oldest first."""
        return self._queues.of(node)

    def tick(self, nodes: Ids) -> list[Messages]:
        """Each node opens a view exchange, and sends its partner its current model.

        A node that has no model, or doubts its own, asks for one instead. A guest always asks.
        """
        self._pass_period(nodes)
        exchanges = self.views.tick(nodes)
        if not exchanges:
            return []
        senders, partners = exchanges[0].senders, exchanges[0].receivers
        sure = self.started[senders] & (self._doubts[senders] == 0)
        if not some(asking := ~sure | self._is_behind(senders) | self.views.is_guest):
            return exchanges + self._send(senders, partners)
        asks = Messages("ask", senders[asking], partners[asking], {})
        return [*exchanges, *self._send(senders[sure], partners[sure]), asks]

    def deliver(self, messages: Messages) -> list[Messages]:
        """Hand messages to their receivers, and return those that follow at once."""
        match messages.kind:
            case "model":
                with np.errstate(over="ignore", invalid="ignore"):  # They may hold anything.
                    for wave in messages.waves():
                        self._receive(wave)
                return []
            case "ask":
                return self._answer(messages)
            case _:
                return self.views.deliver(messages)

    def snapshot(self) -> dict[str, Array]:
        """A copy of all that was learnt, for `restore`."""
        return {name: array.copy() for name, array in self._state().items()}

    def restore(self, snapshot: Mapping[str, Array]) -> None:
        """Go on from a snapshot of the same learner and number of nodes, or raise ValueError."""
        if _forms(snapshot) != _forms(self._state()):
            raise ValueError("the stored models are of another learner, shape or number of nodes")
        # A stored queue stays whole, however long it is.
        self._queues.resize(snapshot[f"queue.{next(iter(self._queues.rings))}"].shape[1])
        for name, array in self._state().items():
            array[...] = snapshot[name]
        self.version += 1

    @abstractmethod
    def _outgoing(self, nodes: Ids) -> Models:
        """A copy of these nodes' models, as they travel."""

    @abstractmethod
    def _receive(self, wave: Messages) -> None:
        """Take in one model for each of some distinct nodes."""

    def _pass_period(self, nodes: Ids) -> None:
        self._has_doubted[nodes] = False

    def _is_behind(self, nodes: Ids) -> Array:
        """Which nodes should ask for a model as well as send theirs."""
        return np.zeros(len(nodes), bool)

    def _state(self) -> dict[str, Array]:
        rings = {f"queue.{name}": array for name, array in self._queues.rings.items()}
        return {"started": self.started, "pushed": self._queues.pushed, **rings}

    def _answer(self, asks: Messages) -> list[Messages]:
        return self._send(asks.receivers, asks.senders)

    def _send(self, nodes: Ids, targets: Ids) -> list[Messages]:
        started = self.started[nodes]
        nodes, targets = nodes[started], targets[started]
        return [Messages("model", nodes, targets, self._outgoing(nodes))] if len(nodes) else []

    def _convinced(self, nodes: Ids, senders: Ids, far: Array) -> Array:
        """Count the models that are far from their receiver's. Returns those to adopt even so.

        After several in a row, each from another sender than the last, a node concludes that its
        own is the odd one. So a minority's model dies out, whether it is a lie or a mistake. One a
        period counts, which leaves time for a peer of the node's own choice to answer.
        """
        if not some(far):
            self._doubts[nodes] = 0
            return far
        one_peer = self.views.entries[nodes, 1] == NOBODY
        news = (self._doubts[nodes] == 0) | (senders != self._doubted[nodes]) | one_peer
        news &= far & ~self._has_doubted[nodes]
        doubts = (self._doubts[nodes] + news) * far % tuning.DOUBTS
        self._doubts[nodes], self._doubted[nodes[news]] = doubts, senders[news]
        self._has_doubted[nodes[news]] = True
        convinced = news & (doubts == 0)
        self.rejected += int(np.count_nonzero(far & ~convinced))
        return convinced

    def _note_taken(self, own: Array, received: Array) -> None:
        """Given the models' directions, of which one pair a batch is enough for `agreement`."""
        self._receipts += 1
        self.taken += len(own)
        if len(own) and self._receipts % _AGREEMENT_EVERY == 1:
            norms = max(float(lengths(own[:1])[0] * lengths(received[:1])[0]), 1e-30)
            cosine = float(own[0] @ received[0]) / norms
            self.agreement += _AGREEMENT_RATE * ((cosine if cosine > 0 else 0) - self.agreement)


def _forms(arrays: Mapping[str, Array]) -> dict[str, Field]:
    """Of a state's arrays, but for the length of the queue."""
    return {
        name: Field(a.dtype, a.shape[:1] + a.shape[1 + name.startswith("queue.") :])
        for name, a in arrays.items()
    }
