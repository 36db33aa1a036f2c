"""Updates that are taken as they are, with nothing added against the order of the rows."""

from abc import abstractmethod
from typing import Self

import numpy as np

from peer.models import Batch, Learner, Models, Predictor
from peer.rows import Rows, Task
from peer.stream.method import Method, Outcome, Start, batches
from peer.stream.sample import Sample
from peer.stream.snapshot import Snapshot
from peer.stream.tally import Tally, tested_by
from peer.stream.windows import Windows

# So many rows tell an error to within two points, and this much more error is worth a warning.
SAMPLE_ROWS, GRAVE_HARM = 1024, 0.05


class Online(Method):
    """Such an update favours the latest rows. A uniform sample shows if that spoilt the model."""

    def __init__(self, start: Start, learner: Predictor, seed: int) -> None:
        self._learner, self._passes, self._team = learner, start.passes, start.team
        self._sample = Sample(SAMPLE_ROWS, np.random.default_rng([seed, self._team.rank]))
        self._tally = Tally(learner, [seed, self._team.rank])

    @abstractmethod
    def _published(self) -> Models: ...

    def admit(self, rows: Rows) -> Rows:
        self._sample.add(rows)
        return rows

    def finish(self, rows: int) -> Outcome:
        learner, published = self._learner, self._published()
        quality = self._tally.quality(self._team, sharpness=None)
        if learner.task is not Task.CLASSIFY:
            return Outcome(published, quality)
        sample, _ = self._sample.pooled(self._team, SAMPLE_ROWS)
        error, overall = quality["error"], learner.loss(learner.answer(published, sample), sample)
        warning = (
            f"The model gets {overall:.0%} of the stream's rows wrong, though only {error:.0%} as "
            "they came: this update forgets earlier rows. If the rows are sorted, shuffle them, or "
            "learn with the default svm."
        )
        return Outcome(published, quality, warning if overall > error + GRAVE_HARM else None)

    def snapshot(self) -> Snapshot:
        return {"tally": self._tally.snapshot(), "sample": self._sample.snapshot()}

    def restore(self, state: Snapshot) -> None:
        self._tally.restore(state["tally"])
        self._sample.restore(state["sample"])

    def absorb(self, other: Self, share: float) -> None:
        self._tally.absorb(other._tally)
        self._sample.absorb(other._sample)


class OwnUpdate(Online):
    """A user's `Learner`: its own `update` on a few rows at a time, and its own `merge`."""

    _learner: Learner

    def __init__(self, start: Start, learner: Learner, seed: int) -> None:
        super().__init__(start, learner, seed)
        self._model, self._seed, self._updates = learner.blank(1), seed, 0

    def learn(self, windows: Windows) -> None:
        learner = self._learner
        for rows, new in batches(windows, self._passes):
            if new:
                self._tally.add(tested_by(learner, self._published(), new))
            self._updates += 1
            rng = np.random.default_rng([self._seed, self._team.rank, self._updates])
            count = np.array([len(rows)])
            learner.update(self._model, Batch(rows, count, count, one_each=False), rng)

    def agree(self, active: bool) -> None:
        """Merge pairs, then pairs of pairs, so that workers count alike."""
        models = [model for model in self._team.gather(self._model if active else None) if model]
        while len(models) > 1:
            own, received, *models = models
            self._learner.merge(own, received)
            models.append(own)
        (self._model,) = models

    def snapshot(self) -> Snapshot:
        return super().snapshot() | {"model": self._model, "updates": self._updates}

    def restore(self, state: Snapshot) -> None:
        super().restore(state)
        self._model, self._updates = state["model"], state["updates"]

    def absorb(self, other: Self, share: float) -> None:
        super().absorb(other, share)
        self._learner.merge(self._model, other._model)

    def _published(self) -> Models:
        return {name: array.copy() for name, array in self._learner.publish(self._model).items()}
