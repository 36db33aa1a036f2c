"""One kind of vector, from the givers' shares to the opened sum."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sampler.messages import ID_BITS, NOBODY, Field, Ids, Messages, ascending_set, some
from sampler.sums.cipher import Cipher, Words
from sampler.sums.roles import TERM_PERIODS

MAX_GIVERS = 128
"""In one sum. Whoever gives must keep each number below 2³¹ over this."""
_USUAL_GIVERS = 32  # Room for a view and some latecomers. Each costs a tag in every sum.

QUORUM_PERIODS = 5
"""How long a sum waits for a giver. With less, lost shares single givers out more often; with more,
a dead member slows a small cluster further until the views forget it."""

Quorum = Callable[[Ids], tuple[Ids, NDArray[np.bool_]]]
"""For nodes with an open sum: how many givers each waits for, and whether it still collects."""


class Totals(NamedTuple):
    """Sums as their openers see them."""

    openers: Ids
    collectors: Ids
    givers: NDArray[Any]
    vectors: Words


class Sums:
    """Adds vectors of `width` integers, each of which stands for some rows of its giver.

    A sum is passed on only once it is covered: whichever giver subtracts its own part, at least
    `min_batch` rows remain. Each giver counts once.
    """

    def __init__(self, topic: str, count: int, width: int, min_batch: int, cipher: Cipher) -> None:
        self.share_kind, self.sum_kind = f"{topic}-share", f"{topic}-sum"
        self.width = width
        self._min_batch, self._cipher = min_batch, cipher
        self._capacity = min(max(_USUAL_GIVERS, 2 * min_batch), MAX_GIVERS)
        byte, tag = np.dtype(np.uint8), cipher.tag_bytes
        vector = Field(np.dtype(np.int32), (width + 1,))  # The last is 0, which shows a sound sum.
        self.layouts = {
            self.share_kind: {
                "peers": Field(np.dtype(np.int64), (1,)),  # The opener.
                "rows": Field(np.dtype(np.uint16), ()),
                "tag": Field(byte, (tag,)),
                "vector": vector,
            },
            self.sum_kind: {
                "givers": Field(byte, ()),
                "tags": Field(byte, (self._capacity, tag)),
                "vector": vector,
            },
        }
        # Few nodes collect at a time, so their open sums lie in a pool that grows as needed.
        self._places = np.full(count, NOBODY, np.int32)
        self._pool = np.zeros(
            0,
            [
                ("opener", np.int64),
                ("periods", np.int16),
                ("filled", np.uint8),
                ("givers", np.int64, self._capacity),
                ("rows", np.uint16, self._capacity),
                ("tags", byte, (self._capacity, tag)),
                ("vector", np.int32, width + 1),
            ],
        )
        self._free: list[int] = []

    def give(self, calls: Messages, rows: NDArray[Any], vectors: Words) -> Messages:
        """Answer each call with a share. It shows the giver's `rows` up to `min_batch`."""
        hidden = np.zeros((len(calls), vectors.shape[1] + 1), np.int32)
        hidden[:, :-1] = vectors
        rows = np.minimum(rows, self._min_batch)
        body = {
            "peers": calls.body["peers"],
            "rows": rows.astype(np.uint16),
            "tag": self._cipher.hide(hidden, calls.body["key"], rows),
            "vector": hidden,
        }
        return Messages(self.share_kind, calls.receivers, calls.senders, body)

    def collect(self, shares: Messages) -> None:
        """Add shares to their collectors' open sums. One for another opener begins a new sum."""
        places, openers = self._places_of(shares.receivers), shares.body["peers"][:, 0]
        pool = self._pool
        if some(new := pool["opener"][places] != openers):
            self._clear(places[new])
            pool["opener"][places[new]] = openers[new]
        fitting = pool["opener"][places] == openers
        fitting &= ~(pool["givers"][places] == shares.senders[:, None]).any(axis=1)
        # By sum and giver, with one share of each giver.
        pairs = places.astype(np.int64) << ID_BITS | shares.senders
        taken = np.flatnonzero(fitting)[np.unique(pairs[fitting], return_index=True)[1]]
        places = places[taken]
        turns = np.arange(len(places)) - places.searchsorted(places)
        if some(late := pool["filled"][places] + turns >= self._capacity):
            taken, places, turns = taken[~late], places[~late], turns[~late]
        ends = places, pool["filled"][places] + turns
        pool["givers"][ends], pool["tags"][ends] = shares.senders[taken], shares.body["tag"][taken]
        pool["rows"][ends] = np.minimum(shares.body["rows"][taken], self._min_batch)
        pool["filled"][places] = ends[1] + 1  # Of several, the last stays.
        for turn in range(turns.max(initial=-1) + 1):
            now = turns == turn
            pool["vector"][places[now]] += shares.body["vector"].take(taken[now], axis=0)

    def complete(self, collectors: Ids, quorum: Quorum) -> Ids:
        """Those whose sum has everybody. Closing it at once keeps it from missing a turn."""
        nodes = ascending_set(collectors)
        givers, _ = quorum(nodes)
        return nodes[(givers > 0) & (self._pool["filled"][self._places[nodes]] >= givers)]

    def close(
        self, nodes: Ids, quorum: Quorum | None = None, patient: bool = False
    ) -> list[Messages]:
        """The period of these nodes is up: pass on their covered sums, and drop outdated ones.

        A collector that hears what its sums come to can solve for the givers that some of them
        lack. So a sum in which a giver has too few rows to cover each other waits for its quorum.
        A `patient` sum waits whatever its givers' rows, so as to speak for all who are in time.
        """
        nodes = nodes[self._places[nodes] != NOBODY]
        if not len(nodes):
            return []
        pool, places = self._pool, self._places[nodes]
        rows = pool["rows"][places].astype(np.int64)
        covered = rows.sum(axis=1) - rows.max(axis=1) >= self._min_batch
        pool["periods"][places] += 1
        done = pool["periods"][places] >= TERM_PERIODS
        if quorum:
            givers, collecting = quorum(nodes)
            small = ((rows > 0) & (rows < self._min_batch)).any(axis=1)
            lacking = (small | patient) & (pool["filled"][places] < givers)
            covered &= ~lacking | collecting & (pool["periods"][places] >= QUORUM_PERIODS)
            done |= lacking & ~collecting  # A change of collector has split it.
        done |= covered
        self._places[nodes[done]] = NOBODY
        self._free += places[done].tolist()
        fields = {"givers": "filled", "tags": "tags", "vector": "vector"}
        body = {name: pool[field][places[covered]] for name, field in fields.items()}
        sums = Messages(self.sum_kind, nodes[covered], pool["opener"][places[covered]], body)
        return [sums] if len(sums) else []

    def open(self, sums: Messages) -> Totals:
        """Take the keystreams off. A spoiled sum comes to 0, as if it had no rows."""
        vectors, givers = sums.body["vector"].copy(), sums.body["givers"]
        each = zip(vectors, sums.body["tags"], givers, strict=True)
        sound = np.array([self._cipher.reveal(vector, tags[:n]) for vector, tags, n in each])
        sound &= (vectors[:, -1] == 0) & (givers >= 2) & (givers <= self._capacity)
        vectors[~sound] = 0
        return Totals(sums.receivers, sums.senders, np.maximum(givers, 1), vectors[:, :-1])

    def _places_of(self, nodes: Ids) -> NDArray[np.int32]:
        if some(idle := self._places[nodes] == NOBODY):
            new = ascending_set(nodes[idle])
            if (lacking := len(new) - len(self._free)) > 0:
                size = len(self._pool)
                self._pool = np.resize(self._pool, size + lacking + size // 2)
                self._free += range(size, len(self._pool))
            self._places[new] = self._free[-len(new) :]
            del self._free[-len(new) :]
            self._clear(self._places[new])
        return self._places[nodes]

    def _clear(self, places: NDArray[np.int32]) -> None:
        self._pool[places] = np.zeros(1, self._pool.dtype)
        self._pool["givers"][places] = self._pool["opener"][places] = NOBODY
