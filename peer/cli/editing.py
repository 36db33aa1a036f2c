"""Changing a file that running nodes read."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from peer.cli.node import option

config_option = option(
    "--config", "FILE", "The cluster.toml.", default="cluster.toml", show_default=True
)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """The real file behind any links. What the block puts there gets its owner and mode.

    The administrator who changes a file is seldom the user who runs the node.
    """
    path = path.resolve()
    before = path.stat()
    yield path
    with suppress(PermissionError):  # Only root can give a file away.
        if hasattr(os, "chown"):  # Windows has none.
            os.chown(path, before.st_uid, before.st_gid)
    path.chmod(stat.S_IMODE(before.st_mode))
