"""A model's quality on a test file of any length."""

from itertools import chain

from peer.data import Config, Reading, read_chunks
from peer.errors import InputError
from peer.files import name_of
from peer.model import Model
from peer.models import GradientLearner
from peer.rows import Task
from peer.stream.tally import Quality, Tally, tested_by
from peer.stream.team import Team

# Scoring makes a number for each row and cluster or class. So many at a time fit the cache.
SCORES_AT_ONCE = 1 << 18

SAMPLE_ROWS = 250_000  # For the log loss and the AUC.


class HeldOut:
    """A test file. Its start is read at once, so that a wrong one shows before a long run."""

    def __init__(self, path: str, config: Config, reading: Reading) -> None:
        chunks = read_chunks(path, config, reading=reading)
        first = next(chunks, None)
        if first is None:
            raise InputError(f"{name_of(path)} has no rows")
        self._chunks = chain([first], chunks)

    def quality(self, model: Model) -> Quality:
        """The model's figures on these rows. This uses the file up."""
        learner = model.config.make_learner()
        step = max(SCORES_AT_ONCE // learner.shape.outputs, 256)
        parts = (
            chunk[at : at + step] for chunk in self._chunks for at in range(0, len(chunk), step)
        )
        if learner.task is Task.CLUSTER:
            return {"inertia": sum(learner.loss(model.answer(rows), rows) for rows in parts)}
        tally = Tally(learner, [0], SAMPLE_ROWS)
        for rows in parts:
            tally.add(tested_by(learner, model.published, rows))
        return tally.quality(Team(), 1.0 if isinstance(learner, GradientLearner) else None)
