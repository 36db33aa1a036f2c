"""k-means by gossip.

A model has more slots than clusters, since Lloyd's algorithm with only k rarely finds them all.
Slot j means the same on every node, so models merge by averaging. The slots descend with momentum
like a linear model's weights, and are joined into k centroids when published. docs/kmeans.md has
the formulas.
"""

import hashlib
from functools import cache

import numpy as np

from peer.learners import camouflage, ward
from peer.learners.base import Answer, Learner, Models, Task, flat, move, per_model
from peer.learners.batch import Batch, linear_scores
from peer.learners.masks import Masks
from peer.learners.rows import MAX_MAGNITUDE, Array, Rows, Shape
from peer.learners.scaling import CLIP, WILD

# A slot is a line of a table: its place, then its share of the rows and its part of the inertia.
# The last two average 1 over the slots.
PLACE, SHARE, COST = slice(-2), -2, -1

MAX_SPARE_SLOTS = 64  # Publishing joins one pair for each, at a cost of slots² a time.
MAX_AGE = 1e6
LIMIT = 100 * MAX_MAGNITUDE


class P:
    gain = 0.4
    half = 60.0
    floor = 0.15
    cap = 0.1
    rp = 0.5
    damp = 2.0
    start = 0.9
    starved = 0.3
    spring = 1.0
    pre = 0.5
    smooth = 4.0
    smooth_min = 0.1
    rrate = 1.5
    cut = 0.15
    sg = 1.5
    r0 = 1.5
    tol = 3.0


