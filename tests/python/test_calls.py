import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import cross_val_score

from peer import InputError, explain, learn_stream, simulate
from peer.estimators import GossipClassifier
from peer.models import LEARNERS

QUICK = {"nodes": 4, "cycles": 40, "eval_every": 20}


def test_a_frame_gives_what_its_file_gives(frame, result, tmp_path):
    frame.to_csv(path := tmp_path / "customers.csv", index=False)
    kinds = [column.kind for column in result.config.schema.features]
    assert kinds == ["number", "category", "text", "date"]
    for same in (path, pl.read_csv(path, try_parse_dates=True)):
        assert simulate(same, label="left", learner="logistic", **QUICK).curve == result.curve
    assert np.mean(result.model.predict(frame) == frame["left"]) > 0.85


def test_a_result_shows_itself(result):
    assert "logistic on 4 nodes" in repr(result) and "<th>voted_error" in result._repr_html_()
    assert "config" not in result.to_dict()


def test_a_stream_of_frames(frame):
    x, y = frame.drop(columns="left"), frame["left"]
    chunks = (frame[start : start + 200] for start in (0, 200))
    for model in learn_stream(x, y, passes=5), learn_stream(chunks, label="left", passes=5):
        assert model.report.rows == 400 and np.mean(model.predict(x) == y) > 0.85


def test_a_learner_may_be_a_class_that_cannot_be_imported(frame):
    class Mine(LEARNERS["svm"]):
        pass

    result = simulate(frame[["bill", "plan"]], frame["left"], learner=Mine, drop=0.1, **QUICK)
    assert type(result.config.make_learner()) is Mine and result.curve[-1]["error"] < 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cycels": 5}, "no option 'cycels': use cycles"),
        ({"nodes": "4"}, "nodes must be a whole number"),
        ({"learner": 3}, "a name or a class"),
        ({"learner": dict}, "not a subclass"),
        ({"delay": 3}, "pairs"),
        ({"text": "a"}, "text is for a data frame"),
        ({"standardise": True}, "kmeans alone"),
    ],
)
def test_a_wrong_argument_is_named(options, message):
    with pytest.raises(InputError, match=message):
        simulate(np.eye(10), np.arange(10) % 2, **options)


def test_an_estimator_takes_a_frame_and_ranks_by_its_own_classes(frame):
    y = np.where(frame["left"] == "yes", "Zed", "abe")
    estimator = GossipClassifier(nodes=2, cycles=30)
    assert (
        cross_val_score(estimator, frame[["bill", "plan"]], y, cv=2, scoring="roc_auc").min() > 0.8
    )


def test_a_split_may_name_each_rows_site_and_seeds_give_a_spread(frame):
    result = simulate(frame[["bill"]], frame["left"], split=frame["plan"], cycles=3, seeds=2)
    assert result.nodes == 3 and "error_std" in result.curve[-1]


def test_a_threshold_cuts_the_chance_of_the_second_class(frame, result):
    chance, wary = result.model.predict_proba(frame)[:, 1], result.model.with_threshold(0.1)
    assert ((wary.predict(frame) == "yes") == (chance >= 0.1)).all()
    assert (wary.predict(frame) != result.model.predict(frame)).any()


@pytest.mark.parametrize("weights", ["balanced", {True: 40}])
def test_class_weights_find_a_rare_class(weights):
    rng = np.random.default_rng(0)
    y = rng.random(4000) < 0.025
    x = rng.normal(size=(4000, 2)) + y[:, None]  # Without weights, a tenth of them would be found.
    said = simulate(x, y, learner="logistic", class_weight=weights, **QUICK).model.predict(x)
    assert said[y].mean() > 0.6 and said[~y].mean() < 0.4


def test_a_long_frame_that_is_sorted_by_label():
    x = np.linspace(-1, 1, 60_000)
    model = learn_stream(pl.DataFrame({"x": x, "y": x > 0.5}), label="y")
    assert model.predict([[0.3], [0.7]]).tolist() == [False, True]
    assert repr(model) == "<Model: svm, with 1 column(s) and the classes False, True>"


def test_numpys_numbers_as_class_weights_and_other_slips():
    x, y = np.arange(40.0)[:, None], np.arange(40) % 2
    model = learn_stream(x, y, class_weight={np.int64(1): np.int64(3)})
    assert b'"class_weight":{"1":3}' in model.dumps()
    with pytest.raises(InputError, match="hidden must list"):
        learn_stream(x, y, learner="mlp", hidden=8)
    with pytest.raises(InputError, match="load_model"):
        explain("model.json", x)
