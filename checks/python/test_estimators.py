from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from peer.estimators import GossipClassifier, GossipKMeans, GossipRegressor

QUICK = {"nodes": 2, "cycles": 30}


@parametrize_with_checks(
    [GossipClassifier(**QUICK), GossipRegressor(**QUICK), GossipKMeans(2, **QUICK)]
)
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Or the check of the array API skips itself.
    if "estimator_sparse" in check.func.__name__:  # It fits once for each of SciPy's formats.
        estimator = clone(estimator).set_params(cycles=6)
    check(estimator)


def test_a_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), GossipClassifier(**QUICK))
    search = GridSearchCV(pipeline, {"gossipclassifier__learner": ["svm", "logistic"]}, cv=3)
    assert search.fit(*load_wine(return_X_y=True)).best_score_ > 0.9
