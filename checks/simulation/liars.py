"""Members that poison: all that they send is plausible, and wrong in one direction.

They see every node's model, which no real member does, and push against the first honest one's.
"""

from dataclasses import replace

import numpy as np

from peer.simulation.network import Network
from peer.simulation.scenario import Scenario
from peer.training import bfloat
from sampler.messages import Messages
from sampler.quota import Quota


def unit(vector):
    return vector / (np.linalg.norm(vector) + 1e-20)


def shares(direction, rows=1, force=0.7):
    """A share that steers its sum as far as a sound one can go, and claims `rows` times its own."""

    def lie(network, body):
        vector = body["vector"].copy()
        usual = 12 * vector[:, -3:-2]
        vector[:, -3] *= rows
        length = force * network.nodes.learner.clip * 64 * (usual + vector[:, -3:-2])
        vector[:, :-3] = -length * unit(direction(network))
        return {"vector": vector}

    return {"gradient-share": lie}


def backwards(network):
    return -network.nodes.directions(np.array([-1]))[0]


def sideways(network):
    return np.random.default_rng(0).standard_normal(len(network.nodes.learner.first))


def flipped(network, body):
    """As if it had ten times its rows, with the wrong labels."""
    vector = body["vector"].copy()
    vector[:, :-3] *= -10
    return {"vector": vector}


def models(direction, age=1):
    """As far from its own as a node would still merge."""

    def lie(network, body):
        lead = bfloat.widen(body["lead"])
        move = 0.9 * np.linalg.norm(lead, axis=1, keepdims=True) * unit(direction(network))
        moved = {n: bfloat.widen(body[n]) + move.astype(np.float32) for n in ("weights", "lead")}
        return {n: bfloat.narrow(array) for n, array in moved.items()} | {"age": age * body["age"]}

    return {"model": lie}


def scalings(network, body):
    return {"mean": body["mean"] + body["scale"], "scale": 1.5 * body["scale"]}


def surveys(network, body):
    """It steers each survey that it gives to, and so the opener announces this."""
    return {"mean": body["mean"] + 3 * body["spread"], "spread": 3 * body["spread"]}


def inverted(network, body):
    return {name: body[name] ^ np.uint16(0x8000) for name in ("weights", "lead")}


def announced(network, body):
    length = 0.9 * network.nodes.learner.clip * unit(sideways(network)).astype(np.float32)
    return {"gradient": bfloat.narrow(body["gradient"] * np.float32(0) + length)}


ATTACKS = {
    "shares against the model": shares(backwards),
    "shares in one direction": shares(sideways),
    "gentle shares": shares(sideways, force=0.03),
    "gentle heavy shares": shares(sideways, rows=30, force=0.02),
    "heavy shares": shares(sideways, rows=30),
    "flipped shares": {"gradient-share": flipped},
    "surveys": {"survey": surveys},
    "models against the model": models(backwards),
    "older models in one direction": models(sideways, age=1.9),
    "scalings": {"model": scalings},
    "a flood of near models": models(sideways) | {"flood": "model"},
    "a flood of far models": {"model": inverted, "flood": "model"},
    "a flood of gradients": {"gradient": announced, "flood": "gradient"},
}


class Poisoned(Network):
    """The first nodes lie from the start. A flood goes to all, who hear it as a named member's."""

    def __init__(self, nodes, attack, liars=2, seed=0):
        super().__init__(nodes, Scenario(), np.random.default_rng(seed))
        self._attack, self._liars = attack, liars
        self._quota, self._example = Quota(nodes.turns), None
        self._steered = np.zeros(nodes.count, bool)

    def run_cycle(self):
        self._quota.tick(20, 20, self.nodes.count - 1)
        super().run_cycle()
        if self._example is not None:
            self._flood()

    def _flood(self):
        """The liars take turns. Quotas are alike at all nodes but for the start, so one serves."""
        everybody = np.arange(self._liars, self.nodes.count)
        for liar in np.tile(np.arange(self._liars), 5):
            heard = [
                self._quota.take(liar + 1000 * node, self._example.kind, 1) for node in everybody
            ]
            if len(targets := everybody[np.array(heard, bool)]):
                copies = self._example[np.zeros(len(targets), int)]
                self.send([replace(copies, senders=targets * 0 + liar, receivers=targets)])

    def _deliver(self, batch):
        bad = batch.senders < self._liars
        if batch.kind == self._attack.get("flood") and not bad.all():
            self._example = batch[np.flatnonzero(~bad)[:1]]
        if batch.kind == "survey-share":
            self._steered[batch.body["peers"][bad, 0]] = True
        elif batch.kind == "survey":
            bad, self._steered[batch.senders] = self._steered[batch.senders], False
        if (lie := self._attack.get(batch.kind)) and bad.any():
            told = batch[bad]
            told = replace(told, body={**told.body, **lie(self, told.body)})
            batch = Messages.join([batch[~bad], told])
        return super()._deliver(batch)
