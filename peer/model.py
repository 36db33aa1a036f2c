"""A trained model: its answers, and the format in which it is saved (docs/model-format.md)."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from peer.data import Config, Schema, encode_any
from peer.errors import InputError
from peer.files import read_text, write_private
from peer.models import Models, Predictor
from peer.rows import Array, Rows, Task
from peer.schema.labels import listing
from peer.schema.values import show

FORMAT = "gossiplearn-model"
VERSION = 2


class Model:
    """A config and a queue of published models, oldest first, which vote."""

    def __init__(self, config: Config, published: Models, threshold: float | None = None) -> None:
        if threshold is not None and len(config.schema.classes) != 2:
            raise InputError("a threshold is for a model of two classes")
        if threshold is not None and not 0 <= threshold <= 1:
            raise InputError(f"the threshold is a chance from 0 to 1, not {threshold}")
        self.threshold = threshold
        self.config = config
        self.published = published

    @cached_property
    def _learner(self) -> Predictor:
        return self.config.make_learner()

    def __repr__(self) -> str:
        schema = self.config.schema
        classes = f" and the classes {listing(schema.classes)}" if schema.classes else ""
        return f"<Model: {self.config.learner}, with {len(schema.features):,} column(s){classes}>"

    def __len__(self) -> int:
        return len(next(iter(self.published.values())))

    @property
    def classes_(self) -> Array:
        """The labels, in the order of the columns of `predict_proba`."""
        classes = self.config.schema.classes
        return np.array(classes, None if len(set(map(type, classes))) == 1 else object)

    def answer(self, rows: Rows, vote: bool = True) -> dict[str, Array]:
        """The learner's answer, with classes by number. Without `vote`, the newest model's."""
        models = self.published if vote else {name: a[-1:] for name, a in self.published.items()}
        answer = self._learner.answer(models, rows)
        return answer if self.threshold is None else _at_threshold(answer, self.threshold)

    def with_threshold(self, threshold: float | None) -> "Model":
        """This model, naming the second of two classes wherever its chance is at least so high."""
        return self if threshold is None else Model(self.config, self.published, threshold)

    def answers(self, rows: Rows, vote: bool = True) -> list[dict[str, Any]]:
        """For each row, what /predict says."""
        schema = self.config.schema
        columns: dict[str, Iterable[Any]] = {}
        for name, array in self.answer(rows, vote).items():
            if name == "probabilities":
                by_class = zip(schema.class_names, array.T.tolist(), strict=True)
                columns[name] = _records(by_class, len(rows))
            else:
                columns[name] = array.tolist()
        if "label" in columns:
            columns["label"] = map(schema.classes.__getitem__, columns["label"])
        columns["models"] = repeat(len(self) if vote and schema.task is not Task.CLUSTER else 1)
        return _records(columns.items(), len(rows))

    def predict(self, X: Any, vote: bool = True) -> Array:
        """A label, a value or a cluster for each row of an array, a data frame or a list of x."""
        answer = self.answer(encode_any(X, self.config.schema), vote)
        if "label" in answer:
            return self.classes_[answer["label"]]
        return answer["value"] if "value" in answer else answer["cluster"]

    def predict_proba(self, X: Any, vote: bool = True) -> Array:
        """Each row's probability of each of `classes_`."""
        answer = self.answer(encode_any(X, self.config.schema), vote)
        if "probabilities" not in answer:
            raise InputError(f"{self.config.learner} gives no probabilities: learn with logistic")
        return answer["probabilities"]

    def scores(self, rows: Rows) -> Array:
        """The queue's mean score for each class, or with two classes for the second alone."""
        if self._learner.task is not Task.CLASSIFY:
            raise InputError(f"{self.config.learner} has no classes to score")
        scores = self._learner.scores(self.published, rows).mean(axis=1, dtype=np.float64)
        return scores[:, 0] if self._learner.outputs == 1 else scores

    def decision_function(self, X: Any) -> Array:
        """`scores` to rank the rows by, for what `predict` takes."""
        return self.scores(encode_any(X, self.config.schema))

    def dumps(self) -> bytes:
        """The model as a JSON document."""
        document = {
            "format": FORMAT,
            "version": VERSION,
            "config": replace(self.config, members=None).to_dict(),
            "models": {name: list(map(_as_json, stack)) for name, stack in self.published.items()},
        }
        return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)

    def save(self, path: str | Path) -> None:
        """Write the file that `load_model` reads. If that fails, an older file is left whole."""
        write_private(path, self.dumps())


