"""The default learners: linear models that descend with momentum and scale their own input.

Merging averages the momentum of many nodes, which cancels the noise of their single rows, so the
network moves like full-batch descent. docs/learners.md has the formulas.
"""

import math
from abc import abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from peer.learners import scaling
from peer.learners.base import Answer, Learner, Models, Task, lengths, move, per_model, share_of
from peer.learners.batch import Batch, linear_scores
from peer.learners.masks import Masks
from peer.learners.rows import Array, Rows


class P:
    dense = 0.4
    sparse = 5.0
    fr = 2.0
    fr0 = 4.0
    frmin = 0.04
    half = 1e3
    shalf = 1e3
    floor = 0.1
    decay = 1e-4
    sdecay = 1e-5
    mask = 1.5
    bias_mask = 2.0
    decoys = 6
    smooth = 4.0
    smooth_min = 0.1
    width = 1.0
    reach = 30.0
    log = None
    rows_rate = 0.05


MAX_AGE = 1e6
MAX_LENGTH = 1e6
MAX_DECOYS = 384
NARROW = 1024


class Linear(Learner):
    """Everything but the loss."""

    needs_census = True
    local = (
        "served_weights",
        "served_mean",
        "served_log_scale",
        "receipts",
        "exposure",
        "decoys",
        "held",
    )
    gain: ClassVar[float] = 1.0

    @abstractmethod
    def pull(self, scores: Array, target: Array) -> Array:
        """The way in which each score should move: minus the slope of the loss, bounded."""

    def target(self, z: Array, y: Array) -> Array:
        """What `pull` compares the scores with."""
        return self.signs(y)

    def blank(self, count: int) -> Models:
        weights = (self.outputs, self.shape.dense + 1 + self.shape.sparse)
        shapes = dict.fromkeys(("age", "rows", "receipts", "held"), ()) | {
            "weights": weights,
            "velocity": weights,
            "served_weights": weights,
            "exposure": (2,),
            "decoys": (MAX_DECOYS * (self.shape.sparse > NARROW),),
        }
        columns = self.shape.dense + (self.task is Task.REGRESS)
        return (
            {name: np.zeros((count, *shape), np.float32) for name, shape in shapes.items()}
            | scaling.blank(count, columns)
            | {f"served_{name}": array for name, array in scaling.blank(count, columns).items()}
        )

    def start(self, mean: Array, spread: Array) -> Models:
        return self.blank(len(mean)) | scaling.start(mean, spread)

    def update(self, models: Models, batch: Batch, masks: Masks) -> None:
        weights, velocity = models["weights"], models["velocity"]
        held = models["held"]
        held[:] = batch.held
        rows = models["rows"]
        rows += np.maximum(P.rows_rate, 1 / (models["age"] + 1)) * (held - rows)
        weight = held / np.maximum(rows, 1e-3)

        z = scaling.update(models, self.columns(batch.rows), batch, weight, masks)
        x = self._with_bias(z)
        if self.shape.sparse:
            batch = Batch(_shortened(batch.rows), batch.counts, batch.held, batch.one_each)
        pull = self.pull(batch.scores(weights, x), self.target(z, batch.rows.y))
        pull *= batch.repeat(weight)[:, None]

        # The step comes first, so that the node's own rows reach the weights only once averaged.
        friction = np.maximum(P.fr / (models["age"] + P.fr0), P.frmin)
        steps = self._steps(models["age"])
        self._sized(weights, 1 - steps * np.float32([P.decay, P.sdecay]) / friction[:, None])
        weights += self._sized(velocity.copy(), steps)
        velocity *= per_model(1 - friction, velocity)
        batch.add_mean(velocity, pull, x)
        np.minimum(models["age"] + 1, MAX_AGE, out=models["age"])

        exposure = models["exposure"]
        exposure[:, 1] += exposure[:, 0]
        exposure[:, 0] *= 1 - friction
        exposure[:, 0] += batch.mean(np.abs(pull).max(axis=1)) / np.maximum(held, 1)
        sparse = batch.rows.sparse
        if models["decoys"].size and len(sparse.values):
            first = np.minimum(np.cumsum(batch.counts) - batch.counts, len(batch.rows) - 1)
            n = sparse.lengths[first][:, None]
            places = np.arange(MAX_DECOYS)
            at = sparse.bounds[first][:, None] + places % np.maximum(n, 1)
            models["decoys"][:] = sparse.values.take(at, mode="clip") * (places < P.decoys * n)

    def absorb(self, own: Models, received: Models) -> None:
        own["receipts"] += 1
        fade = np.maximum(P.smooth / (own["receipts"] + P.smooth - 1), P.smooth_min)
        move(own["served_weights"], received["weights"], fade)
        scaling.blend(own["served_mean"], own["served_log_scale"], received, fade)
        share = share_of(received["age"], own["age"]) if self.merges else np.ones_like(fade)
        scaling.blend(own["mean"], own["log_scale"], received, share)
        move(own["rows"], np.minimum(received["rows"], 4 * own["rows"] + 1), share)
        for name in ("age", "weights", "velocity"):
            move(own[name], received[name], share)
        own["exposure"] *= 1 - share[:, None]

    def outgoing(self, models: Models, senders: Array, receivers: Array, masks: Masks) -> Models:
        weights, velocity, exposure = models["weights"], models["velocity"], models["exposure"]
        decoys = models["decoys"]
        bias, columns = self.shape.dense, models["mean"].shape[1]
        width = bias + 1 + (decoys.shape[1] or self.shape.sparse)
        noise = masks.between(senders, receivers, (self.outputs * width + 2 * columns,))
        scaling.hide(models, noise[:, self.outputs * width :].reshape(len(noise), 2, columns), models["held"])
        noise = noise[:, : self.outputs * width].reshape(len(noise), self.outputs, width)
        if decoys.size:
            drawn = noise[:, :, bias + 1 :]
            places = bias + 1 + (drawn.view(np.uint32) >> 2) % np.uint32(self.shape.sparse)
            values = np.sign(drawn) * decoys[:, None]
            head, noise = noise[:, :, : bias + 1], np.zeros_like(weights)
            np.put_along_axis(noise, places[:, :, ::-1], values[:, :, ::-1], axis=2)
            noise[:, :, : bias + 1] = head * P.mask
        else:
            noise *= P.mask
            noise[:, :, bias + 1 :] *= 0.35
        noise[:, :, bias] *= P.bias_mask
        velocity += noise * exposure[:, :1, None]
        weights += self._sized(noise, exposure[:, 1:] * self._steps(models["age"]))
        sent = super().outgoing(models, senders, receivers, masks)
        return sent | {name: _narrow(sent[name]) for name in ("weights", "velocity")}

    def incoming(self, sent: Models) -> Models:
        return sent | {name: _widen(sent[name]) for name in ("weights", "velocity")}

    def sound(self, received: Models) -> Array:
        # Every test is one that NaN fails.
        with np.errstate(over="ignore", invalid="ignore"):
            length = lengths(received["weights"]) + lengths(received["velocity"])
        age, rows = received["age"], received["rows"]
        counts = (age >= 0) & (age <= MAX_AGE) & (rows >= 0) & (rows < np.inf)
        return counts & (length <= MAX_LENGTH) & scaling.sound(received)

    def near(self, own: Models, received: Models) -> Array:
        near = scaling.near(own, received) & (received["age"] <= 2 * own["age"] + 16)
        sizes = np.float32([self.shape.dense + 4, self.shape.sparse / 8 if self.shape.sparse <= NARROW else 4])
        kicks = np.sqrt(self.outputs * sizes)
        for name, kick in ("velocity", kicks.sum()), ("weights", self._steps(own["age"]) @ kicks):
            r = (lengths(received[name] - own[name]) - lengths(own[name])) / kick
            if P.log is not None: P.log.setdefault(name, []).append(r)
            near &= r <= P.reach
        return near

    def publish(self, models: Models) -> Models:
        scale = scaling.scale(models["served_log_scale"]).astype(np.float64)
        return {"mean": models["served_mean"], "scale": scale, "weights": models["served_weights"]}

    def scores(self, published: Models, rows: Rows) -> Array:
        """The newest model's scaling serves the whole queue: the others' hardly differ."""
        mean, scale = published["mean"][-1], published["scale"][-1]
        columns = self.shape.dense
        z = scaling.standardise(rows.dense, mean[:columns], scale[:columns])
        return linear_scores(published["weights"], self._with_bias(z), _shortened(rows))

    def _with_bias(self, z: Array) -> Array:
        x = np.ones((len(z), self.shape.dense + 1), np.float32)
        x[:, :-1] = z[:, : self.shape.dense]
        return x

    @cached_property
    def _first_steps(self) -> Array:
        dense = P.dense / math.sqrt(self.shape.dense + 1)
        return self.gain * np.array([dense, P.sparse], np.float32)

    def _steps(self, age: Array) -> Array:
        """The step sizes of the dense and the sparse block: (models, 2)."""
        return self._first_steps * np.maximum(
            1 / (1 + age[:, None] / np.float32([P.half, P.shalf])), P.floor
        )

    def _sized(self, array: Array, factors: Array) -> Array:
        """Multiply the dense and the sparse block of each model, in place, by its two factors."""
        if self.shape.sparse:
            array[:, :, : -self.shape.sparse] *= factors[:, :1, None]
            array[:, :, -self.shape.sparse :] *= factors[:, 1:, None]
        else:
            array *= factors[:, :1, None]
        return array


