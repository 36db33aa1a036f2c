"""Brings what a node keeps along when the config's classes or columns change."""

import logging
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from peer.config import Config
from peer.config.change import Change
from peer.daemon.folder import Folder
from peer.daemon.stored import arrays_of, rows_of
from peer.errors import InputError
from peer.files import write_private
from peer.gossip.carrying import carry
from peer.rows import Array

log = logging.getLogger(__name__)


def allowed(old: Config, new: Config, epsilon: float | None) -> Change:
    """Raises InputError, with the rest of a sentence about the new config."""
    change = Change(old, new)
    if epsilon is not None:
        raise InputError(f"{change}, and --epsilon was spent on the rows as they were")
    return change


def text_of(config: Config) -> str:
    """The config as the state records it."""
    return replace(config, members=None).dumps()


def stored(values: dict[str, Any], config: Config, folder: Folder, name: str) -> dict[str, Any]:
    """The values of a state file that was written under other classes or columns."""
    settings = tomllib.loads(values.get("config", ""))
    if settings.get("learner") != config.learner:  # Else reading it could import any class.
        hint = "" if settings else " (to change columns, first run once with the old config)"
        raise InputError(f"belongs to another cluster, with other columns or another learner{hint}")
    try:
        change = allowed(Config.from_dict(settings), config, values["epsilon"])
    except InputError as error:
        raise InputError(f"belongs to another cluster: the config {error}") from None
    kept = {"models": carry(values["models"], change)}
    kept["samples"] = samples(values["samples"], change)
    keep_copy(folder, name)
    log.info("The config %s. The model and the samples are kept", change)
    return values | kept


def samples(snapshot: Mapping[str, Array], change: Change) -> dict[str, Array]:
    """A snapshot of `Samples` under the new config."""
    kept = {name: array for name, array in snapshot.items() if name != "origin"}  # The same rows.
    return kept | arrays_of(change.rows(rows_of(snapshot, change.old)))


def keep_copy(folder: Folder, name: str) -> None:
    """A misspelt name looks like a dropped column, so the last change can be undone."""
    try:
        write_private(folder.path / f"{name}.before", (folder.path / name).read_bytes())
    except OSError as error:
        raise InputError(f"cannot copy {folder.path / name}: {error.strerror}") from None
