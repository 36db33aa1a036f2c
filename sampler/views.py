"""NewsCast, for any number of nodes at once and free of I/O.

Each period a node swaps views with a random member of its own, and both keep the freshest
entries. Entries carry ages rather than times, so no clock can put a node into every view.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from sampler.messages import ID_BITS, NOBODY, Field, Ids, Messages

Ages = NDArray[np.uint8]

# An entry ages by one each period and each hop, and goes at this age. Only a network smaller than
# a view has room for such old entries. Lower, and live peers expire when most messages are lost;
# higher, and more is sent to the dead.
MAX_AGE = 32

# Views forget the far side of a partition within a few periods. So a node also remembers this many
# peers that did not answer, and spends this share of its exchanges on them.
LOST_PEERS = 8
PROBE_SHARE = 0.06
# The chance that a new loss displaces an older one: low, so that packet loss cannot flush them.
DISPLACE_CHANCE = 1 / 16

# Two nodes that have just swapped have the same view, so in a large network partners drawn from
# the current view come in cliques, and whatever travels with the exchanges mixes badly. A node with
# a full view therefore draws this many partners ahead, and takes them in random order.
DRAWN_AHEAD = 8

_AGE_BITS = 8
_TIE_BITS = 15
_EMPTY = np.iinfo(np.int64).max


class Views:
    """The views of `count` nodes. Implements `Core`.

    A view is sorted by age, with its free places last. Below a `size` of 20 a large network can
    fall apart.
    """

    def __init__(self, count: int, rng: np.random.Generator, size: int = 20) -> None:
        self.count = count
        self.size = size
        self.entries: Ids = np.full((count, size), NOBODY)
        self._ages: Ages = np.full((count, size), MAX_AGE, np.uint8)
        self._awaited: Ids = np.full(count, NOBODY)
        self._lost: Ids = np.full((count, LOST_PEERS), NOBODY)
        self._drawn: Ids = np.full((count, DRAWN_AHEAD), NOBODY)
        self._rng = rng
        # An honest view holds few young entries, since each takes an exchange to make. Holding
        # received ages to that profile keeps a view stuffed with fresh entries from winning.
        self._least_ages = (1.5 * np.log2(np.arange(size) + 2)).astype(np.int64)

    @property
    def layouts(self) -> Mapping[str, Mapping[str, Field]]:
        """A view, and the view sent back. The sender's own fresh entry is implied."""
        body = {
            "peers": Field(np.dtype(np.int64), (self.size,)),
            "ages": Field(np.dtype(np.uint8), (self.size,)),
        }
        return {"view": body, "view-reply": body}

    def peers(self, node: int) -> Ids:
        """One node's view, freshest first."""
        entries = self.entries[node]
        return entries[entries != NOBODY]

    def known(self) -> Ids:
        """Every id that these nodes may yet send to."""
        held = [self.entries, self._drawn, self._lost, self._awaited]
        ids = np.unique(np.concatenate(held, axis=None))
        return ids[ids != NOBODY]

    def introduce(self, nodes: Ids, peers: Ids) -> None:
        """Tell each of these distinct nodes about a row of peers."""
        self._keep_freshest(nodes, peers << _AGE_BITS | 1)

    def greet(self, nodes: Ids, targets: Ids) -> Messages:
        """Open an exchange between each node and its target."""
        return self._offer("view", nodes, targets)

    def tick(self, nodes: Ids) -> list[Messages]:
        """Age the views of these nodes, and open an exchange for each that knows somebody."""
        self._note_silence(nodes)
        ages = np.minimum(self._ages.take(nodes, axis=0) + 1, MAX_AGE)
        self._ages[nodes] = ages
        live = ages < MAX_AGE
        filled = live.sum(axis=1)
        if not live.all():
            self.entries[nodes] = np.where(live, self.entries[nodes], NOBODY)

        place, turn, probe = self._rng.random((3, len(nodes)))
        drawn = self.entries[nodes, (place * filled).astype(np.intp)]
        turns = (turn * DRAWN_AHEAD).astype(np.intp)
        due = self._drawn[nodes, turns]
        self._drawn[nodes, turns] = drawn
        targets = np.where((filled == self.size) & (due != NOBODY), due, drawn)
        probing = np.flatnonzero((probe < PROBE_SHARE) | (filled == 0))
        if len(probing):
            lost = self._pick_lost(nodes[probing])
            targets[probing] = np.where(lost == NOBODY, targets[probing], lost)

        self._awaited[nodes] = targets
        sending = targets != NOBODY
        return [self.greet(nodes[sending], targets[sending])] if sending.any() else []

    def deliver(self, messages: Messages) -> list[Messages]:
        """Merge received views, and answer those that open an exchange."""
        replies = []
        for wave in messages.waves():
            nodes, senders = wave.receivers, wave.senders
            if wave.kind == "view":
                replies.append(self._offer("view-reply", nodes, senders))
            ages = np.maximum(wave.body["ages"].astype(np.int64) + 1, self._least_ages)
            heard = wave.body["peers"] << _AGE_BITS | np.minimum(ages, MAX_AGE)
            self._keep_freshest(nodes, heard, senders[:, None] << _AGE_BITS)
        self._note_answers(messages.receivers, messages.senders)
        return [Messages.join(replies)] if replies else []

    def _offer(self, kind: str, nodes: Ids, targets: Ids) -> Messages:
        peers, ages = self.entries.take(nodes, axis=0), self._ages.take(nodes, axis=0)
        return Messages(kind, nodes, targets, {"peers": peers, "ages": ages})

    def _keep_freshest(self, nodes: Ids, *heard: Ids) -> None:
        """Merge entries, packed as id and age, into the views: two sorts of packed integers."""
        own = self.entries.take(nodes, axis=0) << _AGE_BITS | self._ages.take(nodes, axis=0)
        packed = np.concatenate([own, *heard], axis=1)
        packed.sort(axis=1)  # By id, so that a peer's older entries follow its freshest.
        ids = packed >> _AGE_BITS
        ages = packed & (1 << _AGE_BITS) - 1
        useless = (ids == nodes[:, None]) | (ids == NOBODY) | (ages >= MAX_AGE)
        useless[:, 1:] |= ids[:, 1:] == ids[:, :-1]

        # A multiplicative hash with a random factor breaks ties, at one draw a view.
        factor = self._rng.bit_generator.random_raw(len(nodes)).view(np.int64)
        ties = (ids + 0x9E3779B9) * factor[:, None] >> 64 - _TIE_BITS & (1 << _TIE_BITS) - 1
        packed = (ages << _TIE_BITS | ties) << ID_BITS | ids
        np.putmask(packed, useless, _EMPTY)
        packed.sort(axis=1)
        kept = packed[:, : self.size]
        self.entries[nodes] = np.where(kept == _EMPTY, NOBODY, kept & (1 << ID_BITS) - 1)
        self._ages[nodes] = np.minimum(kept >> ID_BITS + _TIE_BITS, MAX_AGE)

    def _note_silence(self, nodes: Ids) -> None:
        """Remember the partners that have not answered since the last tick."""
        nodes = nodes[self._awaited[nodes] != NOBODY]
        if len(nodes):
            silent = self._awaited[nodes]
            places = _lost_place(silent)
            free = self._lost[nodes, places] == NOBODY
            noted = free | (self._rng.random(len(nodes)) < DISPLACE_CHANCE)
            self._lost[nodes[noted], places[noted]] = silent[noted]

    def _note_answers(self, nodes: Ids, senders: Ids) -> None:
        self._awaited[nodes[self._awaited[nodes] == senders]] = NOBODY
        places = _lost_place(senders)
        found = self._lost[nodes, places] == senders
        self._lost[nodes[found], places[found]] = NOBODY

    def _pick_lost(self, nodes: Ids) -> Ids:
        lost = self._lost[nodes]
        places = (self._rng.random(lost.shape) + (lost != NOBODY)).argmax(axis=1)
        return lost[np.arange(len(nodes)), places]


def _lost_place(ids: Ids) -> Ids:
    """Each peer has one place among the lost. The prime stirs in the high bits of its id."""
    return ids % 8191 % LOST_PEERS
