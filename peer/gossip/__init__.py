"""What a node does with ticks and messages. No I/O, no clock, one row per node."""

from peer.gossip.nodes import Nodes

__all__ = ["Nodes"]