def _records(columns: Iterable[tuple[str, Iterable[Any]]], count: int) -> list[dict[str, Any]]:
    """A column at a time, which is three times as quick as a `dict` call for each row."""
    records: list[dict[str, Any]] = [{} for _ in range(count)]
    for name, column in columns:
        for record, value in zip(records, column):  # noqa: B905
            record[name] = value
    return records


def schema_of(model: Any) -> Schema:
    """For a call that takes a model, and may be handed its file or an estimator instead."""
    if not isinstance(model, Model):
        raise InputError(
            f"model must be a peer.Model, not {type(model).__name__}: "
            "use load_model(path), or the `model` of a result, or `model_` of an estimator"
        )
    return model.config.schema


def _at_threshold(answer: dict[str, Array], threshold: float) -> dict[str, Array]:
    label, confidence = answer["label"], answer["confidence"]
    chosen = (np.where(label == 1, confidence, 1 - confidence) >= threshold).astype(np.intp)
    shares = answer.keys() & {"confidence", "votes"}
    turned = {name: np.where(chosen == label, answer[name], 1 - answer[name]) for name in shares}
    return answer | turned | {"label": chosen}


def _as_json(array: Array) -> orjson.Fragment:
    """A call for each model of the queue lets a node's other threads run in between."""
    return orjson.Fragment(orjson.dumps(array.copy(), option=orjson.OPT_SERIALIZE_NUMPY))


def load_model(path: str | Path, learner: str | None = None) -> Model:
    """Read a saved model.

    Loading runs no code that the file names. For a model of your own learner, pass the same
    "package.module:Class" as `learner`.
    """
    text = read_text(path)
    try:
        return _from_document(orjson.loads(text), learner)
    except orjson.JSONDecodeError as error:
        raise InputError(f"{path} is not a saved model, or is cut short: {error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _from_document(document: Any, trusted: str | None) -> Model:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        said = isinstance(document, dict) and document.get("error")
        raise InputError(
            "this is not a saved model" + (f", but the error {show(said)}" if said else "")
        )
    if document.get("version") not in (1, VERSION):
        raise InputError(
            f"the format's version is {show(document.get('version'))}, "
            f"and this gossiplearn reads 1 to {VERSION}"
        )
    settings, arrays = document.get("config"), document.get("models")
    if not isinstance(settings, dict) or not isinstance(arrays, dict):
        raise InputError('a model needs "config" and "models"')
    learner = settings.get("learner")
    if isinstance(learner, str) and ":" in learner and learner != trusted:
        raise InputError(
            f"the model runs the code {show(learner)}: if you trust it, pass it as --learner"
        )
    config = Config.from_dict(settings)
    predictor = config.make_learner()
    if document["version"] == 1 and isinstance(arrays.get("mean"), list):
        arrays = upgraded({"mean": np.zeros((len(arrays["mean"]), 0))}, predictor) | arrays
    layout = predictor.published_layout
    published = {name: _array(name, arrays.get(name), *form) for name, form in layout.items()}
    if len({len(array) for array in published.values()}) != 1:
        raise InputError('the arrays in "models" differ in length')
    return Model(config, published)


def upgraded(published: Models, learner: Predictor) -> Models:
    """With the arrays that models of version 1 lack: a fixed cutoff, and no calibration."""
    hinged = getattr(learner, "slope", None)  # A margin of 1 is about as sure as odds of e².
    lacking = {"cutoff": np.float64(5), "sharpness": np.float32(2 if hinged else 1)}
    return published | {
        name: np.full(published["mean"].shape[:-1], value)
        for name, value in lacking.items()
        if name in learner.published_layout
    }


def _array(name: str, values: Any, dtype: Any, shape: tuple[int, ...]) -> Array:
    try:
        with np.errstate(over="raise"):
            array = np.array(values, dtype)
    except (ValueError, TypeError, ArithmeticError):
        array = np.empty(0)
    if not array.ndim or not len(array) or array.shape[1:] != shape or not np.isfinite(array).all():
        raise InputError(
            f"{show(name)} must be one or more arrays of finite numbers, shaped {shape}"
        )
    return array
