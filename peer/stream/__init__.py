"""Learning from a stream of rows, window by window, alone or over MPI.

Nodes import this package for its windows, so the rest loads only when it is asked for.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from peer.stream.arrays import learn_stream as learn_stream
    from peer.stream.trainer import Report as Report
    from peer.stream.trainer import StreamModel as StreamModel

_HOMES = {"Report": "trainer", "StreamModel": "trainer", "learn_stream": "arrays"}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
