"""Why a model says what it says: its weights by column, and the reasons for a row's answer.

A reason is a Shapley value of the queue's mean score, against a row of nothing but gaps. So the
reasons always add up to the score. docs/model-format.md has the rest.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from peer.arguments import check_counts
from peer.data.vocabulary import Part, Term, names_of_slots, tables_of, terms_of
from peer.display import Lines, as_text, new_figure
from peer.errors import InputError
from peer.model import Model, schema_of
from peer.models import GradientLearner, Predictor
from peer.models.base import select
from peer.models.linear import Linear
from peer.models.pegasos import Pegasos
from peer.rows import Array, Rows, Sparse, Task, bounds_of
from peer.schema.columns import HASHED, Kind

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT_TOP = 5
ORDERS = 16
"""Of a row's terms, in which a model that is not linear is asked."""
MAX_TERMS = 1000
"""Of a row, for such a model: the work grows with their square."""


class Weights(Lines):
    """Lines of `column`, `value`, any `class`, `weight` and `effect`, the largest effect first."""

    def plot(self, top: int = 20) -> "Figure":
        """Bars for the largest effects."""
        lines = [line for line in self if line["effect"]][:top][::-1]
        effects = [line["effect"] for line in lines]
        figure = new_figure(7, 1 + 0.25 * len(lines))
        axes = figure.subplots()
        axes.barh(range(len(lines)), effects, color=["C0" if e > 0 else "C3" for e in effects])
        axes.set_yticks(range(len(lines)), [*map(_caption, lines)], parse_math=False)
        axes.set_xlabel("effect on the score of one deviation, or of being present")
        axes.spines[["top", "right"]].set_visible(False)
        return figure


def weights(model: Model, values: Any = None) -> Weights:
    """A linear model's weights in the data's own units, after its intercept.

    Categories and words are known only as hashes. Those in `values`, a frame, a file or a list of
    rows, are named.
    """
    schema = schema_of(model)
    return weights_named_by(model, [] if values is None else tables_of(values, schema))


def weights_named_by(model: Model, tables: Iterable[Part]) -> Weights:
    """As `weights`, for what `tables_of` gives."""
    schema, line = model.config.schema, _Line.of(model)
    if line is None:
        raise InputError(
            f"{model.config.learner} is not linear, so it has no weight for each column: "
            "give rows, and get the reasons for each"
        )
    named = names_of_slots(schema, tables)
    # A row's categories share a length of 1. With words or indices, the share varies by row.
    kinds = [column.kind for column in schema.features if column.kind in HASHED]
    size = len(kinds) ** -0.5 if set(kinds) == {Kind.CATEGORY} and "mean" in model.published else 1
    classes = schema.classes[-len(line.base) :] or [None]
    intercepts, found = [], []
    for output, label in enumerate(classes):
        towards = {} if label is None else {"class": label}
        dense, hashed = line.dense[output], line.hashed[output]
        parts: list[tuple[str, Any, float, float]] = [
            ("(intercept)", None, line.base[output] - dense @ line.mean, 0),
            *zip(
                (c.name for c in schema.dense), [None] * len(dense), dense, line.scale, strict=True
            ),
            *((column, value, hashed[slot] * size, 1) for column, value, slot in named),
        ]
        first, *rest = (
            {"column": c, "value": v, **towards, "weight": float(w), "effect": float(w * spread)}
            for c, v, w, spread in parts
        )
        intercepts.append(first | {"effect": 0.0})
        found += rest
    return Weights(intercepts + sorted(found, key=lambda line: -abs(line["effect"])))


def explain(
    model: Model, X: Any, top: int | None = DEFAULT_TOP, vote: bool = True
) -> list[dict[str, Any]]:
    """For each row of a frame, an array, a file or a list, its answer and its `explanation`.

    In that, `base`, the `effect` of each of the `top` largest `reasons`, and `rest` add up to
    `score`. With `top=None` every reason is listed.
    """
    return list(explained(model, tables_of(X, schema_of(model)), top, vote))


