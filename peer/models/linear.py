"""Linear models that descend with momentum and scale their own input: the default learners.

Merging averages the velocity of many nodes, which cancels the noise of their single rows, so the
network moves like full-batch descent. docs/learners.md has the formulas.
"""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar

import numpy as np

from peer.models import bfloat, headcount, scaling, scarcity
from peer.models.base import MAX_AGE, Learner, Models, lengths, move, per_model, share_of
from peer.models.batch import Batch, linear_scores
from peer.models.cover import NARROW, Cover
from peer.models.masks import Masks
from peer.rows import Array, Rows, Shape, Task

# Pairs are for the dense block with the bias, and for the sparse block.
# The first step size, of which the dense one is divided by √(columns + 9). With one row a node,
# larger steps add as much noise as progress.
STEPS = np.array([0.33, 4.0], np.float32)
# A step is halved at this age, and ends at LEAST_STEP of the first: a network never stops learning.
HALVING_AGES = np.array([150, 1000], np.float32)
LEAST_STEP = 0.1
# Before this age, steps are shorter in proportion. The first models have met few rows, and all
# later ones descend from them, so their noise would last.
WARM_AGES = np.array([12, 1], np.float32)
# The weight of the L2 penalty is a learner's `penalties` over the network's rows, or this.
LEAST_PENALTIES = np.array([1e-4, 1e-5], np.float32)
# A lone sparse row is judged by the weights of so many steps ago. Its own last push would otherwise
# satisfy it before the network has learnt anything from it. Dense weights would oscillate.
LOOK_BACK = 2.5

# The velocity loses FRICTION / (age + 5) at each update, as in Nesterov's method, down to a floor.
FRICTION, LEAST_FRICTION = 2.5, 0.04
# A node serves a moving mean of the models that it receives, in which the nth counts 4 / (n + 3)
# or this, given enough rows. Less is steadier, and slower to follow a change.
LEAST_FADE = 0.08
# How quickly "rows" follows the mean number of rows a node. No node outweighs 1 / this of them.
ROWS_RATE = 0.05

# An honest model differs from the node's own by at most its length, plus the pull of so many rows.
REACH = 16
MAX_LENGTH = 1e6

_MOVING = ("weights", "velocity")
_SERVED = ("served_weights", "served_mean", "served_log_scale")


