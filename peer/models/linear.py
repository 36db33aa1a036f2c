"""The linear models: `svm`, `logistic` and `regression`."""

import numpy as np

from peer import tuning
from peer.models import losses
from peer.models.base import Models, lengths
from peer.models.batch import Batch, linear_scores
from peer.models.gradient import GradientLearner, shrinkage
from peer.rows import Array, Rows, Task


class Linear(GradientLearner):
    """`forward` and `backward` define it. The rest says the same without filling in the zeros."""

    def initial(self, rng: np.random.Generator) -> Models:
        return {"weights": np.zeros((self.outputs, self.inputs))}

    def forward(self, parameters: Models, x: Array) -> Array:
        return x @ parameters["weights"].mT

    def backward(self, parameters: Models, x: Array, slopes: Array) -> Models:
        return {"weights": slopes.mT @ x}

    def clipped(self, weights: Array, batch: Batch, target: Array) -> Array:
        """A row's gradient is slopes ⊗ row, and so its length is the product of theirs."""
        matrices, x = weights.reshape(len(weights), self.outputs, -1), batch.rows.dense
        slopes = self.slopes(batch.scores(matrices, x), target)
        squares = np.vecdot(x, x) + batch.rows.sparse.squares()
        slopes *= shrinkage(lengths(slopes) * np.sqrt(squares), self.clip)[:, None]
        gradient = np.zeros_like(matrices)
        batch.add_mean(gradient, slopes, x)
        return gradient.reshape(weights.shape)

    def batch_scores(self, weights: Array, batch: Batch) -> Array:
        return batch.scores(self.named(weights)["weights"], batch.rows.dense)

    def rebase(self, weights: Array, shift: Array, stretch: Array) -> None:
        matrices, dense = self.named(weights)["weights"], self.shape.dense
        if self.task is Task.CLASSIFY:  # Its values were cut off, so weights must not extrapolate.
            shift, stretch = 0 * shift, np.minimum(stretch, 1)
        columns, bias = matrices[:, :, :dense], matrices[:, :, dense]
        bias += np.vecdot(columns, shift[:, None, :dense])
        columns *= stretch[:, None, :dense]
        if self.task is Task.REGRESS:
            bias -= shift[:, -1:]
            matrices /= np.where(stretch[:, -1] > 0, stretch[:, -1], np.inf)[:, None, None]

    def publish(self, weights: Array, mean: Array, scale: Array) -> Models:
        """The gain goes into the weights, so that a saved model needs no tuned number."""
        published = super().publish(weights.copy(), mean, scale)
        published["weights"][:, :, self.shape.dense + 1 :] *= tuning.SPARSE_GAIN
        return published

    def standard_scores(self, published: Models, z: Array, rows: Rows) -> Array:
        features = self.features(z, rows, gain=1)
        return linear_scores(published["weights"], features.dense, features)


class Svm(Linear):
    """A linear support vector machine."""

    slope = losses.hinge

    def decay(self, population: Array) -> Array:
        """With few rows for each weight, noise would swamp them. Labels bear shrinking well."""
        scarcity = np.minimum(len(self.first) / population, tuning.SVM_PENALTY)
        return (self.penalty + scarcity) / population


class Logistic(Linear):
    """Logistic regression, multinomial for more than two classes."""


class Regression(Linear):
    """Least squares. The target is standardised like one more column."""

    task = Task.REGRESS
