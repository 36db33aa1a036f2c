import csv
import io
from pathlib import Path

import numpy as np
import orjson
import polars as pl
import pytest
from click.testing import CliRunner
from scipy.sparse import csr_matrix

from peer.cli import gossiplearn
from peer.data import Column, Config, Kind, Schema
from peer.errors import InputError
from peer.model import Model, load_model
from peer.models import LEARNERS
from peer.rows import Task

STORED = Path(__file__).parent / "model-v1.json"
X = [[30, "WIN a prize"], [30, "see you"], [80, ""]]


def random_model(learner: str, classes=("a", "b", "c"), columns=None) -> Model:
    task = LEARNERS[learner].task
    columns = columns or (Column("a"), Column("b"))
    width = 5 * (columns[0].kind is Kind.SPARSE)
    schema = Schema(columns, task, classes if task is Task.CLASSIFY else (), width)
    config = Config("test", schema, learner, 3 if task is Task.CLUSTER else None)
    rng, layout = np.random.default_rng(0), config.make_learner().published_layout
    published = {name: rng.normal(size=(4, *s)).astype(t) for name, (t, s) in layout.items()}
    return Model(config, {n: np.abs(a) if n == "scale" else a for n, a in published.items()})


def predict(*arguments, **options):
    return CliRunner().invoke(gossiplearn, ["predict", *map(str, arguments)], **options)


def test_a_stored_model_of_version_1_gives_the_answers_worked_by_hand():
    model = load_model(STORED)
    assert model.predict(X).tolist() == ["spam", "ham", "spam"]
    scores = np.array([-1 + 4 / np.sqrt(3), -1, 2 * 0.75 - 1])
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], 1 / (1 + np.exp(-scores)), rtol=1e-5)
    (answer,) = model.answers(model.config.schema.encode(X[1:2]))
    assert answer.keys() == {"label", "confidence", "probabilities", "votes", "models"}
    assert answer["probabilities"]["ham"] == pytest.approx(0.731, abs=1e-3)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("scale", [0.0, 1e-20, 3.0])
def test_a_row_gets_the_same_answer_alone_as_among_others(learner, scale):
    model = random_model(learner, classes=("a", "b"))
    for name, value in [("scale", scale), ("mean", 1.7e9)]:
        if name in model.published:
            model.published[name][:, 0] = value
    x = np.random.default_rng(1).standard_cauchy((60, 2)) + np.array([1.7e9, 0])
    rows = model.config.schema.encode([*x.tolist(), [None, 1]])
    for vote in (True, False):
        for row, among in enumerate(model.answers(rows, vote)):
            (alone,) = model.answers(rows[row : row + 1], vote)
            assert list(alone) == list(among)
            assert alone.pop("label", None) == among.pop("label", None)
            assert alone == {name: pytest.approx(v, rel=1e-4) for name, v in among.items()}


@pytest.mark.parametrize("learner", LEARNERS)
def test_saving_and_the_command_change_no_answer(learner, tmp_path, write):
    model, x = random_model(learner), np.random.default_rng(1).normal(size=(40, 2))
    model.save(tmp_path / "model")
    rows = model.config.schema.encode(x.tolist())
    for vote in (True, False):
        answers = model.answers(rows, vote)
        assert load_model(tmp_path / "model").answers(rows, vote) == answers
        data = write("".join(f"{a},{b}\n" for a, b in x))
        result = predict(tmp_path / "model", data, *["--no-vote"] * (not vote))
        first = [line[0] for line in csv.reader(io.StringIO(result.stdout))]
        assert first[1:] == [str(answer[first[0]]) for answer in answers]
        assert first[1:] == list(map(str, model.predict(x, vote).tolist()))


