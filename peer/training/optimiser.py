"""From a mean gradient to a step: momentum, with the step's length set as in Adam.

Each step moves a lead, and each period the weights go part of the way to it. That is momentum in
its primal averaging form (Defazio, 2020). Gossip thus averages a step's noise away before most of
it reaches the weights, and a step takes full effect in the same time however rare steps are.
Dividing by the gradient's usual size makes one step size fit every model and every data set.
"""

from dataclasses import dataclass

import numpy as np

from peer import tuning
from peer.models import GradientLearner
from peer.models.base import lengths, move
from peer.rows import Array
from peer.training import radius
from peer.training.gradients import MAX_AGE, Means
from peer.training.stack import Stack

_MAX_LENGTH = 1e6


@dataclass
class Pace(Stack):
    """What a node's sums have been like. It stays at home, so no lie can change it."""

    sums: Array
    """How many. Steps shrink by this, and not by an age that another node could claim."""
    rows: Array
    """The usual number of rows in a sum."""
    length: Array
    """The usual length of a sum's gradient, at that weight."""
    power: Array
    """The usual mean square of the gradient."""
    trend: Array
    """The usual cosine between a step and those before: high while there is far to go."""

    @staticmethod
    def unknown(nodes: int, learner: GradientLearner) -> "Pace":
        """Before the first sum. A trained model's gradients are small, so power starts higher."""
        pace = Pace(*np.zeros((5, nodes), np.float32))
        pace.length += learner.clip
        pace.power += learner.first_spread**2
        return pace

    def weigh(self, learner: GradientLearner, means: Means, among_many: Array) -> Array:
        """Note a sum, and weight its gradient by its rows, so that every row counts alike.

        A gradient that then stands out by its length is clipped.
        """
        np.minimum(self.sums + 1, MAX_AGE, out=self.sums)
        most = np.where(self.rows > 0, tuning.RADIUS**2 * self.rows, np.inf)
        rows = np.minimum(means.rows, most)
        move(
            self.rows, rows, np.where(self.rows > 0, np.maximum(1 / self.sums, tuning.FRICTION), 1)
        )
        weight = rows / self.rows
        weight *= radius.within(self.length, weight * lengths(means.gradient) + 1e-9)
        gradient = means.gradient * weight[:, None]
        power = learner.power(gradient, among_many)
        move(self.power, power, 1 / np.minimum(self.sums + 1, tuning.HALVING))
        return gradient


@dataclass
class Descent(Stack):
    """Weights on their way down."""

    age: Array
    """The steps behind them."""
    weights: Array
    lead: Array
    """Where the steps so far lead."""

    @staticmethod
    def at(first: Array, nodes: int) -> "Descent":
        """Before the first step."""
        weights = np.tile(first, (nodes, 1))
        return Descent(np.zeros(nodes, np.float32), weights, weights.copy())

    def sound(self) -> Array:
        """Every test here is one that NaN fails."""
        short = lengths(self.weights) + lengths(self.lead) <= _MAX_LENGTH
        return short & (self.age >= 0) & (self.age <= MAX_AGE)

    def apart(self, other: "Descent") -> Array:
        """How many first steps would lead from each to the other."""
        apart = np.maximum(lengths(other.weights - self.weights), lengths(other.lead - self.lead))
        return apart / self._first_step

    def reach(self, other: "Descent") -> Array:
        """How far apart honest ones can be: their own length, and the steps between them."""
        steps = np.minimum(np.abs(other.age - self.age) + 2, tuning.YOUTH)
        return lengths(self.lead) / self._first_step + steps

    @property
    def _first_step(self) -> float:
        return tuning.STEP * self.weights.shape[1] ** 0.5

    def step(
        self,
        learner: GradientLearner,
        means: Means,
        pace: Pace,
        population: Array,
        among_many: Array,
    ) -> None:
        """Take one step for each node, on the loss over `population` rows and the penalty."""
        gradient = pace.weigh(learner, means, among_many)
        gradient += learner.decay(population)[:, None] * self.weights
        step = learner.direction(self.lead, gradient, np.sqrt(pace.power)[:, None] + 1e-9)
        behind = self.weights - self.lead
        cosine = np.vecdot(step, behind) / (lengths(step) * lengths(behind) + 1e-20)
        pace.trend += np.float32(tuning.FRICTION) * (cosine - pace.trend)
        # Steps shrink so that noise settles, and grow again while they agree, as after a change.
        size = np.maximum(1 / (1 + pace.sums / tuning.HALVING), tuning.LEAST_STEP)
        size = tuning.STEP * np.maximum(size, pace.trend)
        # A gradient that is some steps late would overshoot (Zhang, Gupta, Lian and Liu, 2016).
        step *= (size / np.maximum(self.age - means.age, 1))[:, None]
        self.lead -= step
        self.weights -= np.float32(tuning.FRICTION) * step  # Nesterov's look ahead.
        np.minimum(self.age + 1, MAX_AGE, out=self.age)

    def coast(self, nodes: Array) -> None:
        """A period has passed for these nodes."""
        weights = self.weights.take(nodes, axis=0)
        weights += np.float32(tuning.FRICTION) * (self.lead.take(nodes, axis=0) - weights)
        self.weights[nodes] = weights
