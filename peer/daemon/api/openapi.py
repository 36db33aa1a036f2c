"""The API in OpenAPI 3.1, with this cluster's columns and labels as its types."""

from typing import Any

from peer.daemon.api.limits import MAX_BATCH_ROWS
from peer.data import Schema
from peer.rows import MAX_MAGNITUDE, Task
from peer.schema.columns import Kind
from peer.version import __version__

Json = dict[str, Any]

_NUMBER = {"type": "number"}
_COUNT = {"type": "integer", "minimum": 0}
_TEXT = {"type": "string"}
_VALUE = {"type": "number", "minimum": -MAX_MAGNITUDE, "maximum": MAX_MAGNITUDE}
_CELLS: dict[Kind, Json] = {
    Kind.NUMBER: _VALUE | {"type": ["number", "null"]},
    Kind.BOOLEAN: {"type": ["boolean", "null"]},
    Kind.DATE: {"type": ["string", "null"], "format": "date"},
    Kind.CATEGORY: {"type": ["string", "number", "boolean", "null"]},
    Kind.TEXT: {"type": ["string", "null"]},
    Kind.SPARSE: {
        "type": "object",
        "propertyNames": {"pattern": "^[0-9]{1,9}$"},
        "additionalProperties": _VALUE,
    },
}
_FAILURES = {
    400: "The request is wrong.",
    401: "The token is missing or wrong, or a browser sent this from another site.",
    413: "The body or the batch is too large.",
    429: "The node is overloaded, and took nothing.",
    503: "The node cannot do this now.",
}


def describe(schema: Schema, nodes: int) -> Json:
    """The document that /openapi.json serves."""
    return {
        "openapi": "3.1.0",
        "info": {"title": "gossiplearn node", "version": __version__},
        "paths": _paths(nodes, len(schema.classes)),
        "components": {
            "schemas": _types(schema),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _paths(nodes: int, classes: int) -> Json:
    node = _parameter("node", "Which hosted node.", _COUNT | {"maximum": nodes - 1, "default": 0})
    vote = _parameter(
        "vote", "Whether the whole queue votes.", {"type": "boolean", "default": True}
    )
    x = _parameter("x", "A row, as a line of CSV or as JSON.", _TEXT) | {"required": True}
    explain = _parameter("explain", "Whether to add an `explanation`.", {"type": "boolean"})
    chance = _NUMBER | {"minimum": 0, "maximum": 1}
    threshold = _parameter("threshold", "The chance from which the second class is named.", chance)
    asked = [vote, node, explain, *[threshold] * (classes == 2)]
    rows = _list(_ref("Row")) | {"maxItems": MAX_BATCH_ROWS}
    question = {"oneOf": [_object(x=_ref("Row")), _object(rows=rows)]}
    answer = {"oneOf": [_ref("Prediction"), _object(predictions=_list(_ref("Prediction")))]}
    guarded: Json = {"security": [{}, {"token": []}]}
    point = _object(seconds=_NUMBER, model_age=_NUMBER, agreement=_NUMBER)
    columns = _list(_object(name=_TEXT, kind={"enum": list(_CELLS)}))
    status = _object(id=_TEXT, cluster=_TEXT, peers=_COUNT, model_age=_NUMBER, queue=_COUNT)

    def get(summary: str, result: Json, *failures: int, media: str = "application/json") -> Json:
        return {"get": _operation(summary, result, [], *failures, media=media)}

    return {
        "/predict": {
            "get": _operation("Predict one row.", _ref("Prediction"), [x, *asked], 400, 503),
            "post": _operation("Predict one row or many.", answer, asked, *_FAILURES)
            | _body(question),
        },
        "/samples": {
            "post": _operation(
                "Take one labelled row, or JSON Lines of them, into the window.",
                _object(accepted=_COUNT),
                [node],
                *_FAILURES,
            )
            | _body(_ref("Sample"))
            | guarded
        },
        "/model": {
            "get": _operation("The model, as `predict` reads it.", _object(), [node], 400, 503)
            | guarded
        },
        "/site": {
            "get": _operation("The model's loss here and in the network.", _object(), []) | guarded
        },
        "/status": get("The node's state.", status),
        "/healthz": get("Whether the node is alive.", _object(healthy={"const": True}), 503),
        "/readyz": {
            "get": _operation("Whether it can predict.", _object(ready={}), [node], 400, 503)
        },
        "/metrics": get("Prometheus metrics.", _TEXT, media="text/plain"),
        "/history": get("The learning curve since the start.", _object(points=_list(point))),
        "/columns": get("What a row holds.", _object(columns=columns, classes=_list({}))),
        "/openapi.json": get("This description.", _object()),
        "/": get("The status page.", _TEXT, media="text/html"),
    }


def _types(schema: Schema) -> Json:
    cells = {column.name: _CELLS[column.kind] for column in schema.features}
    by_position: Json = {"type": "array", "prefixItems": list(cells.values())}
    by_position |= {"minItems": len(cells), "maxItems": len(cells)}
    named: Json = {
        name: {} for name in (*schema.extra, *(column.name for column in schema.columns))
    }
    named |= cells | {c.local_name: cells[c.name] for c in schema.features if c.local_name}
    by_name = {"type": "object", "properties": named, "additionalProperties": False}
    only_sparse = list(cells.values()) == [_CELLS[Kind.SPARSE]]
    label = {"enum": list(schema.classes)}
    match schema.task:
        case Task.CLASSIFY:
            sample = _object(x=_ref("Row"), y=label)
            prediction = _object(label=label, confidence=_NUMBER, votes=_NUMBER, models=_COUNT)
            prediction["properties"]["probabilities"] = {"additionalProperties": _NUMBER}
        case Task.REGRESS:
            sample = _object(x=_ref("Row"), y=_VALUE)
            prediction = _object(value=_NUMBER, models=_COUNT)
        case Task.CLUSTER:
            sample = _object(x=_ref("Row"))
            prediction = _object(cluster=_COUNT, distance=_NUMBER, models=_COUNT)
    return {
        "Row": _CELLS[Kind.SPARSE] if only_sparse else {"oneOf": [by_position, by_name]},
        "Sample": sample,
        "Prediction": prediction,
        "Failure": {**_object(error=_TEXT), "properties": {"error": _TEXT, "accepted": _COUNT}},
    }


def _operation(
    summary: str,
    result: Json,
    parameters: list[Json],
    *failures: int,
    media: str = "application/json",
) -> Json:
    responses = {"200": {"description": summary, **_content(result, media)}}
    for status in sorted({401, *failures}):
        responses[str(status)] = {"description": _FAILURES[status], **_content(_ref("Failure"))}
    return {"summary": summary, "parameters": parameters, "responses": responses}


def _parameter(name: str, description: str, kind: Json) -> Json:
    return {"name": name, "in": "query", "description": description, "schema": kind}


def _body(kind: Json) -> Json:
    return {"requestBody": {"required": True, **_content(kind)}}


def _content(kind: Json, media: str = "application/json") -> Json:
    return {"content": {media: {"schema": kind}}}


def _object(**members: Json) -> Json:
    return {"type": "object", "properties": members, "required": list(members)}


def _list(item: Json) -> Json:
    return {"type": "array", "items": item}


def _ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}
