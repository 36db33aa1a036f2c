"""The rows that a batch of nodes trains on, and the linear algebra between them and the models."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from peer.rows import Array, Holdings, Rows, bounds_of, spans
from peer.tuning import BATCH_ROWS

NUMBERS_AT_ONCE = 2**20
"""Work that grows with both the rows and the model is done in parts of this size."""


@dataclass(frozen=True, slots=True)
class Batch:
    """Model i meets `counts[i]` consecutive rows, out of the `held[i]` that its node has."""

    rows: Rows
    counts: Array
    held: Array
    one_each: bool
    """With one row a node there is nothing to repeat or to sum."""

    @staticmethod
    def draw(
        holdings: Holdings, nodes: Array, rng: np.random.Generator, most: int = BATCH_ROWS
    ) -> "Batch":
        """The rows of these nodes, or from each a random draw of `most`."""
        starts, held = holdings.bounds[nodes], holdings.sizes(nodes)
        if not np.count_nonzero(held != 1):
            return Batch(holdings.rows[starts], held, held, one_each=True)
        counts = np.minimum(held, most)
        large = counts < held
        shares = rng.random((np.count_nonzero(large), most))
        drawn = (starts[large, None] + (shares * held[large, None]).astype(np.intp)).ravel()
        if len(shares) == len(nodes):
            return Batch(holdings.rows[drawn], counts, held, one_each=False)
        picks = spans(starts, counts)
        picks[large.repeat(counts)] = drawn
        return Batch(holdings.rows[picks], counts, held, one_each=False)

    def parts(self, rows: int) -> Iterator["Batch"]:
        """Each model's rows in parts of about so many, interleaved in case they are sorted."""
        steps, starts = np.maximum(self.counts // rows, 1), bounds_of(self.counts)[:-1]
        for step in range(steps.max()):
            counts = -((step - self.counts) // steps) * (step < steps)
            places = spans(np.zeros_like(counts), counts) * steps.repeat(counts) + step
            yield replace(self, rows=self.rows[starts.repeat(counts) + places], counts=counts)

    def repeat(self, per_model: Array) -> Array:
        """Each row's model's value."""
        return per_model if self.one_each else per_model.repeat(self.counts, axis=0)

    def broadcast(self, per_model: Array) -> Array:
        """`repeat` for arithmetic with the rows, where a lone model's value needs no copies."""
        return per_model if len(per_model) == 1 else self.repeat(per_model)

    def mean(self, per_row: Array) -> Array:
        """The mean over each model's rows, and 0 where it has none."""
        if self.one_each:
            return per_row
        if len(self.counts) == 1 and per_row.ndim <= 2:  # A daemon's usual case, and far quicker.
            return np.ones((1, len(per_row)), np.float32) @ per_row / max(len(per_row), 1)
        means = np.zeros((len(self.counts), *per_row.shape[1:]), per_row.dtype)
        some = self.counts > 0
        if some.any():
            sums = np.add.reduceat(per_row, bounds_of(self.counts)[:-1][some])
            means[some] = (sums.T / self.counts[some]).T
        return means

    def scores(self, weights: Array, dense: Array) -> Array:
        """Each row's (dense, sparse) times its model's weights: (rows, outputs)."""
        width = dense.shape[1]
        if len(weights) == 1:
            scores = dense @ weights[0, :, :width].T
        elif self._are_few:
            pairs = zip(self._split(dense), weights[:, :, :width], strict=True)
            scores = np.concatenate([x @ matrix.T for x, matrix in pairs])
        else:  # Not einsum, which reads stray memory when the width is 0.
            scores = (self.repeat(weights[:, :, :width]) @ dense[:, :, None])[:, :, 0]
        sparse = self.rows.sparse
        if len(sparse.indices):
            models = self._model_of_entry()
            scores += sparse.row_sums(
                weights[models, :, width + sparse.indices] * sparse.values[:, None]
            )
        return scores

    def add_mean(self, weights: Array, factors: Array, dense: Array) -> None:
        """Add to each model's weights the mean over its rows of factors ⊗ (dense, sparse)."""
        width = dense.shape[1]
        if self._are_few:
            for matrix, f, x in zip(weights, self._split(factors), self._split(dense), strict=True):
                matrix[:, :width] += f.T @ x / max(len(x), 1)
        else:
            weights[:, :, :width] += self.mean(factors[:, :, None] * dense[:, None, :])
        sparse = self.rows.sparse
        if len(sparse.indices):
            models = self._model_of_entry()
            terms = factors[sparse.row_of_entry] * (sparse.values / self.counts[models])[:, None]
            _, outputs, stride = weights.shape
            lines = models[:, None] * outputs + np.arange(outputs)
            places = lines * stride + (width + sparse.indices[:, None])
            # Flat and of one type: only then does add.at take its fast path.
            flat = weights.reshape(-1, copy=False)
            np.add.at(flat, places.ravel(), terms.astype(flat.dtype).ravel())

    @property
    def _are_few(self) -> bool:
        """Whether a matrix product for each model beats a copy of its weights for each row."""
        return len(self.counts) == 1 or len(self.rows) > 16 * len(self.counts)

    def _split(self, per_row: Array) -> list[Array]:
        return [per_row[start:stop] for start, stop in pairwise(bounds_of(self.counts).tolist())]

    def _model_of_entry(self) -> Array:
        return np.repeat(self.repeat(np.arange(len(self.counts))), self.rows.sparse.lengths)


def linear_scores(weights: Array, dense: Array, rows: Rows) -> Array:
    """Every model's scores for every row's (dense, sparse): (rows, models, outputs)."""
    models, outputs, _ = weights.shape
    lines = weights.reshape(models * outputs, -1)
    width = dense.shape[1]
    scores = dense @ lines[:, :width].T
    if entries := len(rows.sparse.indices):
        step = max(NUMBERS_AT_ONCE * len(rows) // (entries * len(lines)), 1)
        for start in range(0, len(rows), step):
            sparse = rows.sparse if step >= len(rows) else rows[start : start + step].sparse
            terms = lines.take(width + sparse.indices, axis=1) * sparse.values
            scores[start : start + step] += sparse.row_sums(terms.T)
    return scores.reshape(len(rows), models, outputs)
