"""What a node needs of the operating system."""

from importlib.util import find_spec

from peer.errors import RunError


def check_platform() -> None:
    """Nodes need signals, file locks and uvloop. All else does without, and imports anywhere."""
    if find_spec("fcntl") is None:
        raise RunError("nodes need Linux, macOS or another POSIX system: on Windows, use WSL")
