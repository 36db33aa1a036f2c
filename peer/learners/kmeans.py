"""k-means by gossip."""

import numpy as np

from peer.learners.base import Answer, Learner, Models, Task, flat
from peer.learners.batch import Batch, linear_scores
from peer.learners.masks import Masks
from peer.learners.rows import Array, Rows


class KMeans(Learner):
    """Centroids in the data's own units."""

    task = Task.CLUSTER
    needs_census = True

    def blank(self, count: int) -> Models:
        shape = (count, self.shape.outputs, self.shape.dense + self.shape.sparse)
        return {"age": np.zeros(count), "centroids": np.zeros(shape)}

    def update(self, models: Models, batch: Batch, masks: Masks) -> None:
        raise NotImplementedError

    def direction(self, models: Models) -> Array:
        return flat(models["centroids"])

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
