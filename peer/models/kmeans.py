"""k-means by gossip.

A model has more slots than clusters, since Lloyd's algorithm with only k rarely finds them all.
Slot j means the same on every node, so models merge by averaging. The slots descend with momentum
like a linear model's weights, and are joined into k centroids when published. docs/kmeans.md has
the formulas.
"""

from functools import cached_property
from typing import Any

import numpy as np

from peer.errors import InputError
from peer.models import bfloat, camouflage, slots, ward
from peer.models.base import MAX_AGE, Answer, Learner, Models, flat, move, per_model
from peer.models.batch import Batch, linear_scores
from peer.models.masks import Masks
from peer.models.slots import COST, PLACE, SHARE
from peer.rows import MAX_MAGNITUDE, Array, Rows, Shape, Task

# Besides k slots there are 2k spare ones, within these bounds. Publishing costs slots² for each.
LEAST_SPARE, MOST_SPARE = 12, 64
MAX_CLUSTERS = 1000

# The pace² of a young model with one row a node is GAIN / slots: more and it shakes, less and it
# crawls. With fewer than LEAST_SLOTS, calm is worth more than further speed.
GAIN, LEAST_SLOTS, MOST_GAIN = 0.4, 40, 0.1
# It halves at this age and then falls to a floor, at which an old model still follows its data.
HALVING_AGE, LEAST_GAIN = 60, 0.15
# Without merging, nothing but time averages the noise of single rows.
UNMERGED_GAIN = 0.1

# A slot with less share and less cost than this is of more use elsewhere.
STARVED = 0.3
# Shares below this are mostly noise, and count for less when slots are joined.
FAINT = 0.25
# How far apart two old, honest models can be: in radii, in shares, and in the radius's logarithm.
TOLERANCE = 3
LIMIT = 100 * MAX_MAGNITUDE