class Linear(Learner):
    """Everything but the loss.

    What a node serves is made of received models alone, so it shows nothing of the node's rows.
    """

    needs_census = True
    local = (*_SERVED, "receipts", "steps", "lots", *Cover.FIELDS, *scarcity.FIELDS)
    gains: ClassVar[tuple[float, float]] = (1, 1)
    """Factors on the steps, which are less for a loss that curves more."""
    penalties: ClassVar[tuple[float, float, float]] = (0, 0.6, 0.05)
    """For dense weights, for a narrow sparse block (categories) and for a wide one (text)."""

    def __init__(self, shape: Shape, merge: str | None = None) -> None:
        super().__init__(shape, merge)
        self._cover = Cover(shape, self.outputs)
        self._first_steps = (STEPS * self.gains / np.sqrt([shape.dense + 9, 1])).astype(np.float32)
        dense, narrow, wide = self.penalties
        self._penalties = np.array([dense, wide if shape.sparse > NARROW else narrow], np.float32)
        self._most_boost = 9 * self.outputs
        self._reach = REACH * self._cover.row_lengths
        self._velocity_reach = self._reach.sum()

    @abstractmethod
    def pull(self, scores: Array, target: Array) -> Array:
        """The way in which each score should move: minus the slope of the loss, bounded."""

    def target(self, z: Array, y: Array) -> Array:
        """What `pull` compares the scores with, given the standardised columns and the labels."""
        return self.signs(y)

    def blank(self, count: int) -> Models:
        shape = (count, self.outputs, self.shape.dense + 1 + self.shape.sparse)
        columns = self.shape.dense + (self.task is Task.REGRESS)
        return {
            **{name: np.zeros(count, np.float32) for name in ("age", "rows", "receipts")},
            **{name: np.zeros(shape, np.float32) for name in (*_MOVING, "served_weights")},
            "steps": np.zeros((count, 2), np.float32),
            **scaling.blank(count, columns),
            **{f"served_{name}": array for name, array in scaling.blank(count, columns).items()},
            **self._cover.blank(count),
            **headcount.blank(count),
            **scarcity.blank(count),
        }

    def start(self, mean: Array, spread: Array) -> Models:
        return self.blank(len(mean)) | scaling.start(mean, spread)

    def absorb(self, own: Models, received: Models) -> None:
        own["receipts"] += 1
        lead = 3 * own["haste"]
        fade = np.maximum((1 + lead) / (own["receipts"] + lead), LEAST_FADE * own["haste"])
        move(own["served_weights"], received["weights"], fade)
        scaling.blend(own["served_mean"], own["served_log_scale"], received, fade)

        share = share_of(received["age"], own["age"]) if self.merges else np.ones_like(fade)
        scaling.blend(own["mean"], own["log_scale"], received, share)
        move(own["rows"], np.minimum(received["rows"], 4 * own["rows"] + 1), share)
        for name in ("age", *_MOVING):
            move(own[name], received[name], share)
        headcount.merge(own, received)
        self._cover.note_merge(own, share)

    def update(self, models: Models, batch: Batch, masks: Masks) -> None:
        age, rows, weights, velocity = (models[name] for name in ("age", "rows", *_MOVING))
        held = batch.held.astype(np.float32)
        move(rows, held, np.maximum(1 / (age + 1), ROWS_RATE))
        importance = held / np.maximum(rows, 1e-3)

        # The step comes first, so that the node's own rows reach the weights only once averaged.
        friction = np.maximum(FRICTION / (age + 5), LEAST_FRICTION)
        steps = self._set_steps(models)
        penalty = self._penalty(models, headcount.update(models, held, masks.rng))
        shrink = steps * penalty * (models["unit"] / friction)[:, None]
        self._scaled(weights, 1 / (1 + shrink), out=weights)
        weights += self._scaled(velocity, steps, out=np.empty_like(velocity))

        z = scaling.update(models, self.columns(batch.rows), batch, importance, masks)
        x = self._with_bias(z)
        if self.shape.sparse:
            batch = replace(batch, rows=_shortened(batch.rows))
        scores = batch.scores(weights, x)
        if self.shape.sparse:
            back = LOOK_BACK * steps[:, 1:] / np.maximum(rows, 1)[:, None]
            scores -= batch.repeat(back) * batch.scores(velocity[:, :, x.shape[1] :], x[:, :0])
        scores *= batch.broadcast(models["unit"])[:, None]
        pull = self.pull(scores, self.target(z, batch.rows.y))
        pull *= batch.broadcast(importance)[:, None]
        velocity *= per_model(1 - friction, velocity)
        batch.add_mean(velocity, pull, x)
        np.minimum(age + 1, MAX_AGE, out=age)
        self._cover.note_update(models, batch, pull, friction)

    def outgoing(self, models: Models, senders: Array, receivers: Array, masks: Masks) -> Models:
        noise = self._cover.hide_scaling_and_draw(models, senders, receivers, masks)
        in_velocity, in_weights = models["exposure"].T
        models["velocity"] += noise * in_velocity[:, None, None]
        models["weights"] += self._scaled(noise, in_weights[:, None] * models["steps"], noise)
        sent = super().outgoing(models, senders, receivers, masks)
        return sent | {name: bfloat.narrow(sent[name]) for name in _MOVING}

    def incoming(self, sent: Models) -> Models:
        return sent | {name: bfloat.widen(sent[name]) for name in _MOVING}

    def sound(self, received: Models) -> Array:
        """Every test here is one that NaN fails."""
        length = lengths(received["weights"]) + lengths(received["velocity"])
        age, rows = received["age"], received["rows"]
        counts = (age >= 0) & (age <= MAX_AGE) & (rows >= 0) & (rows < np.inf)
        counts &= (received["lowest_lots"] >= 0).all(axis=1)
        return counts & (length <= MAX_LENGTH) & scaling.sound(received)

    def near(self, own: Models, received: Models) -> Array:
        near = scaling.near(own, received) & (received["age"] <= 2 * own["age"] + 16)
        slacks = own["steps"] / _warmth(own) @ self._reach, self._velocity_reach
        for name, slack in zip(_MOVING, slacks, strict=True):
            near &= lengths(received[name] - own[name]) <= lengths(own[name]) + slack
        return near

    def publish(self, models: Models) -> Models:
        scale = scaling.scale(models["served_log_scale"]).astype(np.float64)
        weights = models["served_weights"] * models["unit"][:, None, None]
        return {"mean": models["served_mean"], "scale": scale, "weights": weights}

    def scores(self, published: Models, rows: Rows) -> Array:
        """The newest model's scaling serves the whole queue: the others' hardly differ."""
        columns = self.shape.dense
        mean, scale = published["mean"][-1, :columns], published["scale"][-1, :columns]
        x = self._with_bias(scaling.standardise(rows.dense, mean, scale))
        return linear_scores(published["weights"], x, _shortened(rows))

    def _with_bias(self, z: Array) -> Array:
        x = np.ones((len(z), self.shape.dense + 1), np.float32)
        x[:, :-1] = z[:, : self.shape.dense]
        return x

    def _set_steps(self, models: Models) -> Array:
        """The two step sizes of each model. More rows a node mean less noise, and longer steps."""
        boost = np.sqrt(np.minimum(np.maximum(models["rows"], 1), self._most_boost))
        share = np.maximum(HALVING_AGES / (HALVING_AGES + models["age"][:, None]), LEAST_STEP)
        share *= _warmth(models)
        return np.multiply(self._first_steps * boost[:, None], share, out=models["steps"])

    def _penalty(self, models: Models, total_rows: Array) -> Array:
        """The two weights of the L2 penalty, for each model."""
        penalty = self._penalties / total_rows[:, None]
        if self.task is Task.CLASSIFY:  # Shrinking leaves a class alone, but biases a value.
            penalty[:, 0] += scarcity.update(models, total_rows, self.outputs, self.shape.dense + 1)
        return np.maximum(penalty, LEAST_PENALTIES)

    def _scaled(self, array: Array, factors: Array, out: Array) -> Array:
        """Each model's dense and sparse block times its two factors."""
        if not self.shape.sparse:
            return np.multiply(array, factors[:, :1, None], out=out)
        cut = self.shape.dense + 1
        np.multiply(array[:, :, :cut], factors[:, :1, None], out=out[:, :, :cut])
        np.multiply(array[:, :, cut:], factors[:, 1:, None], out=out[:, :, cut:])
        return out


def _warmth(models: Models) -> Array:
    """The share of its two steps that each model is old enough for."""
    return np.minimum((models["age"][:, None] + 1) / WARM_AGES, 1)


def _shortened(rows: Rows) -> Rows:
    return Rows(rows.dense, rows.sparse.shortened(), rows.y)
