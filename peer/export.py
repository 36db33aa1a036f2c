"""A model as an ONNX graph, which needs nothing of ours to run. See docs/model-format.md."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from peer.data.vocabulary import Part, categories, slots_of, tables_of
from peer.errors import InputError
from peer.files import write_private
from peer.model import Model, schema_of
from peer.models import LEARNERS, GradientLearner, Predictor
from peer.rows import Array, Task
from peer.schema.columns import Column, Kind
from peer.schema.labels import listing
from peer.schema.schema import Schema
from peer.schema.values import MISSING, show, to_text

if TYPE_CHECKING:
    from peer.graph import Graph


def export_onnx(model: Model, path: str | Path, values: Any = None) -> None:
    """Write the model, with its scaling and its categories, as an ONNX file.

    A model knows categories only as hashes. `values` is a frame, a file or a list of rows that has
    them all.
    """
    schema = schema_of(model)
    parts = None if values is None else tables_of(values, schema)
    write_private(path, as_onnx(model, parts)[0])


def as_onnx(model: Model, parts: Iterable[Part] | None) -> tuple[bytes, list[str]]:
    """The file's content, and warnings of categories that have a weight but got no name."""
    try:
        from peer.graph import Graph
    except ImportError:
        raise InputError("export needs onnx: pip install 'gossiplearn[onnx]'") from None
    schema, learner = model.config.schema, model.config.make_learner()
    _check(model, named=parts is not None)
    graph, known = Graph(), categories(parts or [])
    inputs = {column: _input(graph, schema, column) for column in schema.features}
    warnings: list[str] = []
    x = _side_by_side(graph, [inputs[column] for column in schema.dense])
    s = _hashed(graph, schema, inputs, known, warnings, _is_scaled(learner))
    if learner.task is Task.CLUSTER:
        _nearest(graph, model, x, s)
    else:
        scores = _scores(graph, model, learner, x, s)
        (_value if learner.task is Task.REGRESS else _vote)(graph, model, scores)
    return graph.serialise(model.config.name), warnings


def _check(model: Model, named: bool) -> None:
    config, features = model.config, model.config.schema.features
    if config.learner not in LEARNERS:
        raise InputError(f"{config.learner} is Python code: only built-in learners can be exported")
    if texts := [column.name for column in features if column.kind is Kind.TEXT]:
        raise InputError(
            f"cannot export the text column(s) {listing(texts)}: words are cut by Unicode's rules "
            "and hashed by CRC-32, and ONNX has operators for neither. Learn with --ignore or "
            "--category for them"
        )
    hashed = [c.name for c in features if c.kind is Kind.CATEGORY and (c.hashes or not c.values)]
    if hashed and not named:
        raise InputError(
            f"the model knows the categories of {listing(hashed)} only as hashes, which ONNX "
            "cannot compute: name them with --values DATA, such as the training rows"
        )


def _is_scaled(learner: Predictor) -> bool:
    return isinstance(learner, GradientLearner) and learner.task is not Task.CLUSTER


def _input(graph: "Graph", schema: Schema, column: Column) -> str:
    if column.kind is Kind.SPARSE:
        return graph.input(column.name, float, _sparse_width(schema, column))
    if column.kind is Kind.CATEGORY:
        return graph.input(column.name, str)
    number = graph.input(column.name, float)
    for gap in column.gap_numbers:
        number = graph.Where(graph.Equal(number, gap), np.nan, number)
    return graph.Div(number, 100.0) if column.unit == "%" else number


def _sparse_width(schema: Schema, column: Column) -> int:
    return min(schema.shared_width, column.max_index or schema.shared_width)


def _side_by_side(graph: "Graph", columns: Sequence[str]) -> str | None:
    return graph.Concat(*(graph.Unsqueeze(c, [1]) for c in columns), axis=1) if columns else None


def _hashed(
    graph: "Graph",
    schema: Schema,
    inputs: dict[Column, str],
    known: dict[str, list[Any]],
    warnings: list[str],
    shortened: bool,
) -> str | None:
    """The sparse block with its zeros filled in. An unknown category falls past its end."""
    width, slots, blocks, squares = schema.hash_width, [], [], []
    for column, cells in inputs.items():
        if column.kind is Kind.CATEGORY:
            keys = _spellings([*column.values, *known.get(column.name, ())], column)
            found = slots_of(schema, column, keys)
            table = {"keys_strings": keys, "values_int64s": found, "default_int64": width}
            slots.append(graph.LabelEncoder(cells, domain="ai.onnx.ml", **table))
            listed = schema.own_slots.get(column.name, ())[: len(column.listed)]
            if lacking := len(set(listed) - set(found)):
                warnings.append(
                    f"Warning: {lacking:,} of the model's categories of {show(column.name)} are "
                    "not among the values, so the exported model takes them for unknown."
                )
        elif column.kind is Kind.SPARSE:
            filled = _filled(graph, cells)
            squares.append(graph.ReduceSumSquare(filled, [1]))
            if column.zero_based:  # Index 0 has the last slot.
                filled = graph.Pad(
                    filled, [0, 0, 0, schema.shared_width - _sparse_width(schema, column)]
                )
                filled = graph.Gather(filled, np.roll(np.arange(schema.shared_width), -1), axis=1)
            used = schema.shared_width if column.zero_based else _sparse_width(schema, column)
            blocks.append(graph.Pad(filled, [0, 0, 0, width - used]))
    if places := _side_by_side(graph, slots):
        shape = graph.Concat(graph.Shape(places, end=1), [width + 1], axis=0)
        ones = graph.Expand(1.0, graph.Shape(places))
        block = graph.ScatterElements(
            graph.Expand(0.0, shape), places, ones, axis=1, reduction="add"
        )
        blocks.append(graph.Slice(block, [0], [width], [1]))
    if not blocks:
        return None
    if not shortened:
        return graph.Sum(*blocks)
    length = graph.Sqrt(graph.Max(graph.Sum(float(len(slots)), *squares), 1.0))
    return graph.Div(graph.Sum(*blocks), length)


