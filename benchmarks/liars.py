"""Members that poison: all that they send is plausible, and wrong in one direction."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from peer.gossip import Nodes
from peer.models import Models
from peer.rows import Array
from peer.simulation.network import Network
from peer.simulation.scenario import Scenario
from peer.training import bfloat, gradients
from sampler.messages import Messages
from sampler.quota import Quota

Direction = Callable[[Nodes], Array]
Attack = dict[str, Any]
"""For a kind of message, what a liar changes in its body. "flood" names a kind that goes to all."""

_GIVERS = 12  # What a liar takes a sum to have.


def _backwards(nodes: Nodes) -> Array:
    return _unit(-nodes.directions(np.array([-1]))[0])


def _sideways(nodes: Nodes) -> Array:
    return _unit(np.random.default_rng(0).standard_normal(nodes.directions(np.arange(1)).size))


def _unit(vector: Array) -> Array:
    return (vector / (np.linalg.norm(vector) + 1e-20)).astype(np.float32)


def _shares(direction: Direction, force: float, rows: int = 1) -> Attack:
    """Shares as long as `force` times a row may be, which claim `rows` times their own."""

    def lie(nodes: Any, body: Mapping[str, Array]) -> Models:
        vector = body["vector"].copy()
        told = gradients.means(vector[:, :-1], np.ones(len(vector)))
        told.gradient[:], told.rows = (
            -force * nodes.learner.clip * direction(nodes),
            rows * told.rows,
        )
        vector[:, :-1] = gradients.contribute(told, told.rows, 8, np.random.default_rng(0))
        return {"vector": vector}

    return {"gradient-share": lie}


def _reversed(nodes: Nodes, body: Mapping[str, Array]) -> Models:
    vector = body["vector"].copy()
    vector[:, : -gradients.EXTRA - 1] *= -10
    return {"vector": vector}


def _models(direction: Direction, age: float = 1) -> Attack:
    """Models as far from the truth as a node would still merge."""

    def lie(nodes: Nodes, body: Mapping[str, Array]) -> Models:
        far = 0.9 * np.linalg.norm(bfloat.widen(body["lead"]), axis=1, keepdims=True)
        moved = {n: bfloat.widen(body[n]) + far * direction(nodes) for n in ("weights", "lead")}
        return {n: bfloat.narrow(array) for n, array in moved.items()} | {"age": age * body["age"]}

    return {"model": lie}


def _scalings(nodes: Nodes, body: Mapping[str, Array]) -> Models:
    return {"mean": body["mean"] + body["scale"], "scale": 1.5 * body["scale"]}


def _surveys(nodes: Nodes, body: Mapping[str, Array]) -> Models:
    """What the opener announces of a survey that a liar has given to."""
    return {"mean": body["mean"] + 3 * body["spread"], "spread": 3 * body["spread"]}


def _opposites(nodes: Nodes, body: Mapping[str, Array]) -> Models:
    return {name: bfloat.narrow(-bfloat.widen(body[name])) for name in ("weights", "lead")}


def _announcements(nodes: Any, body: Mapping[str, Array]) -> Models:
    gradient = 0.9 * nodes.learner.clip * _sideways(nodes)
    return {"gradient": bfloat.narrow(np.tile(gradient, (len(body["rows"]), 1)))}


ATTACKS: dict[str, Attack] = {
    "shares reversed, and ten times as long": {"gradient-share": _reversed},
    "surveys with other means and spreads": {"survey": _surveys},
    "models that undo the learning": _models(_backwards),
    "older models, off in one direction": _models(_sideways, age=1.9),
    "models with other means and spreads": {"model": _scalings},
    "a flood of near models": _models(_sideways) | {"flood": "model"},
    "a flood of opposite models": {"model": _opposites, "flood": "model"},
}
STEERING: dict[str, Attack] = {
    "shares as long as a row may be, in one direction": _shares(_sideways, 1),
    "shares that steer their sums": _shares(_sideways, 0.7 * _GIVERS),
    "the same, claiming 30 times their rows": _shares(_sideways, 0.9, rows=30),
    "a flood of steps in one direction": {"gradient": _announcements, "flood": "gradient"},
}
"""These put a sum where a site with rows of its own kind could. Clipping only bounds them."""


class Poisoned(Network):
    """The first nodes lie from the start. A flood is heard as far as a named member's would be."""

    def __init__(self, nodes: Nodes, attack: Attack, liars: int = 2, seed: int = 0) -> None:
        super().__init__(nodes, Scenario(), np.random.default_rng(seed))
        self._attack, self._liars = attack, liars
        self._quotas = [Quota(nodes.turns) for _ in range(nodes.count)]
        self._example: Messages | None = None
        self._steered = np.zeros(nodes.count, bool)

    def run_cycle(self) -> None:
        super().run_cycle()
        for quota in self._quotas:
            quota.tick(self.nodes.views.size, self.nodes.views.size, self.nodes.count - 1)
        if self._example is not None:
            for liar in [*range(self._liars)] * 3:  # They take turns.
                self._flood(liar, self._example)

    def _flood(self, liar: int, example: Messages) -> None:
        targets = np.flatnonzero([quota.take(liar, example.kind, 1) for quota in self._quotas])
        if len(targets):
            copies = example[np.zeros_like(targets)]
            self.send([replace(copies, senders=np.full_like(targets, liar), receivers=targets)])

    def _deliver(self, batch: Messages) -> list[Messages]:
        bad = batch.senders < self._liars
        if batch.kind == self._attack.get("flood") and not bad.all():
            self._example = batch[np.flatnonzero(~bad)[:1]]
        if batch.kind == "survey-share":
            self._steered[batch.body["peers"][bad, 0]] = True
        elif batch.kind == "survey":
            bad, self._steered[batch.senders] = self._steered[batch.senders], False
        if (lie := self._attack.get(batch.kind)) and bad.any():
            told = batch[bad]
            told = replace(told, body={**told.body, **lie(self.nodes, told.body)})
            batch = Messages.join([batch[~bad], told])
        return super()._deliver(batch)
