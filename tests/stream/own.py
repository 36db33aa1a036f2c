"""Learners of a user's own, which have no kernel."""

import numpy as np

from peer.models import GradientLearner, Learner
from peer.rows import Task


class Network(GradientLearner):
    def initial(self, rng):
        inner = rng.normal(0, self.inputs**-0.5, (self.inputs, 32))
        return {"inner": inner, "outer": rng.normal(0, 0.1, (32, self.outputs))}

    def forward(self, parameters, x):
        return np.maximum(x @ parameters["inner"], 0) @ parameters["outer"]

    def backward(self, parameters, x, slopes):
        hidden = np.maximum(x @ parameters["inner"], 0)
        inner = x.mT @ (slopes @ parameters["outer"].mT * (hidden > 0))
        return {"inner": inner, "outer": hidden.mT @ slopes}


class Curve(Network):
    task = Task.REGRESS


class Perceptron(Learner):
    def blank(self, count):
        return {"age": np.zeros(count), "weights": np.zeros((count, 1, self.shape.dense + 1))}

    def update(self, models, batch, rng):
        x, y = with_bias(batch.rows), self.signs(batch.rows.y)
        batch.add_mean(models["weights"], y * (y * batch.scores(models["weights"], x) < 1), x)
        models["age"] += 1

    def scores(self, published, rows):
        return np.einsum("rd,mod->rmo", with_bias(rows), published["weights"])


def with_bias(rows):
    return np.column_stack([rows.dense, np.ones(len(rows))])
