"""The folder from which the same command goes on where it stopped."""

import hashlib
import shutil
import zlib
from importlib.metadata import version
from pathlib import Path
from typing import Any

from peer.errors import InputError
from peer.files import STDIN, is_file, reading_errors, write_private
from peer.stream.snapshot import VERSION, pack, unpack

_NAME = "stream.checkpoint"


def files_of(path: str) -> list[Path]:
    """A file, or the files of a folder. A pipe has none."""
    if path != STDIN and Path(path).is_dir():
        return sorted(filter(Path.is_file, Path(path).iterdir()))
    return [Path(path)] if is_file(path) else []


def identity_of(path: str) -> list[str]:
    """What must stay the same for a count of pieces to mark a place in the input."""
    identity = []
    for part in files_of(path):
        with reading_errors(part), part.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        identity.append(f"{digest}, cut by {version('gossiplearn')}")
    return identity


class Checkpoint:
    """One file, replaced in one step, that holds a state and the job that it belongs to.

    The keys of `job` name its parts for a message, such as "--window".
    """

    def __init__(self, folder: str, job: dict[str, Any]) -> None:
        self.folder, self._job = Path(folder), unpack(pack(job))
        self._path = self.folder / _NAME
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)  # It holds rows.
        except OSError as error:
            raise InputError(f"--checkpoint {folder} must be a folder: {error.strerror}") from None
        for draft in self.folder.glob(f".{_NAME}.*"):  # Left by a kill in the middle of `write`.
            shutil.rmtree(draft, ignore_errors=True)

    def read(self) -> Any:
        """The state last written, or None. Another job's is refused, and left as it is."""
        if not self._path.exists():
            return None
        data = self._path.read_bytes()
        if data[:4] != zlib.crc32(data[4:]).to_bytes(4):
            raise self._refusal("is damaged")
        stored = unpack(data[4:])
        if stored["version"] != VERSION:
            raise self._refusal(f"has format {stored['version']}, and this program reads {VERSION}")
        for part, value in self._job.items():
            if stored["job"].get(part) != value:
                raise self._refusal(f"is of a run that differs in {part}")
        return stored["state"]

    def write(self, state: Any) -> None:
        """Replace the state. A failure leaves the last one whole."""
        data = pack({"version": VERSION, "job": self._job, "state": state})
        write_private(self._path, zlib.crc32(data).to_bytes(4) + data)

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"the checkpoint in {self.folder} {reason}: to start afresh, name another folder"
        )
