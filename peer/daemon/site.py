"""Whether the shared model suits this site's own rows."""

import asyncio
import logging
import math
import time
from typing import Any

from peer.daemon.scores import at_most
from peer.gossip import Nodes
from peer.models import Models, Predictor
from peer.rows import Rows, Task

LEAST_OWN_ROWS = 30
"""With fewer, a site's own loss is mostly chance, and says too much of each row."""
# A site disagrees if its error is this much above the network's, beyond three standard errors,
# or if its RMSE is this many times the network's.
_ERROR_MARGIN, _RMSE_RATIO = 0.15, 1.5
_MOST_OWN_ROWS = 2_000  # They give an error to within a point, which is plenty for that.
_DUTY = 0.01  # The share of the time that comparing may take.

log = logging.getLogger(__name__)


class Site:
    """The latest comparison, for the rows of all the nodes in a process."""

    def __init__(self) -> None:
        self.comparison: dict[str, Any] = {}
        """Empty while the model is unsettled, or the rows are too few."""
        self._not_before = 0.0

    @property
    def disagrees(self) -> bool:
        """Whether the model is far worse here than on the network's rows."""
        return bool(self.comparison.get("disagrees"))

    async def refresh(self, nodes: Nodes) -> None:
        """Compare again, unless that was done too recently, and log a new disagreement."""
        learner, rows = nodes.learner, nodes.holdings.rows
        network = nodes.quality(0)
        if (
            learner.loss_name not in network
            or len(rows) < LEAST_OWN_ROWS
            or not nodes.is_settled(0)
        ):
            self.comparison = {}
        elif time.monotonic() >= self._not_before:
            self._not_before, before = math.inf, self.disagrees
            rows, _ = at_most(_MOST_OWN_ROWS, rows, learner)
            await asyncio.to_thread(self._compare, learner, nodes.queue_of(0), rows, network)
            if self.disagrees and not before:
                log.warning(
                    "The shared model disagrees with this site's rows far more than with the "
                    "rest's. Check its labels, units and columns; /site has the figures"
                )

    def _compare(
        self, learner: Predictor, queue: Models, rows: Rows, network: dict[str, Any]
    ) -> None:
        began = time.thread_time()
        self.comparison = compare(learner, queue, rows, network)
        self._not_before = time.monotonic() + (time.thread_time() - began) / _DUTY


def compare(
    learner: Predictor, queue: Models, rows: Rows, network: dict[str, Any]
) -> dict[str, Any]:
    """The shared model's loss on a site's own rows, beside that on the network's."""
    name, own = learner.loss_name, learner.loss(learner.answer(queue, rows), rows)
    if learner.task is Task.CLASSIFY:
        disagrees = own > network[name] + _ERROR_MARGIN + 3 * math.sqrt(own * (1 - own) / len(rows))
    else:
        usual = max(network[name], _ERROR_MARGIN * network["mean_rmse"])  # Less is as good as 0.
        disagrees = own > _RMSE_RATIO * usual * (1 + 3 / math.sqrt(len(rows)))
    return {f"own_{name}": own, f"network_{name}": network[name], "disagrees": disagrees}
