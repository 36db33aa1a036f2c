"""Learning on Apache Flink: `learn` for a DataStream of your own, and `run` for the command."""

from peer.errors import RunError

try:
    import pyflink.datastream  # noqa: F401
except ImportError as error:
    raise RunError(
        f"running on Flink needs PyFlink ({error}): pip install 'gossiplearn[flink]'"
    ) from error

from peer.stream.flink.engine import run
from peer.stream.flink.records import learn

__all__ = ["learn", "run"]
