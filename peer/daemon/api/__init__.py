"""A node's JSON listener: predictions, samples, state, metrics and the status page."""

from peer.daemon.api.routes import serve

__all__ = ["serve"]
