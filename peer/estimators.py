"""scikit-learn estimators that train by simulated gossip (extra `sklearn`)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, ClusterMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from peer.arguments import check_counts
from peer.config.cluster import DEFAULT_MIN_BATCH
from peer.data import encode_any, is_frame
from peer.errors import InputError, RunError
from peer.model import Model
from peer.models import Answer, Predictor, learner_class, learner_name
from peer.models.base import select
from peer.rows import Array, Rows, Task
from peer.simulation.arrays import SETTINGS, dataset_of, model_of, scenario_of
from peer.simulation.experiment import Experiment
from peer.simulation.scenario import Scenario


@dataclass(eq=False, repr=False)
class _Gossip(BaseEstimator):  # type: ignore[misc]
    """`model_` is what one node has learnt, as a `peer.Model` to save, explain or export."""

    _task: ClassVar[Task]
    _: KW_ONLY
    nodes: int = 10
    cycles: int = 200
    split: str = "random"
    scenario: Scenario | str = "none"
    random_state: Any = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _checked(self, X: Any, reset: bool) -> Any:
        """A frame is read as a file is, and anything else must be numbers."""
        if is_frame(X):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        rules = {"accept_sparse": "csr", "ensure_all_finite": "allow-nan"}
        return validate_data(self, X, reset=reset, dtype=np.float64, **rules)

    def _labels(self, X: Any, y: Any, dtype: Any) -> Array:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)
        check_consistent_length(X, y)
        return y

    def _learn(self, X: Any, y: Array | None, learner: Any, k: int | None = None) -> Rows:
        name = learner_name(learner)
        if learner_class(name).task is not self._task:
            raise InputError(f"{type(self).__name__} cannot use the learner {name}")
        check_counts(1, nodes=self.nodes, cycles=self.cycles, n_clusters=k)
        settings = {n: value for n, value in self.get_params().items() if n in SETTINGS}
        seed = int(check_random_state(self.random_state).randint(2**31))
        first = X[:1], None if y is None else y[:1]  # Nothing is measured, so none are held out.
        dataset = dataset_of(X, y, *first, name, k, seed, **settings)
        # All rows are the caller's, so a few need not wait for others to hide among.
        rows = len(dataset.train)
        config = replace(dataset.config, min_batch=min(DEFAULT_MIN_BATCH, max(rows // 2, 1)))
        experiment = Experiment(
            replace(dataset, config=config),
            nodes=min(self.nodes, rows),
            split=self.split,
            scenario=scenario_of(self.scenario),
            seed=seed,
        )
        for _ in range(self.cycles):
            experiment.network.run_cycle()
        if (model := model_of(experiment, config)) is None:
            raise RunError(f"no node has a model after {self.cycles} cycles: give more")
        # The newest model alone, since a vote need not agree with the scores.
        self.model_ = Model(config, select(model.published, slice(-1, None)))
        return dataset.train

    def _rows(self, X: Any) -> Rows:
        check_is_fitted(self)
        return encode_any(self._checked(X, reset=False), self.model_.config.schema)

    def _answer(self, X: Any) -> Answer:
        rows = self._rows(X)
        return self.model_.answer(rows)


@dataclass(eq=False, repr=False)
class GossipClassifier(ClassifierMixin, _Gossip):  # type: ignore[misc]
    """The rows are dealt to `nodes` nodes, which gossip for `cycles` cycles."""

    _task = Task.CLASSIFY
    learner: str | type[Predictor] = "logistic"
    _: KW_ONLY
    hidden: Sequence[int] | None = None
    class_weight: str | dict[Any, float] | None = None

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from an array, a SciPy matrix, or a frame with columns of any kind."""
        X = self._checked(X, reset=True)
        y = self._labels(X, y, None)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise InputError("y has one class, and a classifier needs two")
        rows = self._learn(X, y, self.learner)
        # A frame's classes are in the order of a file's, which need not be numpy's.
        self._order = rows.y[np.unique(y, return_index=True)[1]].astype(int)
        if len(set(self._order)) < len(self.classes_):
            raise InputError("y spells one label in two ways, by letter case or spaces")
        return self

    def predict(self, X: Any) -> Array:
        """The class of each row."""
        labels = self._answer(X)["label"]
        return self.classes_[np.argsort(self._order)[labels]]

    def decision_function(self, X: Any) -> Array:
        """A score to rank by for each of `classes_`, or with two for the second alone."""
        rows = self._rows(X)
        scores = self.model_.scores(rows)
        return scores[:, self._order] if scores.ndim > 1 else scores * np.diff(self._order)

    @available_if(lambda self: self.learner in ("logistic", "mlp"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`."""
        return self._answer(X)["probabilities"][:, self._order]


@dataclass(eq=False, repr=False)
class GossipRegressor(RegressorMixin, _Gossip):  # type: ignore[misc]
    """As `GossipClassifier`, for a number."""

    _task = Task.REGRESS
    learner: str | type[Predictor] = "regression"
    _: KW_ONLY
    hidden: Sequence[int] | None = None

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from an array, a SciPy matrix, or a frame with columns of any kind."""
        X = self._checked(X, reset=True)
        self._learn(X, self._labels(X, y, np.float64), self.learner)
        return self

    def predict(self, X: Any) -> Array:
        """The value of each row."""
        return self._answer(X)["value"]


@dataclass(eq=False, repr=False)
class GossipKMeans(ClusterMixin, _Gossip):  # type: ignore[misc]
    """`cluster_centers_` has the numeric columns in their own units, and then any hashed slots."""

    _task = Task.CLUSTER
    n_clusters: int = 8
    _: KW_ONLY
    standardise: bool = False

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the centroids. `y` is passed over."""
        rows = self._learn(self._checked(X, reset=True), None, "kmeans", self.n_clusters)
        answer = self.model_.answer(rows)
        self.cluster_centers_ = self.model_.published["centroids"][-1]
        self.labels_, self.inertia_ = answer["cluster"], float(np.square(answer["distance"]).sum())
        return self

    def predict(self, X: Any) -> Array:
        """The number of each row's nearest centroid."""
        return self._answer(X)["cluster"]

    def score(self, X: Any, y: Any = None) -> float:
        """The inertia, negated so that more is better."""
        return -float(np.square(self._answer(X)["distance"]).sum())
