"""Clear errors for the keywords of Python calls, which click does not check."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

from peer.errors import InputError


def check_names(call: str, given: Mapping[str, Any], known: Collection[str]) -> None:
    """Refuse a keyword that the call does not have."""
    for name in given:
        if name not in known:
            advice = ", ".join(get_close_matches(name, known, 1) or sorted(known))
            raise InputError(f"{call} has no option {name!r}: use {advice}")


def check_counts(least: int, **given: Any) -> None:
    """Refuse what is neither None nor a whole number from `least` up."""
    for name, value in given.items():
        if value is not None and not (isinstance(value, Integral) and int(value) >= least):
            raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


def check_numbers(**given: Any) -> None:
    """Refuse what is neither None nor a number."""
    for name, value in given.items():
        if value is not None and not isinstance(value, Real):
            raise InputError(f"{name} must be a number, not {value!r}")