class KMeans(Learner):
    """Centroids in the data's own units.

    A node's rows never enter its own model. Their pull waits in local fields, and is added, with
    camouflage, to each copy that leaves.
    """

    task = Task.CLUSTER
    needs_census = True
    local = ("served", "served_origin", "receipts", "pull", "misfit", "held", "entry")

    def __init__(self, shape: Shape, merge: str | None = None) -> None:
        super().__init__(shape, merge)
        self._slots = shape.outputs + min(max(2 * shape.outputs, 4), MAX_SPARE_SLOTS)
        self._width = shape.dense + shape.sparse

    def blank(self, count: int) -> Models:
        table = (count, self._slots, self._width + 2)
        radii = (count, self.shape.dense + bool(self.shape.sparse))  # The hashed block has one.
        singles = ("age", "rows", "receipts", "held", "entry")
        return {
            **{name: np.zeros(count, np.float32) for name in singles},
            # Places are measured from an origin, so that 32 bits do for a column like 1.7e9 ± 1.
            **{name: np.zeros((count, self.shape.dense)) for name in ("origin", "served_origin")},
            **{name: np.zeros(table, np.float32) for name in ("slots", "velocity", "served", "pull")},
            **{name: np.zeros(radii, np.float32) for name in ("log_radius", "misfit")},
        }

    def start(self, mean: Array, spread: Array) -> Models:
        """Slots in a public pattern around the census, so that all first models can be averaged."""
        models, dense = self.blank(len(mean)), self.shape.dense
        widest = spread.max(axis=1, keepdims=True, initial=0)
        spread = np.where(spread > 0, spread, np.where(widest > 0, widest / 10, 1))
        slots = models["slots"]
        slots[:, :, PLACE] = (_pattern(self._slots, self._width) - 0.5) * P.start * np.sqrt(12)
        slots[:, :, :dense] *= spread[:, None]
        slots[:, :, dense:SHARE] /= 10 * np.sqrt(max(self.shape.sparse, 1))
        slots[:, :, SHARE:] = 1
        cell = min(1, P.r0 * self._slots ** (-1 / max(dense, 1)))
        models["log_radius"][:, :dense] = np.log(cell * spread)
        return models | {"origin": mean, "served_origin": mean.copy(), "served": slots.copy()}

    def update(self, models: Models, batch: Batch, masks: Masks) -> None:
        models["held"][:] = batch.held
        move(models["rows"], models["held"], np.maximum(1 / (models["age"] + 1), 0.05))
        self._descend(models)
        self._rehouse(models)
        self._recentre(models)
        self._meet(models, batch)
        np.minimum(models["age"] + 1, MAX_AGE, out=models["age"])

    def absorb(self, own: Models, received: Models) -> None:
        """What is served is a moving mean of the received models, which evens out their noise."""
        own["receipts"] += 1
        fade = np.maximum(P.smooth / (own["receipts"] + P.smooth - 1), P.smooth_min)
        move(own["served"], received["slots"], fade)
        move(own["served_origin"], received["origin"], fade)
        super().absorb(own, received | {"rows": np.minimum(received["rows"], 4 * own["rows"] + 1)})

    def outgoing(self, models: Models, senders: Array, receivers: Array, masks: Masks) -> Models:
        slots, held, pace = models["slots"], models["held"], self._pace(models)
        pull = models["pull"] * per_model(held, slots)
        pull += per_model(held > 0, slots) * camouflage.noise(
            masks, senders, receivers, slots, models["served"][:, :, SHARE], pull[:, :, SHARE],
            np.exp(models["log_radius"]), models["entry"], self.shape.dense)
        pull *= self._slots
        pull[:, :, SHARE:] -= per_model(held, slots) * slots[:, :, SHARE:]
        rows = np.maximum(models["rows"], np.maximum(held / 8, 1))
        models["velocity"] += pull * per_model(2 * pace**2 / rows, pull)

        # A lasting offset could grow the radius for ever, so this noise is a factor.
        factor = np.square(masks.between(receivers, senders, models["misfit"].shape[1:]))
        misfit = models["misfit"] * (1 + (factor - 1) / np.maximum(held, 1)[:, None])
        rate = P.rrate / 2 * pace * np.minimum(held / rows, 2)
        models["log_radius"] += rate[:, None] * (np.minimum(misfit, 9) - 1)
        return super().outgoing(models, senders, receivers, masks)

    def sound(self, received: Models) -> Array:
        # Every test is one that NaN fails.
        age = received["age"]
        sound = (age >= 0) & (age <= MAX_AGE) & (received["rows"] >= 0)
        for array in received.values():
            sound &= _largest(array) <= LIMIT
        for name in ("slots", "velocity"):
            sound &= _largest(received[name][:, :, SHARE:]) <= 20 * self._slots
        return sound & (_largest(received["log_radius"]) <= np.log(LIMIT))

    def near(self, own: Models, received: Models) -> Array:
        """Slots with rows must agree to within some radii, and the others must be in sight."""
        tolerance = P.tol * (1 + 50 / (np.minimum(own["age"], received["age"]) + 10))
        radius = np.linalg.norm(np.exp(own["log_radius"], dtype=float), axis=1)
        shift = np.subtract(received["slots"], own["slots"], dtype=float)
        shift[:, :, : self.shape.dense] += (received["origin"] - own["origin"])[:, None]
        push = received["velocity"].astype(float)
        apart = np.vecdot(shift[:, :, PLACE], shift[:, :, PLACE])
        apart += 4 * np.vecdot(push[:, :, PLACE], push[:, :, PLACE])
        counts = np.square(shift[:, :, SHARE:]) + 4 * np.square(push[:, :, SHARE:])
        weights = np.clip(own["served"][:, :, SHARE] - P.starved, 0, 1)
        sight = radius + np.sqrt(self._width) * _largest(own["slots"][:, :, PLACE])
        return (
            (np.sqrt((weights * apart).mean(axis=1)) <= tolerance * radius)
            & (np.sqrt(apart.max(axis=1)) <= tolerance * sight)
            & (np.sqrt(counts.mean(axis=(1, 2))) <= tolerance)
            & (_largest(received["log_radius"] - own["log_radius"]) <= tolerance)
            & (received["age"] <= 2 * own["age"] + 16)
        )

    def publish(self, models: Models) -> Models:
        """Sorted along a public direction, so that nodes give a cluster the same number."""
        served = models["served"]
        weights = np.maximum(served[:, :, SHARE] - P.cut, 1e-4)
        centroids = ward.condense(served[:, :, PLACE], weights, self.shape.outputs).astype(float)
        order = np.argsort(centroids @ _pattern(1, self._width)[0], axis=1)
        centroids[:, :, : self.shape.dense] += models["served_origin"][:, None]
        return {"centroids": np.take_along_axis(centroids, order[:, :, None], axis=1)}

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
        """About the part of its way that a slot goes in a step.

        The fewer rows a slot gets from one node, the more steps it must average over.
        """
        gain = P.gain * np.maximum(models["rows"], 1) ** P.rp / self._slots
        fading = np.maximum(1 / (1 + models["age"] / P.half), P.floor)
        return np.sqrt(fading * np.minimum(gain, P.cap))

    def _descend(self, models: Models) -> None:
        slots, velocity = models["slots"], models["velocity"]
        shares = np.maximum(models["served"][:, :, SHARE, None], P.pre)
        slots[:, :, PLACE] += velocity[:, :, PLACE] / shares
        slots[:, :, SHARE:] += P.sg * velocity[:, :, SHARE:]
        velocity *= per_model(1 - P.damp * self._pace(models), velocity)

    def _rehouse(self, models: Models) -> None:
        """Draw each starved slot towards a costly one, which the two then split between them."""
        slots, served = models["slots"], models["served"]
        model, slot = np.nonzero(served[:, :, SHARE] < P.starved)
        lots = -np.log(_pattern(self._slots, self._slots)[slot])
        host = (np.square(np.maximum(served[model, :, COST], 0)) / lots).argmax(axis=1)
        hunger = np.minimum(1 - served[model, slot, SHARE] / P.starved, 1)
        way = slots[model, host, PLACE] - slots[model, slot, PLACE]
        slots[model, slot, PLACE] += way * (P.spring * hunger * self._pace(models)[model])[:, None]

    def _recentre(self, models: Models) -> None:
        """Keep the origin among the slots, and every radius large enough to grow again."""
        dense, log_radius = self.shape.dense, models["log_radius"]
        places = models["slots"][:, :, :dense]
        middle = places.mean(axis=1)
        places -= middle[:, None]
        models["origin"] += middle
        least = np.maximum(log_radius.max(axis=1, keepdims=True) - 20, -np.log(MAX_MAGNITUDE))
        np.maximum(log_radius, least, out=log_radius)
        least = np.log(np.maximum(np.abs(places).max(axis=1) / 1000, 1 / LIMIT))
        np.maximum(log_radius[:, :dense], least, out=log_radius[:, :dense])

    def _meet(self, models: Models, batch: Batch) -> None:
        """Note the mean pull of the node's rows, each on its nearest slot, and their misfit."""
        dense, sparse, slots = self.shape.dense, batch.rows.sparse, models["slots"]
        model = batch.repeat(np.arange(len(slots)))
        radius = np.exp(models["log_radius"], dtype=float)[model]
        x = batch.rows.dense - models["origin"][model]
        wild = np.abs(x) > WILD * radius.max(axis=1, keepdims=True)
        present = ~(np.isnan(x) | wild)
        x = np.where(present, x, 0)

        places, hashed = slots[:, :, :dense].astype(float), slots[:, :, dense:SHARE]
        squares = _products(np.square(places), present, batch) - 2 * _products(places, x, batch)
        if self.shape.sparse:
            length = sparse.row_sums(np.square(sparse.values, dtype=float))
            apart = np.vecdot(hashed, hashed, dtype=float)[model] + length[:, None]
            apart -= 2 * batch.scores(hashed, x[:, :0])
            squares += apart
        slot = squares.argmin(axis=1)

        z = np.clip((x - places[model, slot]) * present / radius[:, :dense], -CLIP, CLIP)
        # A wild value widens the radius a little: only if most rows have one does it catch up.
        misfit = np.where(present, z * z, 1 + wild)
        weight = ~wild.any(axis=1) / batch.counts[model]
        pull = models["pull"]
        pull[:] = 0
        if self.shape.sparse:
            far = np.maximum(apart[np.arange(len(slot)), slot], 0) / np.square(radius[:, -1])
            misfit = np.column_stack([misfit, np.where(far > WILD**2, 2, np.minimum(far, CLIP**2))])
            weight *= far <= WILD**2
            force = weight * CLIP / np.sqrt(np.maximum(far, CLIP**2))
            np.add.at(pull[:, :, SHARE], (model, slot), force)
            pull[:, :, dense:SHARE] = -pull[:, :, SHARE, None] * hashed
            pull[:, :, SHARE] = 0
            row = sparse.row_of_entry
            np.add.at(pull, (model[row], slot[row], dense + sparse.indices), force[row] * sparse.values)
            entry = np.sqrt(length / np.maximum(sparse.lengths, 1))
            models["entry"][:] = batch.mean(np.minimum(entry, CLIP * radius[:, -1]))
        cost = np.minimum(np.vecdot(misfit, np.square(radius)) / np.vecdot(radius, radius), 9)
        np.add.at(pull[:, :, :dense], (model, slot), weight[:, None] * z * radius[:, :dense])
        np.add.at(pull[:, :, SHARE], (model, slot), weight)
        np.add.at(pull[:, :, COST], (model, slot), weight * cost)
        models["misfit"][:] = batch.mean(misfit)


def _products(tables: Array, x: Array, batch: Batch) -> Array:
    """Each row times each line of its model's table, without a copy of the table for each row."""
    filled = np.arange(batch.counts.max(initial=0)) < batch.counts[:, None]
    padded = np.zeros((*filled.shape, x.shape[1]))
    padded[filled] = x
    return (padded @ tables.mT)[filled]


def _largest(array: Array) -> Array:
    return np.abs(flat(array)).max(axis=1, initial=0)


@cache
def _pattern(lines: int, columns: int) -> Array:
    """Numbers between 0 and 1 that look random, and are the same on every node."""
    digest = hashlib.shake_128(b"gossiplearn k-means").digest(2 * lines * columns)
    return (np.frombuffer(digest, "<u2").reshape(lines, columns) + 0.5) / 65536
