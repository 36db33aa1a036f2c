"""`mlp` and `mlp-regression`: fully connected layers with ReLU between them."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from peer import tuning
from peer.models.base import Models, flat
from peer.models.batch import Batch, linear_scores
from peer.models.deep import Deep
from peer.models.gradient import shrinkage
from peer.rows import Array, Rows, Shape, Task

DEFAULT_HIDDEN = (64,)


class Mlp(Deep):
    """A layer is a matrix (units, inputs). After the first, its last input is a 1 for the bias."""

    @classmethod
    def size(cls, shape: Shape) -> int:
        return sum(map(math.prod, cls(shape).layers.values()))

    @cached_property
    def layers(self) -> dict[str, tuple[int, int]]:
        """The name and shape of each matrix, from the first to that of the scores."""
        hidden = self.shape.hidden or DEFAULT_HIDDEN
        inputs = self.inputs, *(units + 1 for units in hidden)
        shapes = zip((*hidden, self.outputs), inputs, strict=True)
        return {f"layer{number}": shape for number, shape in enumerate(shapes, 1)}

    @cached_property
    def _gains(self) -> list[float]:
        """What keeps each layer's outputs as large as its inputs (He, Zhang, Ren and Sun, 2015)."""
        _, *later = self.layers.values()
        return [math.sqrt(2) / self.clip, *(math.sqrt(2 / inputs) for _, inputs in later)]

    @property
    def gains(self) -> dict[str, float]:
        return dict(zip(self.layers, self._gains, strict=True))

    def initial(self, rng: np.random.Generator) -> Models:
        """Hashed slots start at 0, so that a word that nobody has says nothing."""
        layers = {name: rng.standard_normal(shape) for name, shape in self.layers.items()}
        layers["layer1"][:, self.shape.dense + 1 :] = 0
        return layers

    def forward(self, parameters: Models, x: Array) -> Array:
        return self._passes(parameters, x)[1]

    def backward(self, parameters: Models, x: Array, slopes: Array) -> Models:
        found, inputs = {}, self._passes(parameters, x)[0]
        for name, gain, below in [*zip(self.layers, self._gains, inputs, strict=True)][::-1]:
            found[name] = gain * slopes.mT @ below
            if below is not x:
                slopes = (gain * slopes @ parameters[name] * (below > 0))[..., :-1]
        return found

    def _passes(self, parameters: Models, x: Array) -> tuple[list[Array], Array]:
        """Each layer's inputs, and the scores."""
        inputs = []
        for name, gain in self.gains.items():
            inputs.append(x)
            scores = gain * (x @ parameters[name].mT)
            x = _activate(scores)
        return inputs, scores

    def clipped(self, weights: Array, batch: Batch, target: Array) -> Array:
        """A row's gradient by a layer is slopes ⊗ inputs, so its length needs no such product."""
        matrices, x = list(self.named(weights).values()), batch.rows.dense
        inner = replace(batch, rows=Rows.of(x[:, :0]))  # Only the first layer meets hashed slots.
        batches, inputs = [batch, *[inner] * (len(matrices) - 1)], []
        for matrix, gain, rows in zip(matrices, self._gains, batches, strict=True):
            inputs.append(x)
            scores = gain * rows.scores(matrix, x)
            x = _activate(scores)

        slopes = [self._gains[-1] * self.slopes(scores, target)]
        for layer in range(len(matrices) - 1, 0, -1):
            below = inner.scores(matrices[layer].mT, slopes[0]) * (inputs[layer] > 0)
            slopes.insert(0, self._gains[layer - 1] * below[:, :-1])
        layers = list(zip(batches, slopes, inputs, strict=True))
        squares = sum(
            np.vecdot(s, s) * (np.vecdot(x, x) + rows.rows.sparse.squares())
            for rows, s, x in layers
        )
        factors = shrinkage(np.sqrt(squares), self.clip).astype(np.float32)[:, None]

        gradients = [np.zeros(matrix.shape, np.float32) for matrix in matrices]
        for gradient, (rows, s, x) in zip(gradients, layers, strict=True):
            rows.add_mean(gradient, s * factors, x)
        return np.hstack([flat(gradient) for gradient in gradients])

    def rebase(self, weights: Array, shift: Array, stretch: Array) -> None:
        first, *_, last = self.named(weights).values()
        dense = self.shape.dense
        first[:, :, dense] += np.vecdot(first[:, :, :dense], shift[:, None, :dense])
        first[:, :, :dense] *= stretch[:, None, :dense]
        if self.task is Task.REGRESS:
            last[:, :, -1] -= shift[:, -1:] / self._gains[-1]
            last /= np.where(stretch[:, -1] > 0, stretch[:, -1], np.inf)[:, None, None]

    def publish(self, weights: Array, mean: Array, scale: Array) -> Models:
        """The gains go into the weights, so that a saved model is plain matrices."""
        published = super().publish(weights.copy(), mean, scale)
        for name, gain in self.gains.items():
            published[name] *= gain
        published["layer1"][:, :, self.shape.dense + 1 :] *= tuning.SPARSE_GAIN
        return published

    def standard_scores(self, published: Models, z: Array, rows: Rows) -> Array:
        first, *later = (published[name] for name in self.layers)
        features = self.features(z, rows, gain=1)
        scores = linear_scores(first, features.dense, features).swapaxes(0, 1)
        for matrix in later:
            scores.clip(0, np.inf, out=scores)  # Four times as quick as np.maximum with a 0.
            scores = scores @ matrix[:, :, :-1].mT + matrix[:, None, :, -1]
        return scores.swapaxes(0, 1)


class MlpRegression(Mlp):
    """The target is standardised like one more column."""

    task = Task.REGRESS


def _activate(scores: Array) -> Array:
    """ReLU, and the 1 for the next layer's bias."""
    x = np.ones((*scores.shape[:-1], scores.shape[-1] + 1), scores.dtype)
    np.maximum(scores, 0, out=x[..., :-1])
    return x
