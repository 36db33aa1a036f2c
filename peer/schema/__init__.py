"""What columns mean: the one path from a cell to a number, for files, requests and frames."""

from peer.schema.columns import Column, Kind
from peer.schema.schema import Schema

__all__ = ["Column", "Kind", "Schema"]
