"""P2Pegasos, as published by Ormándi, Hegedűs and Jelasity (Euro-Par 2011)."""

import numpy as np

from peer.models.base import Models, lengths, per_model
from peer.models.batch import Batch, linear_scores
from peer.models.online import Learner
from peer.rows import Array, Rows

LAMBDA = 1e-4


class Pegasos(Learner):
    """A linear SVM with no bias, no scaling and no privacy: its first message is the row.

    Several rows make one step along their mean subgradient, and several classes are learnt one
    against the rest.
    """

    merges_by_default = False

    def blank(self, count: int) -> Models:
        width = self.shape.dense + self.shape.sparse
        weights = np.zeros((count, self.outputs, width), np.float32)
        return {"age": np.zeros(count), "weights": weights}

    def update(self, models: Models, batch: Batch, rng: np.random.Generator) -> None:
        """t ← t + 1; η = 1/(λt); w ← (1 − ηλ)w, plus ηyx if y⟨w, x⟩ < 1 held before."""
        weights, x, y = models["weights"], _filled(batch.rows), self.signs(batch.rows.y)
        stepping = batch.counts > 0
        models["age"] += stepping
        eta = stepping / (LAMBDA * np.maximum(models["age"], 1))
        violated = y * batch.scores(weights, x) < 1
        weights *= per_model(1 - eta * LAMBDA, weights)
        batch.add_mean(weights, batch.repeat(per_model(eta, y)) * y * violated, x)

    def merge(self, own: Models, received: Models) -> None:
        """Average the weights and keep the larger age, as in the authors' 2013 follow-up."""
        own["weights"] += received["weights"]
        own["weights"] *= 0.5
        np.maximum(own["age"], received["age"], out=own["age"])

    def near(self, own: Models, received: Models) -> Array:
        """Turns away only the absurd, so that an honest network computes what was published."""
        ours, theirs = lengths(own["weights"]), lengths(received["weights"])
        return ((theirs <= 1e6 * ours) | (ours == 0)) & (received["age"] <= 1e3 * (own["age"] + 1))

    def scores(self, published: Models, rows: Rows) -> Array:
        return linear_scores(published["weights"], _filled(rows), rows)


def _filled(rows: Rows) -> Array:
    """The dense block, with 0 for a gap."""
    x = rows.dense.astype(np.float32)
    np.putmask(x, np.isnan(x), 0)
    return x
