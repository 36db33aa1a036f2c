"""A node's JSON listener: predictions, samples, state, metrics and the status page."""

from peer.daemon.api.routes import Api
from peer.daemon.api.uploads import Uploads

__all__ = ["Api", "Uploads"]
