"""How a stream is cut up and learnt from, and which method that makes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from peer.config import Config
from peer.errors import InputError
from peer.models import GradientLearner, Learner, learner_class
from peer.models.pegasos import LAMBDA
from peer.rows import Task
from peer.stream.method import Method, Start
from peer.stream.windows import Window

# The published update's constants, if the user names none. They suit columns of about unit size.
ALPHA = 0.0001
COST = 1000.0

MAX_PASSES = 10_000

COMPILED = ("svm", "logistic", "regression")


@dataclass(frozen=True)
class Settings:
    """The options of `gossiplearn stream` and `learn_stream`. Building one checks them."""

    learner: str = "svm"
    window: int = 1000
    slide: int | None = None
    passes: int = 1
    sync_every: int = 1
    exact: bool = False
    alpha: float | None = None
    cost: float | None = None
    seed: int = 0
    hidden: tuple[int, ...] | None = None
    class_weight: str | Mapping[Any, float] | None = None

    def __post_init__(self) -> None:
        self.new_window()
        if learner_class(self.learner).task is Task.CLUSTER and self.learner != "kmeans":
            raise InputError(f"a stream finds clusters with kmeans alone, not {self.learner!r}")
        if not 1 <= self.passes <= MAX_PASSES:
            raise InputError(f"passes must be from 1 to {MAX_PASSES:,}, not {self.passes:,}")
        if self.sync_every < 1:
            raise InputError(f"workers must agree every 1 or more windows, not {self.sync_every}")
        if self.exact and self.learner not in ("svm", "pegasos", "kmeans"):
            raise InputError(f"exact updates are published for svm and kmeans, not {self.learner}")
        if self.exact and self.class_weight is not None:
            raise InputError("the published updates have no class weights: leave out exact")
        if (self.alpha, self.cost) != (None, None) and not (self.exact and self.learner == "svm"):
            raise InputError("alpha and cost are the published SVM's: give them with svm and exact")
        if self.alpha is not None and not 0 < self.alpha < 1:
            raise InputError(f"alpha must be between 0 and 1, not {self.alpha}")
        if self.cost is not None and not 0 < self.cost < math.inf:
            raise InputError(f"the cost must be a positive number, not {self.cost}")

    @property
    def saved_learner(self) -> str:
        """The learner whose form the model has. The published SVM has no scaling and no bias."""
        return "pegasos" if self.exact and self.learner == "svm" else self.learner

    def saved_config(self, config: Config) -> Config:
        """The config of the model that these settings learn."""
        weights = config.class_weight if self.class_weight is None else self.class_weight
        hidden = self.hidden or config.hidden
        return replace(config, learner=self.saved_learner, hidden=hidden, class_weight=weights)

    @property
    def needs_feedback(self) -> str | None:
        """Why workers that never hear from each other cannot join their models, if they cannot."""
        if self.exact and self.learner == "kmeans":
            return "each worker's published k-means would move the same centroid to another cluster"
        if self.learner not in (*COMPILED, "pegasos", "kmeans"):
            return f"workers' {self.learner} models may drift to where their mean is no model"
        return None

    def new_window(self) -> Window:
        """An empty window."""
        return Window(self.window, self.slide)

    def new_method(self, start: Start, config: Config) -> Method:
        """An untrained model. Importing its module loads numba, so that waits until now."""
        if self.learner == "kmeans":
            from peer.stream.kmeans import KMeans

            return KMeans(start, self.exact)
        if self.saved_learner == "pegasos":
            from peer.stream.exact import ExactSvm

            if self.learner == "pegasos":
                return ExactSvm(start, alpha=0, cost=1 / LAMBDA, seed=self.seed)
            return ExactSvm(start, self.alpha or ALPHA, self.cost or COST, self.seed)
        from peer.stream.linear import Linear
        from peer.stream.minibatch import Minibatch
        from peer.stream.online import OwnUpdate

        learner = replace(config, merge=None).make_learner()  # Workers always merge.
        if isinstance(learner, Learner):
            return OwnUpdate(start, learner, self.seed)
        assert isinstance(learner, GradientLearner)
        if self.learner in COMPILED:
            return Linear(start, learner, self.learner, self.seed)
        return Minibatch(start, learner, self.seed)
