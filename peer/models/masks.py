"""The noise in which a node hides its own rows."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from peer.rows import Array

_START_BITS = 17


class Masks:
    """Standard normal noise, cut from one secret table: copying is far quicker than drawing."""

    def __init__(
        self, secret: bytes, longest: int, rng: np.random.Generator, views: Array | None = None
    ) -> None:
        """`longest` is the most numbers in one mask. `views` are the nodes' own, kept current."""
        self._views = views
        private = np.random.default_rng(int.from_bytes(secret))
        table = private.standard_normal((1 << _START_BITS) + longest, np.float32)
        self._windows = sliding_window_view(table, longest)
        self._factors = tuple(private.bit_generator.random_raw(2).view(np.int64) | 1)
        self.rng = rng

    def fresh(self, shape: tuple[int, ...]) -> Array:
        """New noise for each of shape[0] models."""
        return self._cut(self.rng.bit_generator.random_raw(shape[0]).view(np.int64), shape[1:])

    def between(self, senders: Array, receivers: Array, shape: tuple[int, ...]) -> Array:
        """Noise that is always the same for one sender and receiver, who cannot average it out."""
        return self._cut(self._keys(senders, receivers), shape)

    def balanced(self, senders: Array, receivers: Array, size: int) -> Array:
        """Like `between`, but in a small cluster a sender's masks add up to nothing.

        A few masks would otherwise have a mean, which the cluster would learn as part of the row.
        A lone peer's can only cancel over time, so it gets a new one with each message.
        """
        noise = self.between(senders, receivers, (size,))
        if self._views is None or not len(small := (self._views[:, -1][senders] < 0).nonzero()[0]):
            return noise
        senders = senders[small]
        peers = self._views.take(senders, axis=0)
        present = (peers >= 0).astype(np.float32)
        counts = np.maximum(present.sum(axis=1, keepdims=True), 2)
        most = int(counts.max())
        masks = self.between(senders[:, None], peers[:, :most], (size,))
        centred = noise[small] - ((present[:, :most] / counts)[:, None] @ masks)[:, 0]
        noise[small] = centred * np.sqrt(counts / (counts - 1))
        if len(lone := small[peers[:, 1] < 0]):
            noise[lone] = self.fresh((len(lone), size))
        return noise

    def _keys(self, senders: Array, receivers: Array) -> Array:
        """A secret hash of each pair. The arithmetic wraps round."""
        one, other = self._factors
        keys = (senders + 1) * one ^ receivers * other
        return (keys ^ keys >> 32) * one

    def _cut(self, keys: Array, shape: tuple[int, ...]) -> Array:
        starts = keys >> 64 - _START_BITS & (1 << _START_BITS) - 1
        return self._windows[starts, : math.prod(shape)].reshape(*keys.shape, *shape)
