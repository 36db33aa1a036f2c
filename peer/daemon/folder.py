"""The state folder: one process at a time, and files that a crash leaves whole."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from peer.daemon import stored
from peer.errors import InputError, RunError
from peer.files import write_private

_REMEDY = "Nothing was changed: mend the cause, or give --state another folder to start anew"


class Folder:
    """A locked folder. The kernel drops the lock however the process ends."""

    def __init__(self, path: Path) -> None:
        import fcntl  # Not on Windows, where the package must still import.

        self.path = path
        try:
            path.mkdir(0o700, parents=True, exist_ok=True)
            self._descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        except OSError as error:
            cause = "it is a file" if path.is_file() else error.strerror
            raise RunError(f"cannot keep state in {path}: {cause}") from None
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise RunError(
                f"another process is using {path}: give each node a --state folder of its own"
            ) from None

    def close(self) -> None:
        """Let another process have it."""
        os.close(self._descriptor)

    def read(self, name: str) -> dict[str, Any] | None:
        """A file's values, or None if there is no file."""
        try:
            return stored.loads((self.path / name).read_bytes())
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise InputError(f"{self.path / name} {error}. {_REMEDY}") from None

    @contextmanager
    def checking(self, name: str) -> Iterator[None]:
        """Turn the block's failure to use a file's values into one clear InputError."""
        path = self.path / name
        try:
            yield
        except InputError as error:
            raise InputError(f"{path} {error}. {_REMEDY}") from None
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
            raise InputError(f"{path} does not fit this node ({error}). {_REMEDY}") from error

    def write(self, name: str, values: Mapping[str, Any]) -> None:
        """Replace a file for good, or raise RunError and leave the old one."""
        try:
            for draft in self.path.glob(f".{name}.*/"):  # What a killed process left.
                shutil.rmtree(draft)
            write_private(self.path / name, stored.dumps(values))
            os.fsync(self._descriptor)
        except OSError as error:
            raise RunError(f"cannot save the state in {self.path}: {error.strerror}") from None