def _spellings(values: list[Any], column: Column) -> list[str]:
    """ONNX compares text as it is, so it gets the usual other spellings of each value too."""
    values = [*values, *MISSING, *column.gaps, *(written for written, _ in column.spellings)]
    texts = {text for v in values if v is not None for text in (str(v), to_text(v))} | {"NaN"}
    cased = {form for t in texts for form in (t, t.lower(), t.upper(), t.title())}
    return sorted(cased | {f" {text}" for text in cased})  # As after a comma and a space.


def _filled(graph: "Graph", x: str) -> str:
    return graph.Where(graph.IsNaN(x), 0.0, x)


def _inverse(scale: Array) -> Array:
    return 1 / np.where(scale > 0, scale, np.inf)


def _scores(graph: "Graph", model: Model, learner: Predictor, x: str | None, s: str | None) -> str:
    """(models, rows, outputs), in the target's deviations for a value."""
    published, d = model.published, learner.shape.dense
    layers = (published[name].astype(float).mT for name in getattr(learner, "layers", ["weights"]))
    first, parts = next(layers), list[Any]()
    if isinstance(learner, GradientLearner):
        parts.append(first[:, d : d + 1])
        if x:
            cutoff = float(published["cutoff"][-1]) if "cutoff" in published else learner.cutoff
            z = graph.Sub(x, published["mean"][-1, :d].astype(float))
            z = _filled(graph, graph.Mul(z, _inverse(published["scale"][-1, :d])))
            x = graph.Clip(z, -float(cutoff), float(cutoff))
    if x:
        parts.append(graph.MatMul(_filled(graph, x), first[:, :d]))
    if s:
        parts.append(graph.MatMul(s, first[:, -learner.shape.sparse :]))
    scores = graph.Sum(*parts)
    for layer in layers:
        scores = graph.Add(graph.MatMul(graph.Max(scores, 0.0), layer[:, :-1]), layer[:, -1:])
    return graph.Mul(scores, float(published.get("sharpness", [1])[-1]))


def _value(graph: "Graph", model: Model, scores: str) -> None:
    mean, scale = (float(model.published[name][-1, -1]) for name in ("mean", "scale"))
    value = graph.Add(graph.Mul(graph.ReduceMean(scores, [0, 2], keepdims=0), scale), mean)
    graph.output("value", value, float)


def _vote(graph: "Graph", model: Model, scores: str) -> None:
    """The majority, with ties going to the newest model."""
    schema = model.config.schema
    if len(schema.classes) == 2:
        graph.output("score", graph.ReduceMean(scores, [0, 2], keepdims=0), float)
        choices = graph.Cast(graph.GreaterOrEqual(scores, 0.0), to=graph.TYPES[int])
    else:
        graph.output("score", graph.ReduceMean(scores, [0], keepdims=0), float, len(schema.classes))
        choices = graph.ArgMax(scores, axis=2)
    say = np.full((len(model), 1, 1), 2.0)
    say[-1] += 1
    ballots = graph.Where(graph.Equal(choices, np.arange(len(schema.classes))), say, 0.0)
    winner = graph.ArgMax(graph.ReduceSum(ballots, [0], keepdims=0), axis=1, keepdims=0)
    kinds = set(map(type, schema.classes))
    kind = float if kinds == {int, float} else kinds.pop() if len(kinds) == 1 else str
    labels = np.array(schema.class_names, object) if kind is str else np.array(schema.classes)
    graph.output("label", graph.Gather(labels, winner), kind, first=True)


def _nearest(graph: "Graph", model: Model, x: str | None, s: str | None) -> None:
    centroids, d = model.published["centroids"][-1], model.config.shape.dense
    parts: list[Any] = []
    if x:
        offsets = graph.Sub(graph.Unsqueeze(x, [1]), centroids[:, :d])
        if "scale" in model.published:
            offsets = graph.Mul(offsets, _inverse(model.published["scale"][-1]))
        parts.append(graph.ReduceSumSquare(_filled(graph, offsets), [2], keepdims=0))
    if s:
        hashed = centroids[:, d:]
        parts += [graph.ReduceSumSquare(s, [1]), graph.MatMul(s, -2 * hashed.T)]
        parts.append(np.square(hashed).sum(axis=1))
    squares = graph.Max(graph.Sum(*parts), 0.0)
    graph.output("label", graph.ArgMin(squares, axis=1, keepdims=0), int)
    graph.output("distance", graph.Sqrt(graph.ReduceMin(squares, [1], keepdims=0)), float)
