"""What the members of a cluster share: cluster.toml and the key file."""

from peer.config.cluster import Config
from peer.config.keys import new_key, read_keys, write_keys

__all__ = ["Config", "new_key", "read_keys", "write_keys"]
