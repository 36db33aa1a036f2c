"""Nodes as in the 2011 paper, which update each passing model with their own rows."""

import numpy as np

from peer.gossip.nodes import Nodes, Options
from peer.models import Batch, Learner
from peer.models.base import Models, assign, select
from peer.rows import Array, Holdings
from sampler.messages import NOBODY, Ids, Messages, every, some

_NODES_AT_ONCE = 4096


class OnlineNodes(Nodes):
    """Each starts by updating a blank model."""

    learner: Learner

    def __init__(
        self, learner: Learner, holdings: Holdings, rng: np.random.Generator, options: Options
    ) -> None:
        super().__init__(learner, holdings, rng, options)
        self.models = learner.blank(self.count)
        self.started[:] = True
        for nodes in np.array_split(np.arange(self.count), -(-self.count // _NODES_AT_ONCE)):
            self._improve(nodes, learner.blank(len(nodes)), np.ones(len(nodes), bool))

    @property
    def ages(self) -> Array:
        return self.models["age"]

    def directions(self, nodes: Ids) -> Array:
        return self.learner.direction(select(self.models, nodes))

    def tick(self, nodes: Ids) -> list[Messages]:
        """A node with no peer passes its model to itself, and so goes on learning."""
        if len(lone := nodes[self.views.entries[nodes, 0] == NOBODY]):
            self._improve(lone, select(self.models, lone), np.zeros(len(lone), bool))
        return super().tick(nodes)

    def _outgoing(self, nodes: Ids) -> Models:
        return select(self.models, nodes)

    def _receive(self, wave: Messages) -> None:
        learner = self.learner
        if not every(sound := learner.sound(dict(wave.body))):
            self.rejected += int(np.count_nonzero(~sound))
            wave = wave[sound]
        nodes, received = wave.receivers, dict(wave.body)
        # A daemon's one model is worked on where it is.
        own = self.models if self.count == len(nodes) == 1 else select(self.models, nodes)
        if some(afresh := ~learner.near(own, received)):
            taken = self._convinced(nodes, wave.senders, afresh) | ~afresh
            nodes, afresh = nodes[taken], afresh[taken]
            own, received = select(own, taken), select(received, taken)
            assign(own, afresh, select(received, afresh))
        else:
            self._doubts[nodes] = 0
        if not len(nodes):
            return
        self._note_taken(learner.direction(own), learner.direction(received))
        if learner.merges:
            learner.merge(own, received)
        else:
            assign(own, slice(None), received)
        self._improve(nodes, own, afresh)

    def _improve(self, nodes: Ids, models: Models, afresh: Array) -> None:
        self.learner.update(models, Batch.draw(self.holdings, nodes, self._rng), self._rng)
        if models is not self.models:
            assign(self.models, nodes, models)
        self.visits[nodes] += 1
        if self._queues.stride > 1:
            if not len(kept := self._queues.kept(nodes)):
                return
            nodes, models, afresh = nodes[kept], select(models, kept), afresh[kept]
        self._queues.push(nodes, self.learner.publish(models), afresh)
        self.version += 1

    def _state(self) -> dict[str, Array]:
        return super()._state() | {f"model.{name}": a for name, a in self.models.items()}
