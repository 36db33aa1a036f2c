"""What an operator has to be told, in words."""

from collections.abc import Mapping, Sequence
from typing import Any

from peer.gossip.nodes import Nodes
from peer.models import GradientLearner, Predictor

_MOST_CLASSES = 10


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


def on_readiness(nodes: Nodes, node: int, min_batch: int) -> str | None:
    """Why a node is not worth asking yet, unless it is."""
    if nodes.is_settled(node):
        return None
    if nodes.ready(node):
        return f"the model is still improving quickly, after {int(nodes.ages[node])} steps"
    return "the node has no model yet: " + (
        on_waiting(nodes, min_batch) or "it needs peers (--join), or more rows of its own"
    ).rstrip(".")


def on_quality(figures: Mapping[str, Any]) -> str:
    """The network's figures as a sentence."""
    said = [
        form.format(figures[name])
        for name, form in {
            "error": "error {:.3f}",
            "majority_error": "against the majority's {:.3f}",
            "log_loss": "log loss {:.3f}",
            "auc": "AUC {:.3f}",
            "rmse": "RMSE {:.4g}",
            "mean_rmse": "against the mean's {:.4g}",
        }.items()
        if name in figures
    ]
    if recall := figures.get("recall"):
        worst = sorted(recall.items(), key=lambda item: item[1])[:_MOST_CLASSES]
        said.append("recall " + ", ".join(f"{share:.2f} for {name!r}" for name, share in worst))
    start = f"Through the sums, nodes count about {figures['rows']:,} training rows"
    return start + (f". On those: {', '.join(said)}." if said else ".")


def quality_of(nodes: Nodes, class_names: Sequence[str], node: int = 0) -> dict[str, Any] | None:
    """The network's figures as /status gives them, once they are known."""
    if not (figures := nodes.quality(node)):
        return None
    if "recall" in figures:
        figures["recall"] = dict(zip(class_names, figures["recall"], strict=True))
    return {"measured_on": "training rows"} | figures
