"""The values that the parts of a node share."""

import secrets
from dataclasses import dataclass, field

from peer.config import Config
from peer.gossip import Nodes
from peer.rows import Rows


@dataclass
class Current:
    """A restore, a reset or a change of the config replaces these, so a part keeps no copy."""

    config: Config
    nodes: Nodes
    test: Rows | None = None
    id: str = field(default_factory=lambda: secrets.token_hex(8))
