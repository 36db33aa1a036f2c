"""Learning from a stream of rows, window by window, alone or over MPI.

Nodes import this package for its windows, so numba and MPI load only when learning starts.
"""

from peer.stream.arrays import learn_stream
from peer.stream.trainer import Report, StreamModel

__all__ = ["Report", "StreamModel", "learn_stream"]
