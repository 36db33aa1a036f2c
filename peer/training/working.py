"""The model that a node trains and sends: its scaling, its weights and how good it is."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from peer import tuning
from peer.models import GradientLearner
from peer.models.base import Models, lengths, move
from peer.rows import Array
from peer.training import packing
from peer.training.optimiser import Descent
from peer.training.quality import Tallies
from peer.training.scaling import Scaling
from sampler.messages import some


@dataclass
class Working:
    """One for each node."""

    scaling: Scaling
    descent: Descent
    quality: Tallies

    def __getitem__(self, nodes: Array) -> "Working":
        return Working(self.scaling[nodes], self.descent[nodes], self.quality[nodes])

    def __setitem__(self, nodes: Array, values: "Working") -> None:
        self.scaling[nodes], self.descent[nodes] = values.scaling, values.descent
        self.quality[nodes] = values.quality

    @property
    def is_large(self) -> bool:
        """Whether only the lead travels. The weights follow it, unsmoothed by gossip."""
        return self.descent.lead.shape[1] >= packing.LONG

    def pack(self, served: Array | None = None) -> Models:
        """As it travels, with the `served` weights in the place of its own if they are given."""
        body = self.scaling.arrays | self.quality.arrays | {"age": self.descent.age}
        if self.is_large:
            return body | packing.pack("lead", self.descent.lead if served is None else served)
        body |= packing.pack("weights", self.descent.weights if served is None else served)
        return body | packing.pack("lead", self.descent.lead)

    def unpack(self, body: Mapping[str, Array]) -> "Working":
        """Packed models of the same kind as these."""
        size = self.descent.lead.shape[1]
        lead = packing.unpack("lead", body, size)
        descent = Descent(
            body["age"], lead if self.is_large else packing.unpack("weights", body, size), lead
        )
        scaling = Scaling(body["mean"], body["scale"], body["surveys"])
        return Working(scaling, descent, Tallies(body["tallies"]))

    def sound(self) -> Array:
        """Which could have been learnt at all."""
        return self.scaling.sound() & self.descent.sound()

    def compare(self, other: "Working") -> tuple[Array, Array]:
        """Which pairs are as close as honest nodes' models can be, and how far apart each is.

        That is by weights, scaling and age, each in a unit below which no difference matters.
        """
        steps, scales = self.descent.apart(other.descent), self.scaling.apart(other.scaling)
        near = steps <= self.descent.reach(other.descent)
        near &= self.scaling.explains(scales, other.scaling, tuning.SURPRISE)
        scales = lengths(scales) / max(scales.shape[1], 1) ** 0.5
        apart = (
            steps / tuning.LEAST_STEP,
            100 * scales,
            np.abs(self.descent.age - other.descent.age),
        )
        return near, np.minimum(np.maximum(apart, 1), 1e6).T

    def outdates(self, other: "Working") -> Array:
        """Which are so much older that averaging would only set them back."""
        return self.descent.age > 2 * other.descent.age + tuning.YOUTH

    def ignores(self, other: "Working") -> Array:
        """Which others are too young to count. An age at which learning is done counts always."""
        return self.outdates(other) & (other.descent.age < tuning.HALVING)

    def share_of(self, other: "Working") -> Array:
        """The other's weight in an average: its share of the ages."""
        ours, theirs = self.descent.age, other.descent.age
        return (theirs + 1) / (theirs + ours + 2)

    def rescale(self, learner: GradientLearner, survey: Scaling, news: Array) -> None:
        """Take in a survey, and rewrite the weights of trained models for their new scaling."""
        mean, scale = self.scaling.mean.copy(), self.scaling.scale.copy()
        self.scaling.learn(survey, news)
        if some(trained := self.descent.age > 0):
            inverse = np.sign(scale) / np.maximum(scale, 1e-35)
            shift = np.nan_to_num((self.scaling.mean - mean) * inverse) * trained[:, None]
            stretch = np.where(trained[:, None], self.scaling.scale * inverse, 1)
            for weights in (self.descent.weights, self.descent.lead):
                learner.rebase(weights, shift.astype(np.float32), stretch)

    def merge(self, other: "Working", shares: Array) -> None:
        """Move each towards the other, by a share for each distance that `compare` gives."""
        of_weights, of_scaling, of_age = shares.T
        if not self.is_large:
            move(self.descent.weights, other.descent.weights, of_weights)
        move(self.descent.lead, other.descent.lead, of_weights)
        move(self.descent.age, other.descent.age, of_age)
        self.scaling.merge(other.scaling, of_scaling)
        self.quality.blend(other.quality.tallies, of_weights)
