"""Who collects and who opens, settled among neighbours with no election and no shared clock.

Every node holds a random ticket. It follows the lowest ticket that it has heard lately, and if that
is its own, it calls the members of its view to give to it. A cluster that fits in a view thus has
one collector, and a large one has one for every dozen nodes or so. Tickets are drawn again now and
then, so that nobody collects for long.
"""

import numpy as np
from numpy.typing import NDArray

from sampler.messages import NOBODY, Field, Ids, Messages, some
from sampler.sums.cipher import Cipher
from sampler.views import Views

# A ticket is kept for so many periods, on average. Each change of collector splits one sum, and
# until the change a dead opener is not replaced.
TERM_PERIODS = 16
# A call is followed for so many periods. With more, a dead collector is followed for longer.
CALL_PERIODS = 2


class Roles:
    """The call that each node follows: to whom it gives, for which opener, and on what topics."""

    def __init__(self, views: Views, cipher: Cipher, rng: np.random.Generator) -> None:
        self._views, self._cipher, self._rng = views, cipher, rng
        key = Field(np.dtype(np.uint8), (len(cipher.public_key),))
        call = {
            "peers": Field(np.dtype(np.int64), (1,)),  # The opener.
            "key": key,
            "ticket": Field(np.dtype(np.uint32), ()),
            "topics": Field(np.dtype(np.uint8), ()),
        }
        self.layouts = {"key": {"key": key}, "call": call}
        # The opener that a node would name next, the call that it would make, and the one in force.
        self._next, self._own, self._followed = (_blank(call, views.count) for _ in range(3))
        self._collectors: Ids = np.full(views.count, NOBODY)
        self._silence = np.full(views.count, CALL_PERIODS)  # Periods since that call.

    def introduce(self, nodes: Ids, partners: Ids) -> Messages:
        """Offer each node as an opener to its partner."""
        key = np.frombuffer(self._cipher.public_key, np.uint8)
        return Messages("key", nodes, partners, {"key": np.tile(key, (len(nodes), 1))})

    def tick(self, nodes: Ids, topics: NDArray[np.uint8]) -> list[Messages]:
        """Make the calls that are due. `topics` are bits that pass from a caller to its givers."""
        own, followed = self._own, self._followed
        self._silence[nodes] += 1
        ended = self._rng.random(len(nodes)) < 1 / TERM_PERIODS
        if len(drawing := nodes[ended | (own["peers"][nodes, 0] == NOBODY)]):
            own["ticket"][drawing] = self._rng.integers(2**32, size=len(drawing))
            for name in ("peers", "key"):
                own[name][drawing] = self._next[name][drawing]
        # As in Raft, low tickets break a silence first, so that the others need not.
        overdue, bar = self._silence[nodes] - CALL_PERIODS, followed["ticket"][nodes].astype(int)
        if some(late := overdue > 0):
            bar[late] = overdue[late] * (2**32 // (self._views.sizes(nodes[late]) + 1))
        calling = (own["ticket"][nodes] <= bar) & (own["peers"][nodes, 0] != NOBODY)
        if self._views.is_guest or not some(calling):
            return []
        callers = nodes[calling]
        own["topics"][callers] = topics[calling]
        calls = Messages("call", callers, callers, {name: a[callers] for name, a in own.items()})
        self._follow(calls)
        return self._views.broadcast(calls)

    def deliver(self, messages: Messages) -> None:
        """Take note of openers and of calls."""
        if messages.kind == "key":
            genuine = self._cipher.belongs(messages.body["key"], messages.senders)
            keys = messages[genuine & (messages.senders != messages.receivers)]
            self._next["peers"][keys.receivers, 0] = keys.senders  # Of several, the last stays.
            self._next["key"][keys.receivers] = keys.body["key"]
            return
        for wave in messages.waves():
            nodes, opener = wave.receivers, wave.body["peers"][:, 0]
            better = wave.body["ticket"] <= self._followed["ticket"][nodes]
            better |= (self._silence[nodes] > CALL_PERIODS) | (
                wave.senders == self._collectors[nodes]
            )
            better &= self._cipher.belongs(wave.body["key"], opener)
            self._follow(wave[better & (opener != wave.senders) & (opener != NOBODY)])

    def answer(self, nodes: Ids) -> Messages:
        """The calls in force among these nodes, as received. Topics are handed out only once."""
        nodes = nodes[self._silence[nodes] <= CALL_PERIODS]
        body = {name: array.take(nodes, axis=0) for name, array in self._followed.items()}
        self._followed["topics"][nodes] = 0
        return Messages("call", self._collectors[nodes], nodes, body)

    def quorum(self, nodes: Ids, topics: int = 0) -> tuple[Ids, NDArray[np.bool_]]:
        """A `Quorum` of the whole cluster if it fits in a view, and else of nobody.

        A node counts as collecting only while it calls for these `topics`.
        """
        asking = self._own["topics"][nodes] & topics == topics
        sizes = self._views.sizes(nodes) + self._views.guests
        return np.where(sizes < self._views.size, sizes + 1, 0), asking & (
            self._collectors[nodes] == nodes
        )

    def _follow(self, calls: Messages) -> None:
        nodes = calls.receivers
        self._collectors[nodes], self._silence[nodes] = calls.senders, 0
        for name, array in calls.body.items():
            self._followed[name][nodes] = array


def _blank(layout: dict[str, Field], count: int) -> dict[str, NDArray[np.integer]]:
    arrays = {name: np.zeros((count, *shape), dtype) for name, (dtype, shape) in layout.items()}
    arrays["peers"][:] = NOBODY
    return arrays
