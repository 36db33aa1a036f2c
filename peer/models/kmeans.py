"""k-means, as descent on the inertia.

Lloyd's algorithm with only k centroids rarely finds every cluster. So a model has spare centroids,
which are joined into k when it is published. All nodes start from the same ones, so models merge
by averaging. docs/learners.md explains the method.
"""

import math
from dataclasses import replace

import numpy as np

from peer import tuning
from peer.errors import InputError
from peer.models import ward
from peer.models.base import Answer, Models, lengths
from peer.models.batch import Batch, linear_scores
from peer.models.gradient import GradientLearner, shrinkage, standardise
from peer.rows import Array, Rows, Shape, Sparse, Task

MAX_CLUSTERS = 1000
_ROWS_A_CENTROID = 8  # The default `min_batch`.
_LOG_RANGE = 6  # Of a radius. Narrow numbers could not place a centroid more finely.
_MOST_SPARE = 64  # Joining costs the square of all centroids for each.


class KMeans(GradientLearner):
    """Distances are in the data's own units, though centroids are kept in standardised ones.

    Beside its place, each centroid has its share of the rows and of the inertia. The radius is a
    row's usual offset from its centroid, in each dense column and in the whole hashed block.
    """

    task = Task.CLUSTER
    penalty = 0

    def __init__(self, shape: Shape, merge: str | None = None) -> None:
        super().__init__(shape, merge)
        self._size = shape.outputs + min(tuning.SPARE_CENTROIDS * shape.outputs, _MOST_SPARE)
        self._width = shape.dense + shape.sparse
        self._radii = shape.dense + bool(shape.sparse)
        hashed = tuning.SPARSE_GAIN**2 if shape.sparse else 0
        self._usual = math.sqrt(shape.dense + hashed)  # The length of an offset, in radii.

    @property
    def clip(self) -> float:
        """The offset, the share, the cost and the radii each have their bound."""
        return math.hypot(tuning.REACH * self._usual, 1, 2, 1.5 * math.sqrt(self._radii))

    def check(self) -> None:
        if self.shape.outputs > MAX_CLUSTERS:
            raise InputError(
                f"k is {self.shape.outputs:,}, and gossip finds {MAX_CLUSTERS:,} clusters at most: "
                "lower it, or use gossiplearn stream"
            )

    def initial(self, rng: np.random.Generator) -> Models:
        places = rng.uniform(-1, 1, (self._size, self._width))
        places[:, : self.shape.dense] *= math.sqrt(3)  # For a variance of 1, like the rows'.
        places[:, self.shape.dense :] /= self._width
        even = np.full(self._size, 1 / self._size)
        return {
            "places": places,
            "shares": even,
            "costs": even / 2,
            "log_radius": np.full(self._radii, -0.5),
        }

    def forward(self, parameters: Models, x: Array) -> Array:
        raise NotImplementedError("k-means has a gradient of its own")

    def backward(self, parameters: Models, x: Array, slopes: Array) -> Models:
        raise NotImplementedError("k-means has a gradient of its own")

    def gradient(self, weights: Array, batch: Batch, scaling: Models, population: Array) -> Array:
        """Each row pulls at its nearest centroid, in radii, and counts towards it."""
        model, dense, sparse = self.named(weights), self.shape.dense, batch.rows.sparse
        mean, scale = batch.broadcast(scaling["mean"]), batch.broadcast(scaling["scale"])
        z = standardise(batch.rows.dense, mean, scale, self.cutoff)
        metric = self._metric(scaling["scale"])
        present = ~np.isnan(batch.rows.dense) * batch.broadcast(metric[:, :dense])
        owners = batch.repeat(np.arange(len(weights)))
        nearest, apart = self._nearest(model["places"], batch, z, present, metric, population)

        radius = batch.repeat(_radius(model))
        offsets = np.column_stack([z - model["places"][owners, nearest, :dense], apart])
        offsets = offsets[:, : self._radii] / radius
        offsets[:, :dense] *= ~np.isnan(batch.rows.dense)
        sizes = np.minimum(np.square(offsets), tuning.REACH**2)
        parts = batch.broadcast(metric[:, : self._radii]) * np.square(radius)
        cost = np.vecdot(sizes, parts) / np.maximum(parts.sum(axis=1), 1e-30) / 2
        offsets[:, dense:] *= tuning.SPARSE_GAIN
        pull = shrinkage(lengths(offsets), tuning.REACH * self._usual)

        total = np.zeros_like(weights)
        found, at = self.named(total), (owners, nearest)
        np.add.at(found["places"][:, :, :dense], at, -pull[:, None] * offsets[:, :dense])
        np.add.at(found["shares"], at, -1)
        np.add.at(found["costs"], at, -cost)
        if self.shape.sparse:
            pull *= tuning.SPARSE_GAIN / radius[:, -1]
            pulled, rows = np.zeros_like(found["shares"]), sparse.row_of_entry
            np.add.at(pulled, at, pull)
            found["places"][:, :, dense:] = pulled[:, :, None] * model["places"][:, :, dense:]
            entries = owners[rows], nearest[rows], dense + sparse.indices
            np.add.at(found["places"], entries, -pull[rows] * sparse.values)
        total /= np.maximum(batch.counts, 1)[:, None]
        found["log_radius"][:] = batch.mean((1 - sizes) / 2)
        return total

    def direction(self, weights: Array, gradient: Array, spread: Array) -> Array:
        """A step of 1 would be Lloyd's. A centroid that nobody needs heads for a costly one."""
        steps = gradient.copy()
        model, step = self.named(weights), self.named(steps)
        shares, costs = (np.maximum(model[name], 0) for name in ("shares", "costs"))
        radius = _radius(model)[:, None]
        step["places"] /= np.maximum(shares, 2 * tuning.STARVED / self._size)[:, :, None]
        step["places"][:, :, : self.shape.dense] *= radius[:, :, : self.shape.dense]
        step["places"][:, :, self.shape.dense :] *= radius[:, :, -1:] / tuning.SPARSE_GAIN
        for name in ("shares", "costs"):
            step[name] += model[name]
        step["log_radius"] *= (model["log_radius"] > -_LOG_RANGE) | (step["log_radius"] < 0)

        need = np.maximum(shares, costs / np.maximum(costs.sum(axis=1, keepdims=True), 1e-9))
        hunger = np.maximum(1 - need * self._size / tuning.STARVED, 0)
        hosts = np.take_along_axis(model["places"], _resample(costs)[:, :, None], axis=1)
        step["places"] += hunger[:, :, None] * (model["places"] - hosts)
        return steps * np.float32(tuning.LLOYD)

    def rebase(self, weights: Array, shift: Array, stretch: Array) -> None:
        places = self.named(weights)["places"][:, :, : self.shape.dense]
        kept = stretch > 0
        places -= (shift * kept)[:, None]
        places /= np.where(kept, stretch, 1)[:, None]

    def publish(self, weights: Array, mean: Array, scale: Array) -> Models:
        """Sorted along a public direction, so that nodes give a cluster the same number."""
        model, dense = self.named(weights), self.shape.dense
        places = model["places"].astype(np.float64)
        units = self._units(scale)
        places[:, :, :dense] *= units[:, None]
        # A share near 0 is mostly noise, and its centroid may be anywhere.
        shares = np.maximum(model["shares"] * self._size, 0.01).astype(np.float64)
        centroids = ward.condense(places, shares**3 / (shares**2 + tuning.STARVED**2), self.outputs)
        order = np.argsort(centroids @ (2 + self._initial["places"][0]), axis=1)
        centroids[:, :, :dense] *= (scale / np.where(units > 0, units, 1))[:, None]
        centroids[:, :, :dense] += mean[:, None]
        return {"centroids": np.take_along_axis(centroids, order[:, :, None], axis=1)}

    def untrained(self) -> Models:
        return {"centroids": np.zeros((1, self.outputs, self._width))}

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

    def _units(self, scale: Array) -> Array:
        """The distance that one deviation of each column makes."""
        return scale

    def _metric(self, scale: Array) -> Array:
        """What a squared offset counts in each dense column and in the hashed block, up to 1."""
        units = np.column_stack([self._units(scale), np.full(len(scale), bool(self.shape.sparse))])
        return np.square(units / np.maximum(units.max(axis=1, keepdims=True), 1e-35))

    def _nearest(
        self,
        places: Array,
        batch: Batch,
        z: Array,
        present: Array,
        metric: Array,
        population: Array,
    ) -> tuple[Array, Array]:
        """Each row's centroid, and its distance from that in the hashed block.

        A centroid of one row would show it, so spare ones take part only as rows allow.
        """
        dense, rows = self.shape.dense, batch.rows
        plain = Batch(
            Rows(z, Sparse.empty(len(z)), rows.y), batch.counts, batch.held, batch.one_each
        )
        squares = np.square(places)
        hashed = batch.repeat(squares[:, :, dense:].sum(axis=2)) + rows.sparse.squares()[:, None]
        hashed -= 2 * batch.scores(places[:, :, dense:], z[:, :0])
        distances = plain.scores(squares, present) - 2 * plain.scores(places, present * z)
        distances += hashed * batch.broadcast(metric[:, -1:])
        active = np.maximum(population / _ROWS_A_CENTROID, self.outputs)
        distances[np.arange(self._size) >= batch.repeat(active)[:, None]] = np.inf
        nearest = distances.argmin(axis=1)
        return nearest, np.sqrt(np.maximum(hashed[np.arange(len(z)), nearest], 0), dtype=np.float32)


