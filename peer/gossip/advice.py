"""What an operator has to be told about privacy."""

from peer.gossip.nodes import Nodes
from peer.models import GradientLearner, Predictor


def on_exposure(name: str, learner: Predictor) -> str | None:
    """A warning, unless the learner's rows stay home."""
    if isinstance(learner, GradientLearner):
        return None
    return (
        f"The learner {name} shows each node's rows to its peers. To keep them private, use svm, "
        "logistic, regression, mlp, kmeans or a GradientLearner of your own."
    )


def on_waiting(nodes: Nodes, min_batch: int) -> str | None:
    """Why rows are not being learnt from, if there are such."""
    if not (rows := nodes.uncovered_rows()):
        return None
    return (
        f"{'A row waits' if rows == 1 else f'{rows:,} rows wait'}: rows are learnt from only in a "
        f"sum where every member finds {min_batch} rows of others, and none has come about lately. "
        "Bring more nodes or rows together, check that nodes reach each other, or lower min_batch "
        "in cluster.toml."
    )
