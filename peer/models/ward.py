"""Joining weighted points into fewer centroids, for a stack of point sets at once."""

import numpy as np

from peer.rows import Array

# Rounds of Lloyd's algorithm after the joining. More change next to nothing.
_ROUNDS = 2


def condense(points: Array, weights: Array, count: int) -> Array:
    """`count` centroids for each set of (sets, points, columns), whose weights are positive."""
    unit = np.maximum(np.abs(points).max(axis=(1, 2), keepdims=True), 1e-30)
    points = points / unit  # Or squares could overflow.
    centroids = _means(points, weights, join(points, weights, count))
    return lloyd(points, weights, centroids, _ROUNDS) * unit


def lloyd(points: Array, weights: Array, centroids: Array, rounds: int) -> Array:
    """Move each set's centroids to the means of their nearest points, so many times."""
    for _ in range(rounds):
        nearest = _squares(centroids, points).argmin(axis=1)
        members = nearest[:, None, :] == np.arange(centroids.shape[1])[:, None]
        some = members.any(axis=2, keepdims=True)
        centroids = np.where(some, _means(points, weights, members), centroids)
    return centroids


def join(points: Array, weights: Array, count: int) -> Array:
    """Join the pair that adds least inertia until `count` groups remain: (sets, count, points)."""
    sets, size = weights.shape
    every, own = np.arange(sets), np.arange(size)
    weights, groups = weights.copy(), np.tile(own, (sets, 1))
    costs = _squares(points, points) / (1 / weights[:, :, None] + 1 / weights[:, None, :])
    costs[:, own, own] = np.inf
    for _ in range(size - count):
        kept, gone = np.divmod(costs.reshape(sets, size * size).argmin(axis=1), size)
        # Lance and Williams's rule gives the joined group's costs from those of its halves.
        a, b = weights[every, kept, None], weights[every, gone, None]
        joined = (weights + a) * costs[every, kept] + (weights + b) * costs[every, gone]
        joined -= weights * costs[every, kept, gone, None]
        joined /= weights + a + b
        costs[every, kept] = costs[every, :, kept] = joined
        costs[every, gone] = costs[every, :, gone] = np.inf
        weights[every, kept] = (a + b)[:, 0]
        groups = np.where(groups == gone[:, None], kept[:, None], groups)
    leaders = np.nonzero(groups == own)[1].reshape(sets, count)
    return groups[:, None, :] == leaders[:, :, None]


def _means(points: Array, weights: Array, members: Array) -> Array:
    parts = members * weights[:, None, :]
    return parts @ points / np.maximum(parts.sum(axis=2, keepdims=True), 1e-30)


def _squares(some: Array, others: Array) -> Array:
    """The squared distance of each of `some` to each of `others`, set by set."""
    lengths = np.vecdot(some, some)[:, :, None] + np.vecdot(others, others)[:, None, :]
    return lengths - 2 * (some @ others.mT)
