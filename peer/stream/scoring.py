"""A model's loss on a test file of any length."""

import math
from itertools import chain

from peer.data import Config, Reading, read_chunks
from peer.errors import InputError
from peer.files import name_of
from peer.model import Model
from peer.rows import Task

# Scoring makes a number for each row and cluster or class. So many at a time fit the cache.
SCORES_AT_ONCE = 1 << 18


class HeldOut:
    """A test file. Its start is read at once, so that a wrong one shows before a long run."""

    def __init__(self, path: str, config: Config, reading: Reading) -> None:
        chunks = read_chunks(path, config, reading=reading)
        first = next(chunks, None)
        if first is None:
            raise InputError(f"{name_of(path)} has no rows")
        self._chunks = chain([first], chunks)

    def loss(self, model: Model) -> float:
        """The error, the RMSE or the inertia. This uses the file up."""
        learner = model.config.make_learner()
        step = max(SCORES_AT_ONCE // learner.shape.outputs, 256)
        power = 2 if learner.task is Task.REGRESS else 1
        total, count = 0.0, 0
        for chunk in self._chunks:
            for start in range(0, len(chunk), step):
                rows = chunk[start : start + step]
                loss = learner.loss(model.answer(rows), rows)
                total += loss if learner.task is Task.CLUSTER else len(rows) * loss**power
                count += len(rows)
        return total if learner.task is Task.CLUSTER else math.pow(total / count, 1 / power)
