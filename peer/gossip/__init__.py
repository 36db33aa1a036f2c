"""What a node does with ticks and messages. No I/O, no clock, one row of each array a node."""

import numpy as np

from peer.gossip import advice
from peer.gossip.nodes import Nodes, Options
from peer.gossip.online import OnlineNodes
from peer.gossip.private import PrivateNodes
from peer.models import GradientLearner, Learner, Predictor
from peer.rows import Holdings

__all__ = ["Nodes", "Options", "advice", "make_nodes"]


def make_nodes(
    learner: Predictor, holdings: Holdings, rng: np.random.Generator, options: Options | None = None
) -> Nodes:
    """As many nodes as `holdings` has shares, of the kind that the learner needs."""
    learner.check()
    if isinstance(learner, GradientLearner):
        return PrivateNodes(learner, holdings, rng, options or Options())
    assert isinstance(learner, Learner)
    return OnlineNodes(learner, holdings, rng, options or Options())
