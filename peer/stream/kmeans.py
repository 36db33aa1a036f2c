"""Online k-means: as published, and with spare clusters so that a file's order does not matter."""

import math
from typing import Self

import numpy as np

from peer.errors import InputError
from peer.models import ward
from peer.rows import Array, Rows, spans
from peer.stream import kmeans_kernels as kernels
from peer.stream.method import Method, Outcome, Start, arrays_of, origin_of
from peer.stream.snapshot import Snapshot
from peer.stream.team import Team
from peer.stream.windows import Windows

# The default keeps this many clusters if k is less, or as many as hold this many numbers.
KEPT_CLUSTERS = 256
KEPT_NUMBERS = 500_000

# The price of a new cluster, in units of an average one's inertia. At 6 the spare room fills up
# about once as the stream doubles. Less follows a change sooner, and spends more time on joins.
MARKUP = 6.0

LLOYD_ROUNDS = 20


class KMeans(Method):
    """Each row moves its nearest centroid by 1 / (count + 1) of the difference.

    If `exact`, that is all, and the first k rows are the centroids. Otherwise rows that fit badly
    open new clusters, and the closest are joined to make room and, in the end, to leave k.

    Clusters before `_shared` are the same on all workers, but for the rows that each has added
    since the last all-reduce. Those from there on are this worker's alone until they are pooled.
    """

    def __init__(self, start: Start, exact: bool) -> None:
        shape, head = start.shape, start.head
        self._team, self._passes, self._k = start.team, start.passes, shape.outputs
        if exact and len(head) < self._k:
            raise InputError(f"k is {self._k:,}, but the stream has only {len(head):,} rows")
        width = 1 + shape.dense + shape.sparse
        self._kept = self._k if exact else max(self._k, min(KEPT_CLUSTERS, KEPT_NUMBERS // width))
        self._spare = self._kept // 8 + 2
        self._state = _new_state(head, width, self._kept + 2 * self._spare, exact)
        self._used = self._seen = self._seeds = 0
        self._price = self._debt = self._inertia = 0.0
        self._join(0, 0)  # This and the next line only load the kernels.
        self._add(head, np.arange(0))
        if exact:
            self._price = -1.0  # Every row opens a cluster.
            self._add(head, np.arange(self._k))
            self._price = math.inf
            self._seeds = start.owners[: self._k].tolist().count(self._team.rank)
        self._share()
        if self._team.size > 1:
            self._exchange(Team())  # This too only loads kernels.

    def learn(self, windows: Windows) -> None:
        # This worker's seeds are the first rows of its stream, and are not learnt again.
        after_seeds = windows.fresh[0] - self._seen + self._seeds
        self._seen += windows.fresh_rows
        starts = np.minimum(np.maximum(windows.starts, after_seeds), windows.stops)
        # Passes over a lone window go one by one: it may be too long to list them all.
        repeats = self._passes if len(windows) > 1 else 1
        order = spans(starts.repeat(repeats), (windows.stops - starts).repeat(repeats))
        for _ in range(self._passes // repeats):
            self._add(windows.rows, order)

    def agree(self, active: bool) -> None:
        opened = self._exchange(self._team)
        if 4 * opened > self._spare:  # Pooling a few at a time would double the traffic.
            self._pool()

    def _exchange(self, team: Team) -> float:
        """Sum what the workers have added since the last time, so that no row counts twice.

        Returns the number of clusters that they have opened and not yet pooled.
        """
        state, base = self._state, self._base
        message = np.empty(base.size + 1, state.means.dtype)  # Changes need no more digits.
        message[0] = self._used - self._shared
        kernels.changes(state.sums, base, message[1:].reshape(base.shape))
        total = team.total(message)
        kernels.apply(state, base, total[1:].reshape(base.shape))
        return total[0]

    def _pool(self) -> None:
        """Give all workers the clusters that each has opened."""
        opened = np.hstack(self._team.gather(self._state.sums[:, self._shared : self._used].copy()))
        self._used = self._shared
        self._take_in(opened)
        self._share()

    def _take_in(self, clusters: Array) -> None:
        """Add clusters of other rows, and join the closest as room runs out."""
        for at in range(0, clusters.shape[1], self._spare):
            self._place(self._used, clusters[:, at : at + self._spare])
            if self._used > self._kept + self._spare:
                self._inertia += self._join(0, self._kept) / self._team.size

    def absorb(self, other: Self, share: float) -> None:
        sums, origin = other._state.sums[:, : other._used], self._state.origin
        sums[1 : 1 + len(origin)] += np.outer(other._state.origin - origin, sums[0])
        self._inertia += other._inertia
        own, self._used = self._state.sums[:, : self._used], 0
        self._take_in(np.hstack([own, sums]))

    def finish(self, rows: int) -> Outcome:
        if self._team.size > 1:
            self._pool()
        inertia = self._team.total(np.array([self._inertia]))[0]
        fine = self._state.sums[:, : self._used].copy()
        growth = self._join(0, self._k) if self._used > self._k else 0.0
        sums = self._state.sums[:, : self._used]
        centroids = (sums[1:] / sums[0]).T
        if self._kept > self._k:
            points, weights = (fine[1:] / fine[0]).T, fine[0]
            (centroids,) = ward.lloyd(points[None], weights[None], centroids[None], LLOYD_ROUNDS)
            nearest = (np.vecdot(centroids, centroids) - 2 * points @ centroids.T).argmin(axis=1)
            growth = weights @ np.square(points - centroids[nearest]).sum(axis=1)
        centroids[:, : len(self._state.origin)] += self._state.origin
        # Fewer than k distinct rows leave some centroids as repeats.
        published = {"centroids": centroids[None, np.arange(self._k) % self._used]}
        once = rows / sums[0].sum()  # Rows may have come twice.
        return Outcome(published, {"inertia": float((inertia + growth) * once)})

    def snapshot(self) -> Snapshot:
        state = self._state
        return {
            "clusters": [state.sums, state.means, state.norms],
            "base": self._base,
            "counts": [self._used, self._shared, self._seen],
            "costs": [self._price, self._debt, self._inertia],
        }

    def restore(self, state: Snapshot) -> None:
        self._state.sums[:], self._state.means[:], self._state.norms[:] = state["clusters"]
        self._base = state["base"]
        self._used, self._shared, self._seen = state["counts"]
        self._price, self._debt, self._inertia = state["costs"]

    def _add(self, rows: Rows, order: Array) -> None:
        while True:
            done, self._used, self._debt, growth = kernels.learn(
                self._state, arrays_of(rows), order, self._used, self._price, self._debt
            )
            self._inertia += growth
            order = order[done:]
            if self._used < len(self._state.norms):
                return
            first = self._shared  # These must keep their places, as other workers have them too.
            self._inertia += self._join(first, max(self._kept, (first + self._used) // 2))

    def _join(self, first: int, left: int) -> float:
        """Join clusters from `first` on until so many are left in all. Returns what it costs."""
        state, used = self._state, self._used
        sparse = len(state.sums) - len(state.means)
        scratch = np.zeros(used), np.zeros(sparse, np.int32), np.zeros(sparse, np.float32)
        cost, growth = kernels.join(state, first, used, used - left, scratch)
        self._place(0, state.sums[:, state.sums[0] > 0])
        if not first:
            self._price = MARKUP * max(
                cost, (self._inertia * self._team.size + growth) / self._kept
            )
        return growth

    def _place(self, first: int, sums: Array) -> None:
        """Make these the clusters from `first` on."""
        self._used = first + sums.shape[1]
        self._state.sums[:, first : self._used] = sums
        self._state.sums[:, self._used :] = self._state.norms[self._used :] = 0
        kernels.derive(self._state, first, self._used)

    def _share(self) -> None:
        self._shared = self._used if self._team.size > 1 else 0
        self._base = self._state.sums[:, : self._shared].copy()


def _new_state(head: Rows, width: int, room: int, exact: bool) -> kernels.State:
    origin = origin_of(head.dense)
    # A search is twice as fast in single precision, if the squares are well within its range.
    spread = np.nan_to_num(np.abs(head.dense - origin)).max(initial=0)
    single = not exact and (1e-9 < spread < 1e12 or not len(origin))
    real, integer = (np.float32, np.int32) if single else (np.float64, np.int64)
    distances = _aligned(kernels.LANES, room, real)
    return kernels.State(
        origin=origin,
        sums=np.zeros((width, room)),
        means=_aligned(len(origin) + 1, room, real),
        norms=np.zeros(room),
        products=np.zeros(room),
        points=np.zeros((kernels.LANES, len(origin)), real),
        distances=distances,
        bits=distances.view(integer),
    )


def _aligned(rows: int, columns: int, dtype: type[np.floating]) -> Array:
    """Zeros whose rows are padded to start on a cache line, which makes a search a third faster."""
    row_bytes = math.ceil(columns * np.dtype(dtype).itemsize / 64) * 64
    memory = np.zeros(rows * row_bytes + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][: rows * row_bytes].view(dtype).reshape(rows, -1)
