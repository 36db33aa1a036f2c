"""Online k-means row by row, and Ward's joining of clusters.

Arrays have one column for each cluster, so that a search runs through memory in order.
"""

import math
from typing import NamedTuple

import numpy as np

from peer.rows import Array
from peer.stream.jit import borrow, inline, kernel

# So many rows are measured together, while a stretch of the means is in the nearest cache.
LANES = 8


class State(NamedTuple):
    """Clusters as counts and sums, which workers can add up, and what a search needs of them."""

    origin: Array  # (dense,): subtracted from every row.
    sums: Array  # (1 + dense + sparse, room): the count, then the sum of the rows.
    means: Array  # (dense + 1, room or more): ends with a row of zeros.
    norms: Array  # (room,): the squared length of the sparse part of each sum.
    products: Array  # (room,): scratch.
    points: Array  # (LANES, dense): where searches start from. NaN is a gap.
    distances: Array  # (LANES, room or more): what they found.
    bits: Array  # The same memory as integers, which sort alike and have a vector minimum.


@inline
def _borrowed(s: State) -> State:
    clusters = borrow(s.origin), borrow(s.sums), borrow(s.means), borrow(s.norms)
    scratch = borrow(s.products), borrow(s.points), borrow(s.distances), borrow(s.bits)
    return State(*clusters, *scratch)


@inline
def _column(s: State, lane: int, j: int) -> tuple[Array, float]:
    """The clusters' means and the point's value in a column. For a gap or past the end, zeros."""
    if j < s.points.shape[1] and s.points[lane, j] == s.points[lane, j]:
        return s.means[j], s.points[lane, j]
    return s.means[-1], s.means[-1, 0]


@inline
def _measure(s: State, lanes: int, used: int) -> None:
    """The squared distance of each point from each cluster, in the dense columns."""
    for lane in range(lanes):
        for c in range(used):
            s.distances[lane, c] = 0
    for j in range(0, s.points.shape[1], 4):  # Four columns share one load and store.
        for lane in range(lanes):
            p, at_p = _column(s, lane, j)
            q, at_q = _column(s, lane, j + 1)
            r, at_r = _column(s, lane, j + 2)
            t, at_t = _column(s, lane, j + 3)
            for c in range(used):
                u, v, w, x = p[c] - at_p, q[c] - at_q, r[c] - at_r, t[c] - at_t
                s.distances[lane, c] += u * u + v * v + w * w + x * x


@inline
def _measure_again(s: State, c: int, start: int, stop: int) -> None:
    """Correct these lanes' distances from a cluster that has just moved."""
    for lane in range(start, stop):
        total = 0.0
        for j in range(s.points.shape[1]):
            difference = s.means[j, c] - s.points[lane, j]
            total += difference * difference if difference == difference else 0.0
        s.distances[lane, c] = total


@inline
def _add_sparse_distances(s: State, lane: int, used: int, indices: Array, values: Array) -> None:
    first, own = 1 + len(s.origin), 0.0
    if len(s.sums) == first:
        return
    for c in range(used):
        s.products[c] = 0
    for e in range(len(indices)):
        own += values[e] * values[e]
        for c in range(used):
            s.products[c] += values[e] * s.sums[first + indices[e], c]
    for c in range(used):
        share = 1 / max(s.sums[0, c], 1.0)
        s.distances[lane, c] += max(own + share * (share * s.norms[c] - 2 * s.products[c]), 0.0)


@inline
def _least(s: State, lane: int, used: int) -> int:
    """The first cluster with the smallest distance."""
    least, first = s.bits[lane, 0], used
    for c in range(used):
        least = min(least, s.bits[lane, c])
    for c in range(used):
        first = min(first, c if s.bits[lane, c] == least else used)
    return first


@kernel
def derive(s: State, start: int, stop: int) -> None:
    """Bring the means and norms of these clusters up to date with their sums."""
    for j in range(len(s.origin)):
        for c in range(start, stop):
            s.means[j, c] = s.sums[1 + j, c] / s.sums[0, c]
    for c in range(start, stop):
        s.norms[c] = 0
    for j in range(1 + len(s.origin), len(s.sums)):
        for c in range(start, stop):
            s.norms[c] += s.sums[j, c] * s.sums[j, c]


@kernel
def changes(sums: Array, base: Array, found: Array) -> None:
    """Fill in how the first clusters' sums have changed since they were `base`."""
    for j in range(base.shape[0]):
        for c in range(base.shape[1]):
            found[j, c] = sums[j, c] - base[j, c]


@kernel
def apply(s: State, base: Array, change: Array) -> None:
    """Add a change to `base`, and make that the first clusters."""
    for j in range(base.shape[0]):
        for c in range(base.shape[1]):
            s.sums[j, c] = base[j, c] = base[j, c] + change[j, c]
    derive(s, 0, base.shape[1])


