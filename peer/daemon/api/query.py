"""The parameters in a request's URL."""

import csv
from dataclasses import dataclass
from typing import Any

import orjson
from aiohttp import web

from peer.data import Schema
from peer.errors import InputError
from peer.schema.values import show

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


@dataclass(frozen=True, slots=True)
class Query:
    """`?node=`, `?vote=` and so on."""

    node: int = 0
    vote: bool = True
    x: str | None = None
    threshold: float | None = None
    explain: bool = False

    @property
    def is_usual(self) -> bool:
        """Whether the row can be answered together with others."""
        return self.threshold is None and not self.explain


_EMPTY = Query()


def parse_query(request: web.BaseRequest, allowed: tuple[str, ...], nodes: int) -> Query:
    """A misspelt or repeated parameter is an error, as ignoring it would give another answer."""
    if not allowed or "?" not in request.raw_path:
        return _EMPTY
    query = request.query
    for name in query:
        if name not in allowed:
            raise InputError(f"there is no parameter {show(name)} here: use {', '.join(allowed)}")
        if len(query.getall(name)) > 1:
            raise InputError(f"the parameter {name} is given more than once")
    node = query.get("node", "0")
    if not (node.isascii() and node.isdigit() and len(node) < 10 and int(node) < nodes):
        raise InputError(f"node must be a number from 0 to {nodes - 1}, not {show(node)}")
    vote = _boolean("vote", query.get("vote", "true"))
    explain = _boolean("explain", query.get("explain", "false"))
    try:
        threshold = float(query["threshold"]) if "threshold" in query else None
    except ValueError:
        raise InputError(f"threshold must be a number, not {show(query['threshold'])}") from None
    return Query(int(node), vote, query.get("x"), threshold, explain)


def _boolean(name: str, text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise InputError(f"{name} must be true or false, not {show(text)}")
    return _BOOLEANS[text.lower()]


def parse_row(text: str | None, schema: Schema) -> Any:
    """The row of `?x=`: JSON, or a line of CSV. With one column it is that column's value."""
    if text is None:
        raise InputError('give a row: ?x=1.5,2,… in the URL, or POST {"x": [1.5, 2, …]}')
    try:
        if text.startswith(("[", "{")):
            return orjson.loads(text)
        if schema.plain and not schema.decimal_commas:  # Plain numbers are read fastest as JSON.
            return orjson.loads(f"[{text}]")
    except orjson.JSONDecodeError:
        pass  # Text may start with a bracket, and CSV has numbers that JSON lacks, such as .5
    if len(schema.features) == 1:
        return [text]
    try:
        return next(csv.reader([text], skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise InputError(f"x is no line of CSV: {error}") from None
