"""How well a node's models do: on a test file, and on samples before they are learned."""

import asyncio
import time

import numpy as np

from peer.daemon.current import Current
from peer.gossip import Nodes
from peer.models import Models, Predictor
from peer.models.base import Answer, select
from peer.rows import Rows, Task

# The loss of one row would tell its label, so samples are scored only in blocks of this many.
BLOCK_ROWS = 100
# More test rows would narrow an error's standard deviation below half a point, at most.
MAX_TEST_ROWS = 10_000
MAX_TESTED_NODES = 8
# Scoring takes no more than this share of the time, however often it is asked for.
_DUTY = 0.02


def at_most(count: int, rows: Rows, learner: Predictor) -> tuple[Rows, float]:
    """A fixed draw of the rows, and the factor from a loss on them to the loss on all."""
    if len(rows) <= count:
        return rows, 1.0
    drawn = rows[np.random.default_rng(0).choice(len(rows), count, replace=False)]
    # Inertia is a sum, the others are means.
    return drawn, len(rows) / count if learner.task is Task.CLUSTER else 1.0


def mean_losses(
    learner: Predictor, queues: list[Models], rows: Rows, scale: float = 1.0
) -> dict[str, float]:
    """The loss of the current models and of the votes, as "error" and "voted_error" or such."""

    def mean_loss(stacks: list[Models]) -> float:
        return float(np.mean([learner.loss(learner.answer(s, rows), rows) for s in stacks])) * scale

    return {
        learner.loss_name: mean_loss([select(queue, slice(-1, None)) for queue in queues]),
        f"voted_{learner.loss_name}": mean_loss(queues),
    }


class Scores:
    """Both kinds of loss."""

    def __init__(self, current: Current) -> None:
        self._current = current
        self.begin_again()

    def begin_again(self) -> None:
        """From the test rows as they are now, and from the next samples."""
        test, learner = self._current.test, self._current.nodes.learner
        self._held_out = None if test is None else HeldOut(test, learner)
        self.prequential = Prequential()

    async def losses(self) -> dict[str, float]:
        """Those that are known, by metric name."""
        tested = await self._held_out.losses(self._current.nodes) if self._held_out else {}
        return tested | self.prequential.losses


class HeldOut:
    """The loss on test rows, worked out only when someone asks and a model has changed."""

    def __init__(self, rows: Rows, learner: Predictor) -> None:
        self._rows, self._scale = at_most(MAX_TEST_ROWS, rows, learner)
        self._losses: dict[str, float] = {}
        self._scored: tuple[int, int] | None = None
        self._not_before = 0.0
        self._lock = asyncio.Lock()

    async def losses(self, nodes: Nodes) -> dict[str, float]:
        """The mean over ready nodes, by metric name. Empty while none is ready."""
        async with self._lock:
            state = id(nodes), nodes.version
            if state != self._scored and time.monotonic() >= self._not_before:
                tested = np.linspace(0, nodes.count - 1, min(nodes.count, MAX_TESTED_NODES))
                queues = [nodes.queue_of(i) for i in map(int, tested) if nodes.ready(i)]
                self._losses = await asyncio.to_thread(self._score, nodes.learner, queues)
                self._scored = state
            return self._losses

    def _score(self, learner: Predictor, queues: list[Models]) -> dict[str, float]:
        if not queues:
            return {}
        began = time.thread_time()
        losses = mean_losses(learner, queues, self._rows, self._scale)
        self._not_before = time.monotonic() + (time.thread_time() - began) / _DUTY
        return {f"test_{name}": loss for name, loss in losses.items()}


class Prequential:
    """Test-then-train: the loss of the latest complete block of samples, as /predict saw them."""

    def __init__(self) -> None:
        self._answers: list[Answer] = []
        self._rows: list[Rows] = []
        self._count = 0
        self.losses: dict[str, float] = {}
        """By metric name. Empty until the first block is complete."""

    def test(self, nodes: Nodes, rows: Rows, which: int) -> None:
        """Score rows that this node's model has not met."""
        if not nodes.ready(which):
            return
        learner, queue = nodes.learner, nodes.queue_of(which)
        lacking = BLOCK_ROWS - self._count
        if len(rows) >= lacking + BLOCK_ROWS:  # The rows hold a later block than the open one.
            self._answers, self._rows, self._count = [], [], 0
            rows, lacking = rows[-BLOCK_ROWS:], BLOCK_ROWS
        for part in np.split(np.arange(len(rows)), [lacking]):
            if len(part):
                self._rows.append(rows[part])  # A copy, which frees the rest of a large batch.
                self._answers.append(learner.answer(queue, self._rows[-1]))
                self._count += len(part)
            if self._count == BLOCK_ROWS:
                self._publish(learner)

    def _publish(self, learner: Predictor) -> None:
        answers = self._answers
        answer = {name: np.concatenate([a[name] for a in answers]) for name in answers[0]}
        loss = learner.loss(answer, Rows.join(self._rows))
        # One wild value can make up nearly all of a block's squared loss. Rounding blurs it.
        self.losses = {f"prequential_{learner.loss_name}": float(f"{loss:.2g}")}
        self._answers, self._rows, self._count = [], [], 0