def explained(
    model: Model, tables: Iterable[Part], top: int | None = DEFAULT_TOP, vote: bool = True
) -> Iterator[dict[str, Any]]:
    """As `explain`, for what `tables_of` gives."""
    check_counts(1, top=top)
    if not vote:
        model = Model(model.config, select(model.published, slice(-1, None)), model.threshold)
    learner, line, classes = (
        model.config.make_learner(),
        _Line.of(model),
        model.config.schema.classes,
    )
    for schema, table in tables:
        rows = schema.encode_table(table)
        answers = model.answers(rows)
        if isinstance(learner, GradientLearner) and learner.task is not Task.CLUSTER:
            rows = replace(rows, sparse=rows.sparse.shortened())  # As a whole, not term by term.
        z = line.offsets(rows.dense) if line else rows.dense
        for row, (answer, terms) in enumerate(zip(answers, terms_of(schema, table), strict=True)):
            chosen = classes.index(answer["label"]) if classes else answer.get("cluster", 0)
            output = min(chosen, learner.outputs - 1)
            entries = slice(*rows.sparse.bounds[row : row + 2])
            slots, amounts = rows.sparse.indices[entries], rows.sparse.values[entries]
            if line:
                parts = line.dense[output] * z[row], line.hashed[output, slots] * amounts
                base, effects = line.base[output], np.concatenate(parts)
            else:
                base, effects = _shapley(learner, model, output, z[row], slots, amounts)
            towards = {"class": classes[output - learner.outputs]} if classes else {}
            yield answer | {"explanation": towards | _largest(base, effects, terms, top)}


@dataclass(frozen=True)
class _Line:
    """A queue of linear models as their mean, in the units of the columns and of the score."""

    base: Array  # (outputs,): the score of a row of gaps
    dense: Array  # (outputs, columns)
    hashed: Array  # (outputs, slots)
    mean: Array
    scale: Array
    reach: Array  # How far from its mean a value is cut off.

    @staticmethod
    def of(model: Model) -> "_Line | None":
        learner, published = model.config.make_learner(), model.published
        if not isinstance(learner, Linear | Pegasos):
            return None
        d, matrix = learner.shape.dense, published["weights"].mean(axis=0, dtype=np.float64)
        if isinstance(learner, Pegasos):
            unscaled = np.zeros(d), np.ones(d), np.full(d, np.inf)
            return _Line(np.zeros(len(matrix)), matrix[:, :d], matrix[:, d:], *unscaled)
        mean, scale, cutoff = published["mean"][-1], published["scale"][-1], learner.cutoff
        if learner.task is Task.REGRESS:
            matrix, cutoff = matrix * scale[-1], published["cutoff"][-1]
            matrix[:, d] += mean[-1]
        else:
            matrix *= published["sharpness"][-1]
        mean, scale = np.nan_to_num(mean[:d]), scale[:d]
        dense = matrix[:, :d] / np.where(scale > 0, scale, np.inf)
        return _Line(matrix[:, d], dense, matrix[:, d + 1 :], mean, scale, cutoff * scale)

    def offsets(self, x: Array) -> Array:
        return np.nan_to_num(np.clip(x - self.mean, -self.reach, self.reach))


def _shapley(
    learner: Predictor, model: Model, output: int, x: Array, slots: Array, amounts: Array
) -> tuple[float, Array]:
    """What each term adds when the terms come one by one, averaged over orders and their reverses.

    This is the estimate of Štrumbelj and Kononenko (2010).
    """
    count = len(x) + len(slots)
    if count > MAX_TERMS:
        raise InputError(
            f"a row has {count:,} columns and words, and {model.config.learner} is explained for "
            f"{MAX_TERMS:,} at most"
        )
    turns = np.random.default_rng(0).random((ORDERS // 2, count)).argsort(axis=1)
    turns = np.vstack([turns, count - 1 - turns])
    scores = []
    for some in np.array_split(turns, ORDERS if count > 50 else 1):  # Bounds the memory.
        present = (some[:, None] < np.arange(count + 1)[:, None]).reshape(
            len(some) * (count + 1), count
        )
        numbers, words = present[:, : len(x)], present[:, len(x) :]
        which = words.nonzero()[1]
        sparse = Sparse(bounds_of(words.sum(axis=1)), slots[which], amounts[which])
        rows = Rows(np.where(numbers, x, np.nan), sparse, np.full(len(present), np.nan))
        scores.append(learner.scores(model.published, rows)[:, :, output].mean(axis=1, dtype=float))
    paths = np.concatenate(scores).reshape(ORDERS, count + 1)
    return paths[0, 0], np.take_along_axis(np.diff(paths), turns, axis=1).mean(axis=0)


def _largest(base: float, effects: Array, terms: list[Term], top: int | None) -> dict[str, Any]:
    order = np.argsort(-np.abs(effects), kind="stable")
    reasons = Lines(
        {"column": terms[term][0], "value": terms[term][1], "effect": float(effects[term])}
        for term in order[:top].tolist()
    )
    score, rest = float(base + effects.sum()), float(effects[order[len(reasons) :]].sum())
    return {"score": score, "base": float(base), "reasons": reasons, "rest": rest}


def _caption(line: dict[str, Any]) -> str:
    value = "" if line["value"] is None else f" = {as_text(line['value'])}"
    towards = f" → {as_text(line['class'])}" if "class" in line else ""
    return as_text(line["column"]) + value + towards
