"""The [columns] and [site] tables of cluster.toml."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import fields
from typing import Any

from peer.config import toml
from peer.errors import InputError
from peer.rows import MAX_MAGNITUDE, Task
from peer.schema.columns import Column, Kind
from peer.schema.dates import ORDERS, from_days, to_days
from peer.schema.labels import Label
from peer.schema.values import show

DEFAULT_SPARE = 64

_NUMERIC = {Kind.NUMBER, Kind.LABEL}
_ANY = set(Kind)
_USED = _ANY - {Kind.IGNORE, Kind.SPARSE}
# Each key's type, and the kinds of column that it goes with.
_SHARED_KEYS: dict[str, tuple[type, Collection[Kind]]] = {
    "values": (list, {Kind.CATEGORY}),
    "hashes": (str, {Kind.CATEGORY}),
    "spare": (int, {Kind.CATEGORY}),
    "max_index": (int, {Kind.SPARSE}),
}
_SITE_KEYS: dict[str, tuple[type, Collection[Kind]]] = {
    "name": (str, _ANY),
    "absent": (bool, _ANY),
    "spellings": (dict, _USED),
    "gaps": (list, _USED),
    "decimal": (str, _NUMERIC),
    "unit": (str, _NUMERIC),
    "date_order": (str, {Kind.DATE}),
    "years_from": (int, {Kind.DATE}),
    "day_first": (bool, _ANY),
    "zero_based": (bool, _ANY),
    "bounds": (list, _ANY),
}
_KEYS = _SHARED_KEYS | _SITE_KEYS
_FOR_ALL = ("decimal", "gaps")
"""Keys that may also stand above [columns], or in [site], for every column that they go with."""


def read_columns(
    settings: dict[str, Any], task: Task, top_keys: Collection[str]
) -> tuple[Column, ...]:
    """The columns of a whole cluster.toml, as its [site] has them."""
    listed, site = (toml.get(settings, key, dict, default={}) for key in ("columns", "site"))
    toml.check_keys(site, [*_FOR_ALL, "extra", "columns"])
    own = toml.get(site, "columns", dict, default={})
    if unknown := [name for name in own if name not in listed]:
        raise InputError(f"[site.columns] has {show(unknown[0])}, which [columns] lacks")
    columns = []
    for name, value in listed.items():
        try:
            shared = value if isinstance(value, dict) else {"kind": value}
            toml.check_keys(shared, ["kind", *_KEYS])
            toml.check_keys(local := toml.get(own, name, dict, default={}), _SITE_KEYS)
            kind = shared.get("kind", Kind.NUMBER)
            if kind not in list(Kind):
                where = ". Settings go above [columns]" if name in top_keys else ""
                raise InputError(f"{show(kind)} is no kind: there are {', '.join(Kind)}{where}")
            merged: dict[str, Any] = {}
            for layer in (
                _for_all(settings, kind, task),
                shared,
                _for_all(site, kind, task),
                local,
            ):
                merged |= _checked(layer, Kind(kind))
            columns.append(_column(name, Kind(kind), merged))
        except InputError as error:
            raise InputError(f"column {show(name)}: {error}") from None
    return tuple(columns)


def _for_all(settings: dict[str, Any], kind: Kind, task: Task) -> dict[str, Any]:
    return {
        key: settings[key] for key in _FOR_ALL if key in settings and _concerns(key, kind, task)
    }


def _concerns(key: str, kind: Kind, task: Task) -> bool:
    is_class = kind == Kind.LABEL and task is not Task.REGRESS
    return kind in _KEYS[key][1] and not (key == "decimal" and is_class)


def _checked(settings: dict[str, Any], kind: Kind) -> dict[str, Any]:
    found = {key: toml.get(settings, key, _KEYS[key][0]) for key in settings if key != "kind"}
    if misplaced := [key for key in found if kind not in _KEYS[key][1]]:
        raise InputError(f"{misplaced[0]} does not go with the kind {kind}")
    if "day_first" in found:  # As the first release wrote the order.
        found.setdefault("date_order", "dmy" if found.pop("day_first") else "mdy")
    return found


def _column(name: str, kind: Kind, settings: dict[str, Any]) -> Column:
    for key, allowed in (("decimal", (".", ",")), ("date_order", tuple(ORDERS))):
        if settings.get(key, allowed[0]) not in allowed:
            raise InputError(f"{key} must be {' or '.join(map(toml.dumps, allowed))}")
    if settings.keys() & {"values", "hashes"}:
        settings.setdefault("spare", DEFAULT_SPARE)
    for key, most in (("spare", 1 << 20), ("years_from", 9900), ("max_index", 1 << 20)):
        if not 1 <= settings.get(key, 1) <= most:
            raise InputError(f"{key} must be from 1 to {most:,}")
    spellings, hashes = settings.get("spellings", {}), settings.get("hashes", "").split()
    for value in (*settings.get("values", ()), *settings.get("gaps", ()), *spellings.values()):
        if not isinstance(value, Label):
            raise InputError(f"{show(value)} is not a text, a number or a boolean")
    if not all(re.fullmatch("[0-9a-f]{8}", hashed) for hashed in hashes):
        raise InputError("hashes must be as `init` wrote them. Name further categories in values")
    if "bounds" in settings:
        settings["bounds"] = _bounds(settings["bounds"], kind)
    settings |= {
        "local_name": settings.pop("name", None),
        "hashes": tuple(int(hashed, 16) for hashed in hashes),
        "gaps": tuple(map(str, settings.get("gaps", ()))),
        "spellings": tuple(spellings.items()),
    }
    return Column(name, kind, **settings)


def _bounds(values: Sequence[Any], kind: Kind) -> tuple[float, float]:
    try:
        low, high = (to_days(value) if kind is Kind.DATE else float(value) for value in values)
    except (ValueError, TypeError, OverflowError):
        low = high = math.nan
    if not -MAX_MAGNITUDE <= low <= high <= MAX_MAGNITUDE:
        raise InputError(f"bounds must be [lowest, highest], not {show(list(values))}")
    return low, high


def columns_settings(columns: Sequence[Column], task: Task) -> dict[str, Any]:
    """What `read_columns` reads. A setting that holds for all columns is written once."""
    listed, top = {column.name: _settings(column) for column in columns}, {}
    for key in _FOR_ALL:
        concerned = [listed[c.name] for c in columns if _concerns(key, c.kind, task)]
        first = concerned[0].get(key) if concerned else None
        if first and all(settings.get(key) == first for settings in concerned):
            top[key] = first
            for settings in concerned:
                del settings[key]
    return top | {"columns": {name: s if len(s) > 1 else s["kind"] for name, s in listed.items()}}


def _settings(column: Column) -> dict[str, Any]:
    written = {
        "hashes": " ".join(f"{hashed:08x}" for hashed in column.hashes),
        "spellings": dict(column.spellings),
        "bounds": [*map(from_days if column.kind is Kind.DATE else float, column.bounds or ())],
    }
    settings: dict[str, Any] = {"kind": column.kind.value}
    for about in fields(column):
        if about.kw_only and (value := written.get(about.name, getattr(column, about.name))):
            key = "name" if about.name == "local_name" else about.name
            settings[key] = list(value) if isinstance(value, tuple) else value
    return settings
