"""k-means by gossip."""

from functools import cache

import numpy as np

from peer.learners import ward
from peer.learners.base import Answer, Learner, Models, Task, flat, lengths, per_model
from peer.learners.batch import Batch, linear_scores
from peer.learners.masks import Masks
from peer.learners.rows import MAX_MAGNITUDE, Array, Rows, Shape
from peer.learners.scaling import CLIP, WILD

MAX_AGE = 1e6


class P:
    mult = 3
    gain = 0.25
    half = 100.0
    floor = 0.15
    cap = 0.1
    damp = 2.0
    sig = 1.0
    decoys = 3
    even = 0.1
    sigc = 0.7
    start = 0.7
    starved = 0.3
    spring = 0.3
    pre = 1.0
    smooth = 4.0
    smooth_min = 0.1
    rrate = 1.5
    cut = 0.1
    tol = 6.0
    sharp = 4


class KMeans(Learner):
    """Centroids in the data's own units."""

    task = Task.CLUSTER
    needs_census = True
    local = ("served", "served_origin", "receipts", "pull", "misfit", "held", "entry")

    def __init__(self, shape: Shape, merge: str | None = None) -> None:
        super().__init__(shape, merge)
        self._slots = shape.outputs + min(int((P.mult - 1) * shape.outputs), 64)
        self._width = shape.dense + shape.sparse

    def blank(self, count: int) -> Models:
        table = (count, self._slots, self._width + 1)
        radii = (count, self.shape.dense + bool(self.shape.sparse))
        return {
            **{
                n: np.zeros(count, np.float32) for n in ("age", "rows", "receipts", "held", "entry")
            },
            **{n: np.zeros((count, self.shape.dense)) for n in ("origin", "served_origin")},
            **{n: np.zeros(table, np.float32) for n in ("slots", "velocity", "served", "pull")},
            **{n: np.zeros(radii, np.float32) for n in ("log_radius", "misfit")},
        }

    def start(self, mean: Array, spread: Array) -> Models:
        models, dense = self.blank(len(mean)), self.shape.dense
        typical = np.sqrt(np.square(spread).sum(axis=1, keepdims=True) / max(dense, 1))
        radius = np.where(spread > 0, spread, np.where(typical > 0, typical / 10, 1))
        pattern = _pattern(self._slots, self._width)
        slots = models["slots"]
        slots[:, :, :dense] = P.start * radius[:, None] * pattern[:, :dense]
        slots[:, :, dense:-1] = pattern[:, dense:] * 0.1 / np.sqrt(max(self.shape.sparse, 1))
        slots[:, :, -1] = 1
        models["log_radius"][:, :dense] = np.log(np.maximum(radius, 1e-30))
        return models | {"origin": mean, "served_origin": mean.copy(), "served": slots.copy()}

    def update(self, models: Models, batch: Batch, masks: Masks) -> None:
        models["held"][:] = batch.held
        rows = models["rows"]
        rows += np.maximum(0.05, 1 / (models["age"] + 1)) * (models["held"] - rows)
        self._move(models)
        self._meet(models, batch)
        np.minimum(models["age"] + 1, MAX_AGE, out=models["age"])

    def _gain(self, models):
        fading = np.maximum(1 / (1 + models["age"] / P.half), P.floor)
        return fading * np.minimum(
            P.gain * np.sqrt(np.maximum(models["rows"], 1)) / self._slots, P.cap
        )

    def _move(self, models):
        slots, velocity, dense = models["slots"], models["velocity"], self.shape.dense
        gain = self._gain(models)
        shares = np.maximum(models["served"][:, :, -1:], 0)
        slots[:, :, :-1] += velocity[:, :, :-1] / np.maximum(shares, P.pre)
        slots[:, :, -1] += velocity[:, :, -1]
        velocity *= per_model(1 - P.damp * np.sqrt(gain), velocity)
        busy = shares**P.sharp + 1e-9
        target = busy.mT @ slots[:, :, :-1] / busy.sum(axis=1, keepdims=True)
        hunger = np.maximum(1 - shares / P.starved, 0) * per_model(P.spring * np.sqrt(gain), shares)
        slots[:, :, :-1] += hunger * (target - slots[:, :, :-1])
        middle = slots[:, :, :dense].mean(axis=1)
        slots[:, :, :dense] -= middle[:, None]
        models["origin"] += middle
        log_radius = models["log_radius"]
        np.maximum(
            log_radius, np.maximum(log_radius.max(axis=1, keepdims=True) - 20, -69), out=log_radius
        )

    def _meet(self, models, batch):
        dense, sparse = self.shape.dense, batch.rows.sparse
        slots = models["slots"]
        owner = batch.repeat(np.arange(len(slots)))
        radius = np.exp(models["log_radius"].astype(np.float64))[owner]
        x = batch.rows.dense - models["origin"][owner]
        wild = np.abs(x) > WILD * radius.max(axis=1, keepdims=True)
        present = ~(np.isnan(x) | wild)
        x = np.where(present, x, 0)
        c = batch.repeat(slots[:, :, :dense].astype(np.float64))
        gaps = (x[:, None] - c) * present[:, None]
        squares = np.vecdot(gaps, gaps)
        if self.shape.sparse:
            hashed = slots[:, :, dense:-1]
            apart = np.vecdot(hashed, hashed)[owner] - 2 * batch.scores(hashed, x[:, :0])
            apart = apart + sparse.row_sums(np.square(sparse.values, dtype=float))[:, None]
            squares += apart
        nearest = squares.argmin(axis=1)
        each = np.arange(len(x))
        gap = gaps[each, nearest]
        z = np.clip(gap / radius[:, :dense], -CLIP, CLIP)
        misfit = np.where(present, z * z, 1 + wild)
        chosen = (nearest[:, None] == np.arange(self._slots)).astype(np.float32)
        chosen[wild.any(axis=1)] = 0
        pull = models["pull"]
        pull[:] = 0
        pull[:, :, :dense] = batch.mean(
            chosen[:, :, None] * (z * radius[:, :dense]).astype(np.float32)[:, None]
        )
        pull[:, :, -1] = batch.mean(chosen)
        if self.shape.sparse:
            far = np.maximum(apart[each, nearest], 0) / radius[:, -1] ** 2
            misfit = np.column_stack([misfit, np.where(far > WILD**2, 2, np.minimum(far, CLIP**2))])
            chosen *= (CLIP / np.sqrt(np.maximum(far, CLIP**2)))[:, None]
            sums = np.zeros_like(hashed)
            batch.add_mean(sums, chosen, x[:, :0])
            pull[:, :, dense:-1] = sums - batch.mean(chosen)[:, :, None] * hashed
            entry = np.sqrt(
                sparse.row_sums(np.square(sparse.values, dtype=float))
                / np.maximum(sparse.lengths, 1)
            )
            models["entry"][:] = batch.mean(np.minimum(entry, CLIP * radius[:, -1]))
        models["misfit"][:] = batch.mean(misfit)

    def absorb(self, own: Models, received: Models) -> None:
        own["receipts"] += 1
        fade = np.maximum(P.smooth / (own["receipts"] + P.smooth - 1), P.smooth_min)
        for name, source in (("served", "slots"), ("served_origin", "origin")):
            step = received[source] - own[name]
            own[name] += step * per_model(fade, step)
        super().absorb(own, received | {"rows": np.minimum(received["rows"], 4 * own["rows"] + 1)})

    def outgoing(self, models: Models, senders: Array, receivers: Array, masks: Masks) -> Models:
        dense, slots, held = self.shape.dense, models["slots"], models["held"]
        D, M, W = P.decoys, self._slots, self._width
        noise = masks.between(senders, receivers, (2, D * M + (D + 1) * (W + 1)))
        radius = np.exp(models["log_radius"])
        chance = np.maximum(models["served"][:, :, -1], 0) + P.even
        chance /= chance.sum(axis=1, keepdims=True)
        race = np.square(noise[:, :, : D * M]).sum(axis=1).reshape(-1, D, M) / chance[:, None]
        where = (race.argmin(axis=2)[:, None] == np.arange(M)[:, None]).astype(np.float32)
        own = np.sqrt(models["pull"][:, :, -1:])
        noise = noise[:, :, D * M :].reshape(-1, 2, D + 1, W + 1)
        loud = np.sqrt(P.sig**2 + np.square(noise[:, 1, :, -1:]) * (np.arange(D + 1) > 0)[:, None])
        rows = np.ones((len(held), D + 1, W + 1), np.float32)
        rows[:, 0, -1] = 0
        rows[:, :, :dense] = loud * noise[:, 0, :, :dense] * radius[:, None, :dense]
        decoys = np.concatenate([own, where], axis=2) @ rows
        decoys[:, :, -1] -= D * chance
        noise = noise[:, :, :, :]
        pull = models["pull"] * per_model(held, slots) + decoys * per_model(held > 0, slots)
        pull *= self._slots
        pull[:, :, -1] -= held[:, None] * slots[:, :, -1]
        gain = self._gain(models)
        rows = np.maximum(models["rows"], np.maximum(held / 8, 1e-3))
        models["velocity"] += pull * per_model(2 * gain / np.maximum(rows, 1), pull)
        blur = 1 + (np.square(noise[:, 1, 0, : radius.shape[1]]) - 1) / np.maximum(held, 1)[:, None]
        misfit = np.minimum(models["misfit"] * blur, CLIP**2) - 1
        models["log_radius"] += (
            (P.rrate * np.sqrt(gain) * np.minimum(held / rows, 2))[:, None]
            * np.minimum(misfit, 8)
            / 2
        )
        return super().outgoing(models, senders, receivers, masks)

    def sound(self, received: Models) -> Array:
        limit = 100 * MAX_MAGNITUDE
        sound = (received["age"] >= 0) & (received["age"] <= MAX_AGE) & (received["rows"] >= 0)
        for array in received.values():
            sound &= (np.abs(flat(array)) <= limit).all(axis=1)
        return sound & (np.abs(received["log_radius"]) <= np.log(limit)).all(axis=1)

    def near(self, own: Models, received: Models) -> Array:
        return received["age"] <= 2 * own["age"] + 16

    def publish(self, models: Models) -> Models:
        served = models["served"]
        weights = np.maximum(served[:, :, -1] - P.cut, 1e-4)
        centroids = ward.condense(served[:, :, :-1], weights, self.shape.outputs).astype(np.float64)
        order = np.argsort(centroids @ _pattern(1, self._width)[0], axis=1)
        centroids[:, :, : self.shape.dense] += models["served_origin"][:, None]
        return {"centroids": np.take_along_axis(centroids, order[:, :, None], axis=1)}

    def direction(self, models: Models) -> Array:
        return flat(models["slots"][:, :, :-1]).astype(np.float64)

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


@cache
def _pattern(points: int, columns: int) -> Array:
    """Points that fill a cube evenly, with mean 0 and variance 1: the same on every node."""
    steps = np.sqrt(np.arange(columns) * 4 + 2.0) % 1
    if columns <= 3:
        root = 2.0
        for _ in range(40):
            root = (1 + root) ** (1 / (columns + 1))
        steps = root ** -np.arange(1.0, columns + 1)
        return (np.outer(np.arange(1, points + 1), steps) % 1 - 0.5) * np.sqrt(12)
    return (np.random.default_rng(0).random((points, columns)) - 0.5) * np.sqrt(12)
