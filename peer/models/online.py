"""Learners in the manner of the 2011 paper: each passing model is updated with the node's rows."""

from abc import abstractmethod

import numpy as np

from peer.models.base import Models, Predictor, flat, move, throughout
from peer.models.batch import Batch
from peer.rows import Array


class Learner(Predictor):
    """Nothing is scaled and nothing is hidden: a model before and after an update shows the rows.

    A subclass needs `blank`, `update` and `scores`. Every method is handed a stack of models.
    """

    @abstractmethod
    def blank(self, count: int) -> Models:
        """Models that know nothing. One field is "age", a float that counts updates."""

    @abstractmethod
    def update(self, models: Models, batch: Batch, rng: np.random.Generator) -> None:
        """Improve each model, in place, with the rows of its node."""

    def merge(self, own: Models, received: Models) -> None:
        """Average every field of `received` into `own`, in place and weighted by age."""
        share = (received["age"] + 1) / (received["age"] + own["age"] + 2)
        for name, array in received.items():
            move(own[name], array, share)

    def sound(self, received: Models) -> Array:
        """Which models could have been learnt at all. The others are dropped."""
        sound = received["age"] >= 0
        for array in received.values():
            sound &= throughout(np.isfinite(array))
        return sound

    def near(self, own: Models, received: Models) -> Array:
        """Which models are as close to the node's own as honest ones are."""
        return np.ones(len(own["age"]), bool)

    def direction(self, models: Models) -> Array:
        """One vector a model, whose cosine with another's says how alike they are."""
        return flat(models["weights"])

    def publish(self, models: Models) -> Models:
        """The part that prediction needs."""
        return {name: array for name, array in models.items() if name != "age"}

    def untrained(self) -> Models:
        return self.publish(self.blank(1))
