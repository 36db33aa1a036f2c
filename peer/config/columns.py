"""The [columns] table of cluster.toml."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from peer.config import toml
from peer.errors import InputError
from peer.rows import MAX_MAGNITUDE
from peer.schema.columns import Column, Kind
from peer.schema.values import from_days, show, to_days


def read_column(name: str, value: Any, settings_above: Collection[str]) -> Column:
    """The column that a line of [columns] describes."""
    settings = value if isinstance(value, dict) else {"kind": value}
    try:
        toml.check_keys(settings, ["kind", "bounds", "day_first", "zero_based"])
        kind = settings.get("kind", Kind.NUMBER)
        if kind not in list(Kind):
            where = ". Settings go above [columns]" if name in settings_above else ""
            raise InputError(f"{show(kind)} is no kind: there are {', '.join(Kind)}{where}")
        bounds = toml.get(settings, "bounds", list)
        bounds = None if bounds is None else _bounds(bounds, Kind(kind))
        zero_based = toml.get(settings, "zero_based", bool, default=False)
        return Column(name, Kind(kind), toml.get(settings, "day_first", bool), bounds, zero_based)
    except InputError as error:
        raise InputError(f"column {show(name)}: {error}") from None


def _bounds(values: Sequence[Any], kind: Kind) -> tuple[float, float]:
    try:
        low, high = (to_days(value) if kind is Kind.DATE else float(value) for value in values)
    except (ValueError, TypeError, OverflowError):
        low = high = math.nan
    if not -MAX_MAGNITUDE <= low <= high <= MAX_MAGNITUDE:
        raise InputError(f"bounds must be [lowest, highest], not {show(list(values))}")
    return low, high


def column_settings(column: Column) -> str | dict[str, Any]:
    """What `read_column` reads."""
    settings: dict[str, Any] = {"kind": column.kind.value}
    if column.day_first is not None:
        settings["day_first"] = column.day_first
    if column.zero_based:
        settings["zero_based"] = True
    if column.bounds:
        settings["bounds"] = list(
            map(from_days if column.kind is Kind.DATE else float, column.bounds)
        )
    return settings if len(settings) > 1 else column.kind.value