@inline
def _add(s: State, c: int, like: int, x: Array, indices: Array, values: Array) -> None:
    """Add a row to cluster c. Its gaps are filled in from the cluster `like`."""
    s.sums[0, c] += 1
    for j in range(len(x)):
        s.sums[1 + j, c] += x[j] - s.origin[j] if x[j] == x[j] else s.means[j, like]
        s.means[j, c] = s.sums[1 + j, c] / s.sums[0, c]
    for e in range(len(indices)):
        j = 1 + len(x) + indices[e]
        s.norms[c] += values[e] * (2 * s.sums[j, c] + values[e])
        s.sums[j, c] += values[e]


@kernel
def learn(
    s: State, rows: tuple[Array, ...], order: Array, used: int, price: float, debt: float
) -> tuple[int, int, float, float]:
    """Add the rows with these numbers to their nearest clusters, until there is no room left.

    Their squared distances run up a debt. The row that takes it past the price opens a cluster
    instead, so rows are picked in proportion to that distance, as in k-means++.
    Returns the rows done, the clusters in use, the debt and the growth of the inertia.
    """
    dense, bounds, indices, values, _ = rows
    s, dense, indices, values = _borrowed(s), borrow(dense), borrow(indices), borrow(values)
    growth, done = 0.0, 0
    while done < len(order) and used < len(s.norms):
        lanes = min(LANES, len(order) - done, len(s.norms) - used)
        for lane in range(lanes):
            for j in range(len(s.origin)):
                s.points[lane, j] = dense[order[done + lane], j] - s.origin[j]
        _measure(s, lanes, used)
        for lane in range(lanes):
            i = order[done + lane]
            entries = slice(bounds[i], bounds[i + 1])
            _add_sparse_distances(s, lane, used, indices[entries], values[entries])
            target = nearest = _least(s, lane, used)
            debt += s.distances[lane, nearest]
            if debt > price or not used:
                target, used, debt = used, used + 1, 0.0
            else:
                growth += s.distances[lane, target] * s.sums[0, target] / (s.sums[0, target] + 1)
            _add(s, target, nearest, dense[i], indices[entries], values[entries])
            _measure_again(s, target, lane + 1, lanes)
        done += lanes
    return done, used, debt, growth


@kernel
def _find_partners(
    s: State, first: int, lanes: int, start: int, used: int, scratch: tuple[Array, Array, Array]
) -> int:
    """For so many clusters from `first`, note the cost of the cheapest join from `start` on.

    Returns the last one's partner.
    """
    s, (costs, indices, values) = _borrowed(s), scratch
    for lane in range(lanes):
        for j in range(len(s.origin)):
            s.points[lane, j] = s.means[j, first + lane]
    _measure(s, lanes, used)
    largest, partner = np.finfo(s.distances.dtype).max, 0
    for lane in range(lanes):
        c, count = first + lane, 0
        own = s.sums[0, c]
        for j in range(len(indices)):
            indices[count], values[count] = j, s.sums[1 + len(s.origin) + j, c] / own
            count += values[count] != 0
        _add_sparse_distances(s, lane, used, indices[:count], values[:count])
        for other in range(used):
            size = s.sums[0, other]
            cost = min(s.distances[lane, other] * (own * size / (own + size)), largest)
            s.distances[lane, other] = cost if (other >= start) & (size > 0) else math.inf
        s.distances[lane, c] = math.inf
        partner = _least(s, lane, used)
        costs[c] = s.distances[lane, partner]
    return partner


@kernel
def join(
    s: State, start: int, used: int, joins: int, scratch: tuple[Array, Array, Array]
) -> tuple[float, float]:
    """Join the cheapest pair from `start` on, so many times, leaving counts of 0 behind.

    The cost is Ward's: the growth of the inertia. A join never makes another one cheaper, so a
    cluster's last known cost is a lower bound, and only the lowest needs a new search.
    Returns the last cost and the sum of them all.
    """
    costs, cost, growth = scratch[0], 0.0, 0.0
    for c in range(start, used, LANES):
        _find_partners(s, c, min(LANES, used - c), start, used, scratch)
    while joins:
        for c in range(used):
            s.distances[0, c] = costs[c] if c >= start else math.inf
        c = _least(s, 0, used)
        bound = costs[c]
        other = _find_partners(
            s, c, min(1, used), start, used, scratch
        )  # A literal 1 compiles twice.
        cost = costs[c]
        if cost <= bound:
            for j in range(len(s.sums)):
                s.sums[j, c] += s.sums[j, other]
                s.sums[j, other] = 0
            derive(s, c, c + 1)
            costs[other] = math.inf
            growth += cost
            joins -= 1
    return cost, growth