class KMeans(Learner):
    """Centroids in the data's own units.

    A node's rows never enter its own model. Their pull waits in local fields, and is added, under
    camouflage, to each copy that leaves. What a node serves is made of received models alone.
    """

    task = Task.CLUSTER
    needs_census = True
    local = ("served", "served_origin", "receipts", "pull", "misfit", "entry", "held")

    def __init__(self, shape: Shape, merge: str | None = None) -> None:
        super().__init__(shape, merge)
        self._size = shape.outputs + min(max(2 * shape.outputs, LEAST_SPARE), MOST_SPARE)
        self._width = shape.dense + shape.sparse

    def blank(self, count: int) -> Models:
        if self.shape.outputs > MAX_CLUSTERS:
            raise InputError(
                f"k is {self.shape.outputs:,}, and gossip finds {MAX_CLUSTERS:,} clusters at most: "
                "lower it, or use gossiplearn stream"
            )
        shapes = {
            ("age", "rows", "receipts", "held", "entry"): (),
            ("slots", "velocity", "served", "pull"): (self._size, self._width + 2),
            ("log_radius", "misfit"): (self.shape.dense + bool(self.shape.sparse),),
        }
        return {
            name: np.zeros((count, *shape), np.float32)
            for names, shape in shapes.items()
            for name in names
        } | {name: np.zeros((count, self.shape.dense)) for name in ("origin", "served_origin")}

    def start(self, mean: Array, spread: Array) -> Models:
        """Slots in a public pattern around the census, so that all first models can be averaged."""
        models, dense, mean = self.blank(len(mean)), self.shape.dense, np.nan_to_num(mean)
        widest = spread.max(axis=1, keepdims=True, initial=0)
        spread = np.where(spread > 0, spread, np.where(widest > 0, widest / 10, 1))
        table = slots.first(spread, self._size, self.shape.sparse)
        spacing = min(1, 1.5 * self._size ** (-1 / max(dense, 1)))
        models["log_radius"][:, :dense] = np.log(np.maximum(spacing * spread, 1 / MAX_MAGNITUDE))
        models["origin"][:] = models["served_origin"][:] = mean
        return models | {"slots": table, "served": table.copy()}

    def absorb(self, own: Models, received: Models) -> None:
        """What is served is a moving mean of the received models, which evens out their noise."""
        own["receipts"] += 1
        fade = np.maximum(4 / (own["receipts"] + 3), 0.1)
        move(own["served"], received["slots"], fade)
        move(own["served_origin"], received["origin"], fade)
        super().absorb(own, received | {"rows": np.minimum(received["rows"], 4 * own["rows"] + 1)})

    def update(self, models: Models, batch: Batch, masks: Masks) -> None:
        age, table, velocity = models["age"], models["slots"], models["velocity"]
        models["held"][:] = batch.held
        move(models["rows"], models["held"], np.maximum(1 / (age + 1), 0.05))
        pace = self._pace(models)
        # The pull on a slot is its share times its distance from its rows' mean.
        table[:, :, PLACE] += velocity[:, :, PLACE] / models["served"][:, :, SHARE, None].clip(0.5)
        table[:, :, SHARE:] += 1.5 * velocity[:, :, SHARE:]
        velocity *= per_model(1 - 2 * pace, velocity)  # Critical damping.
        self._rehouse(models, pace)
        self._recentre(models)
        slots.meet(models, batch)
        np.minimum(age + 1, MAX_AGE, out=age)

    def outgoing(self, models: Models, senders: Array, receivers: Array, masks: Masks) -> Models:
        """The gains are doubled, since the receiver's merge halves them."""
        held, pace = models["held"], self._pace(models)
        rows = np.maximum(models["rows"], np.maximum(held / 8, 1))
        pull, misfit = camouflage.reveal(models, senders, receivers, masks)
        pull *= self._size
        pull[:, :, SHARE:] -= per_model(held, pull) * models["slots"][:, :, SHARE:]
        models["velocity"] += pull * per_model(2 * pace**2 / rows, pull)
        rate = 0.75 * pace * np.minimum(held / rows, 2)
        models["log_radius"] += rate[:, None] * (np.minimum(misfit, slots.MAX_MISFIT) - 1)
        sent = super().outgoing(models, senders, receivers, masks)
        return sent | {"velocity": bfloat.narrow(sent["velocity"])}

    def incoming(self, sent: Models) -> Models:
        return sent | {"velocity": bfloat.widen(sent["velocity"])}

    def sound(self, received: Models) -> Array:
        """Every test here is one that NaN fails."""
        age = received["age"]
        sound = (age >= 0) & (age <= MAX_AGE) & (received["rows"] >= 0)
        for array in received.values():
            sound &= _largest(array) <= LIMIT
        for name in ("slots", "velocity"):
            sound &= _largest(received[name][:, :, SHARE:]) <= 20 * self._size
        return sound & (_largest(received["log_radius"]) <= np.log(LIMIT))

    def near(self, own: Models, received: Models) -> Array:
        """Slots with rows must agree to within some radii, and the others must be in sight."""
        younger = np.minimum(own["age"], received["age"])
        tolerance = TOLERANCE * (1 + 50 / (younger + 10))
        radius = np.linalg.norm(np.exp(own["log_radius"], dtype=float), axis=1)
        sight = radius + np.sqrt(self._width) * _largest(own["slots"][:, :, PLACE])
        shift = np.subtract(received["slots"], own["slots"], dtype=float)
        shift[:, :, : self.shape.dense] += (received["origin"] - own["origin"])[:, None]
        squares = np.square(shift) + 4 * np.square(received["velocity"], dtype=float)
        apart = np.einsum("msc->ms", squares[:, :, PLACE])
        weights = np.clip(own["served"][:, :, SHARE] - STARVED, 0, 1)
        return (
            (np.sqrt((weights * apart).mean(axis=1)) <= tolerance * radius)
            & (np.sqrt(apart.max(axis=1)) <= tolerance * sight)
            & (np.sqrt((squares[:, :, SHARE] + squares[:, :, COST]).mean(axis=1) / 2) <= tolerance)
            & (_largest(received["log_radius"] - own["log_radius"]) <= tolerance)
            & (np.abs(received["age"] - own["age"]) <= younger + 16)
        )

    def publish(self, models: Models) -> Models:
        """Sorted along a public direction, so that nodes give a cluster the same number."""
        served = models["served"]
        shares = np.maximum(served[:, :, SHARE], 0.01)
        weights = shares**3 / (shares**2 + FAINT**2)
        centroids = ward.condense(served[:, :, PLACE], weights, self.shape.outputs).astype(float)
        order = np.argsort(centroids @ slots.pattern(1, self._width)[0], axis=1)
        centroids[:, :, : self.shape.dense] += models["served_origin"][:, None]
        return {"centroids": np.take_along_axis(centroids, order[:, :, None], axis=1)}

    @cached_property
    def published_layout(self) -> dict[str, tuple[np.dtype[Any], tuple[int, ...]]]:
        """Stated outright, because a stream may save more centroids than gossip can find."""
        return {"centroids": (np.dtype(np.float64), (self.shape.outputs, self._width))}

    def direction(self, models: Models) -> Array:
        return flat(models["slots"][:, :, PLACE]).astype(float)

    def scores(self, published: Models, rows: Rows) -> Array:
        """Squared distances to the newest model's centroids. A gap adds nothing to them."""
        centroids, columns = published["centroids"][-1:].copy(), self.shape.dense
        # Measured from the centroids' middle, or a column like 1.7e9 ± 1 would lose its digits.
        middle = centroids[0, :, :columns].mean(axis=0)
        centroids[:, :, :columns] -= middle
        present = ~np.isnan(rows.dense)
        x = np.where(present, rows.dense - middle, 0)
        squares = np.square(centroids[0])
        of_rows = np.vecdot(x, x) + rows.sparse.row_sums(np.square(rows.sparse.values))
        of_centroids = present @ squares[:, :columns].T + squares[:, columns:].sum(axis=1)
        crossed = linear_scores(centroids, x, rows)
        return np.maximum((of_rows[:, None] + of_centroids)[:, None] - 2 * crossed, 0)

    def decide(self, scores: Array) -> Answer:
        squares = scores[:, -1]
        return {"cluster": squares.argmin(axis=1), "distance": np.sqrt(squares.min(axis=1))}

    def _pace(self, models: Models) -> Array:
        """About the part of its way that a slot goes in a step. More rows allow a quicker one."""
        gain = GAIN * np.sqrt(np.maximum(models["rows"], 1)) / max(self._size, LEAST_SLOTS)
        fading = np.maximum(HALVING_AGE / (HALVING_AGE + models["age"]), LEAST_GAIN)
        return np.sqrt(np.minimum(gain, MOST_GAIN) * fading * (1 if self.merges else UNMERGED_GAIN))

    def _rehouse(self, models: Models, pace: Array) -> None:
        """Draw each starved slot towards a costly one, whose rows the two then split.

        The lots are public, so that every node picks the same host.
        """
        table, served = models["slots"], models["served"]
        hunger = 1 - np.maximum(served[:, :, SHARE], served[:, :, COST]).clip(0) / STARVED
        model, slot = np.nonzero(hunger > 0)
        lots = -np.log(slots.pattern(self._size, self._size), dtype=np.float32)
        host = (np.square(served[:, :, COST].clip(0))[model] / lots[slot]).argmax(axis=1)
        way = table[model, host, PLACE] - table[model, slot, PLACE]
        table[model, slot, PLACE] += way * (hunger[model, slot] * pace[model])[:, None]

    def _recentre(self, models: Models) -> None:
        """Keep the origin among the slots, and every radius large enough to grow again."""
        dense, log_radius = self.shape.dense, models["log_radius"]
        places = models["slots"][:, :, :dense]
        middle = np.einsum("msc->mc", places) / self._size
        places -= middle[:, None]
        models["origin"] += middle
        extent = np.sqrt(np.einsum("msc,msc->mc", places, places, dtype=float) / self._size)
        radius = np.exp(log_radius)
        radius[:, :dense] = np.maximum(radius[:, :dense], extent / 1000)
        least = np.maximum(radius.max(axis=1, keepdims=True) / 1e9, 1 / MAX_MAGNITUDE)
        np.log(np.maximum(radius, least), out=log_radius)


def _largest(array: Array) -> Array:
    return np.abs(flat(array)).max(axis=1, initial=0)