class Svm(Linear):
    """A linear SVM, with the corner of the hinge rounded off so that it settles on noisy data."""

    def pull(self, scores: Array, target: Array) -> Array:
        if self.outputs == 1:
            return target * np.clip((1 - target * scores) / P.width, 0, 1)
        # The true class pushes against all that are within the margin, at a total force of 1.
        true = target > 0
        push = np.clip((1 + scores - scores[true][:, None]) / P.width, 0, None) * ~true
        total = push.sum(axis=1, keepdims=True)
        return (true * total - push) / np.maximum(total, 1)


class Logistic(Linear):
    """Logistic regression, multinomial for more than two classes."""

    gain = 2.0

    def pull(self, scores: Array, target: Array) -> Array:
        return (target > 0) - _probabilities(scores)[..., -self.outputs :]

    def decide(self, scores: Array) -> Answer:
        """Probabilities are the mean over the majority, so the label is always the likeliest."""
        answer = super().decide(scores)
        each = _probabilities(scores.astype(np.float64))
        won = np.take_along_axis(each, answer["label"][:, None, None], axis=2)
        majority = won == each.max(axis=2, keepdims=True)
        return answer | {"probabilities": (each * majority).sum(axis=1) / majority.sum(axis=1)}


class Regression(Linear):
    """Least squares. The target is scaled like one more column."""

    task = Task.REGRESS
    gain = 0.25

    def columns(self, rows: Rows) -> Array:
        return np.column_stack([rows.dense, rows.y])

    def target(self, z: Array, y: Array) -> Array:
        return z[:, -1:]

    def pull(self, scores: Array, target: Array) -> Array:
        return np.clip(target - scores, -scaling.CLIP, scaling.CLIP)

    def scores(self, published: Models, rows: Rows) -> Array:
        mean, scale = published["mean"][-1, -1], published["scale"][-1, -1]
        return mean + scale * super().scores(published, rows)


def _probabilities(scores: Array) -> Array:
    """Softmax over the last axis, where a lone score stands against a 0."""
    if scores.shape[-1] == 1:
        scores = np.concatenate([np.zeros_like(scores), scores], axis=-1)
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def _shortened(rows: Rows) -> Rows:
    return Rows(rows.dense, rows.sparse.shortened(), rows.y)


def _narrow(array: Array) -> Array:
    """float32 to bfloat16, which is its upper half: all of the range, and three digits."""
    return ((array.view(np.uint32) + np.uint32(0x8000)) >> 16).astype(np.uint16)


def _widen(array: Array) -> Array:
    return np.left_shift(array, 16, dtype=np.uint32).view(np.float32)