class StandardisedKMeans(KMeans):
    """Distances are in each column's deviations. Centroids are still published in its units."""

    def publish(self, weights: Array, mean: Array, scale: Array) -> Models:
        return super().publish(weights, mean, scale) | {"scale": scale.astype(np.float64)}

    def untrained(self) -> Models:
        return super().untrained() | {"scale": np.zeros((1, self.shape.dense))}

    def scores(self, published: Models, rows: Rows) -> Array:
        scale, centroids = published["scale"][-1], published["centroids"][-1:].copy()
        factors = 1 / np.where(scale > 0, scale, np.inf)
        centroids[:, :, : self.shape.dense] *= factors
        return super().scores({"centroids": centroids}, replace(rows, dense=rows.dense * factors))

    def _units(self, scale: Array) -> Array:
        return np.sign(scale)


def _radius(model: Models) -> Array:
    return np.exp(np.clip(model["log_radius"], -_LOG_RANGE, _LOG_RANGE))


def _resample(weights: Array) -> Array:
    """For each line, as many of its places, in proportion to their weights: systematically."""
    lines, size = weights.shape
    ends = np.cumsum(weights + 1e-9, axis=1, dtype=np.float64)
    ends = ends / ends[:, -1:] + np.arange(lines)[:, None]
    points = (np.arange(size) * 0.618034 + 0.5) % 1 + np.arange(lines)[:, None]
    return np.searchsorted(ends.ravel(), points) % size
