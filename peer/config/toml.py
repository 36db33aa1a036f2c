"""Checked access to TOML's tables, and values written as TOML."""

from collections.abc import Collection
from typing import Any

import orjson

from peer.errors import InputError
from peer.schema.values import show

_TYPE_NAMES = {
    int: "a whole number",
    float: "a number with a point",
    str: "text in quotes",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


def get(settings: dict[str, Any], key: str, *types: type, default: Any = None) -> Any:
    """A setting of one of these types, with a tuple for a list."""
    if key not in settings:
        return default
    value = settings[key]
    if type(value) not in types:
        wanted = " or ".join(_TYPE_NAMES[kind] for kind in types)
        raise InputError(f"{key} must be {wanted}, not {show(value)}")
    return tuple(value) if isinstance(value, list) else value


def check_keys(settings: dict[str, Any], known: Collection[str]) -> None:
    """Refuse a key that would otherwise be passed over in silence."""
    if unknown := [key for key in settings if key not in known]:
        raise InputError(f"{show(unknown[0])} is no setting: there are {', '.join(known)}")


def dumps(value: Any) -> str:
    """JSON's strings, numbers and booleans are TOML's too, once DEL is escaped."""
    if isinstance(value, dict):
        pairs = (f"{_key(key)} = {dumps(item)}" for key, item in value.items())
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(dumps, value)) + "]"
    return orjson.dumps(value).decode().replace("\x7f", "\\u007f")


def _key(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else dumps(key)