@pytest.mark.parametrize(
    "content",
    [
        "age,text\n30,WIN a prize\n30,see you\n",
        "label,text,age\n,WIN a prize,30\nunheard of,see you,30\n",
        "30,WIN a prize,ham\n30,see you,ham\n",
        '{"x": {"age": 30, "text": "WIN a prize"}}\n{"x": [30, "see you"], "y": 5}\n',
    ],
)
def test_the_command_takes_rows_with_or_without_labels_from_a_pipe(content):
    header, *lines = csv.reader(io.StringIO(predict(STORED, "-", input=content).stdout))
    assert header == ["label", "confidence", "probability_ham", "probability_spam", "votes"]
    assert [line[0] for line in lines] == ["spam", "ham"]


def test_no_label_becomes_a_formula(tmp_path, write):
    random_model("svm", classes=("=1+1", "@x,y", "-1")).save(tmp_path / "model")
    x = np.random.default_rng(1).normal(scale=3, size=(200, 2))
    result = predict(tmp_path / "model", write("".join(f"{a},{b}\n" for a, b in x)))
    labels = {line[0] for line in csv.reader(io.StringIO(result.stdout))}
    assert labels == {"label", "'=1+1", "'@x,y", "-1"}


def test_predict_takes_frames_and_sparse_matrices():
    x, model = np.random.default_rng(1).normal(size=(30, 2)), random_model("svm")
    expected = model.predict(x).tolist()
    assert model.predict(pl.DataFrame({"b": x[:, 1], "a": x[:, 0]})).tolist() == expected
    assert model.predict(csr_matrix(x)).tolist() == expected
    wide = random_model("pegasos", columns=(Column("features", Kind.SPARSE),))
    assert wide.predict(csr_matrix(x)).tolist() == wide.predict(x).tolist()
    with pytest.raises(InputError, match="no probabilities"):
        model.predict_proba(x)


def test_a_matrix_starts_at_the_index_that_the_config_states(tmp_path):
    columns = (Column("features", Kind.SPARSE, zero_based=True),)
    random_model("logistic", columns=columns).save(tmp_path / "model.json")
    model, x = load_model(tmp_path / "model.json"), np.array([[0.5, 0, 0.25]])
    expected = model.predict_proba([{"0": 0.5, "2": 0.25}])
    assert (model.predict_proba(x) == expected).all()
    assert (model.predict_proba(csr_matrix(x)) == expected).all()


def test_the_gaps_of_a_pandas_frame_are_gaps():
    pd, model = pytest.importorskip("pandas"), random_model("logistic")
    frame = pd.DataFrame({"a": [1, pd.NA], "b": [pd.NA, 0.5]}).convert_dtypes()
    assert (model.predict_proba(frame) == model.predict_proba([[1, None], [None, 0.5]])).all()


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["version"], 3, "version is 3"),
        (["format"], "other", "not a saved model"),
        (["config"], [], 'needs "config"'),
        (["config", "learner"], "antigravity:Fly", "if you trust it"),
        (["config", "hash_width"], 9, "'weights' must be"),
        (["models", "mean"], [[None]], "'mean' must be"),
        (["models", "mean"], [], "'mean' must be"),
        (["models", "mean"], [[1], [2]], "differ in length"),
        (["models", "weights"], [[[1e300] * 10]], "'weights' must be"),
    ],
)
def test_a_damaged_model_is_refused(write, path, value, message):
    document = orjson.loads(STORED.read_bytes())
    (document if len(path) == 1 else document[path[0]])[path[-1]] = value
    with pytest.raises(InputError, match=message):
        load_model(write(orjson.dumps(document)))


def test_a_model_that_is_cut_short_is_a_wrong_call(write):
    result = predict(write(STORED.read_bytes()[:-9]), "-")
    assert (result.exit_code, "cut short" in result.stderr) == (2, True)


@pytest.mark.parametrize("models", [1, 4, 10])
def test_two_classes_are_decided_as_any_number_are(models):
    learner = random_model("logistic").config.make_learner()
    lone = np.random.default_rng(models).normal(0, 9, (200, models, 1)).astype(np.float32)
    quick = learner.decide(lone)
    general = learner.decide(np.concatenate([0 * lone, lone], axis=2))
    assert list(quick) == list(general)
    for name, column in general.items():
        np.testing.assert_allclose(quick[name], column, rtol=1e-9)
