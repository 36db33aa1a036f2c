"""NewsCast, for any number of nodes at once and free of I/O.

Each period a node swaps views with a random member of its own, and both keep the freshest
entries. Entries carry ages rather than times, so no clock can put a node into every view.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sampler.messages import ID_BITS, NOBODY, Field, Ids, Messages, ascending_set, operand, some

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
# A view with room to spare holds the whole network. Its members are taken in turn, so that each is
# met equally often, and with this chance the turn jumps, so that no pattern of meetings lasts.
JUMP_CHANCE = 1 / 32

# A merge sorts entries that are packed into integers: first as id and age, and then as age,
# tie-break and id. Either way an age has room for 256, the most that can be heard.
_AGE_BITS = operand(9)
_BELOW_AGE = operand(64 - _AGE_BITS.item())
_TIE_MASK, _ID_MASK = operand(2 ** _BELOW_AGE.item() - 2**ID_BITS), operand(2**ID_BITS - 1)
_NOBODY, _ONE, _EXPIRED = operand(NOBODY), operand(1, np.uint8), operand(MAX_AGE, np.uint8)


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
        self._turns = np.arange(count)
        self._rng = rng
        self.guests = 0
        """How many hosts have lately dialled these nodes, and are in none of their views."""
        self.is_guest = False
        """Whether these nodes only dial out, and so are in no view elsewhere."""
        self.on_broadcast: Callable[[Messages], None] = lambda messages: None
        # An honest view holds few young entries, since each takes an exchange to make. Holding
        # received ages to that profile keeps a view stuffed with fresh entries from winning.
        self._least_ages = (1.5 * np.log2(np.arange(size) + 2) - 1).astype(np.uint8)[None]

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

    def sizes(self, nodes: Ids) -> Ids:
        """How many peers each of these nodes has in its view."""
        return np.add.reduce(self.entries.take(nodes, axis=0) != _NOBODY, axis=1)

    def are_full(self, nodes: Ids) -> NDArray[np.bool_]:
        """Which of these nodes may have more peers than their view holds."""
        return self.entries[:, -1][nodes] != _NOBODY

    def known(self) -> Ids:
        """Every id that these nodes may yet send to."""
        held = [self.entries, self._drawn, self._lost, self._awaited]
        ids = ascending_set(np.concatenate(held, axis=None))
        return ids[ids != NOBODY]

    def introduce(self, nodes: Ids, peers: Ids) -> None:
        """Tell each of these distinct nodes about a row of peers."""
        self._keep_freshest(nodes, peers << _AGE_BITS | 1)

    def greet(self, nodes: Ids, targets: Ids) -> Messages:
        """Open an exchange between each node and its target."""
        return self._offer("view", nodes, targets)

    def broadcast(self, messages: Messages, but: Ids | int = NOBODY) -> list[Messages]:
        """A copy of each message for every member of its sender's view, but for one."""
        self.on_broadcast(messages)
        members = self.entries.take(messages.senders, axis=0)
        which, places = ((members != NOBODY) & (members != np.reshape(but, (-1, 1)))).nonzero()
        copies = replace(messages[which], receivers=members[which, places])
        return [copies] if len(copies) else []

    def tick(self, nodes: Ids) -> list[Messages]:
        """Age the views of these nodes, and open an exchange for each that knows somebody."""
        self._note_silence(nodes)
        self._grow_older(nodes)
        targets = np.empty_like(nodes)
        if some(full := self.are_full(nodes)):
            targets[full] = self._draw(nodes[full])
        if some(small := ~full):
            targets[small] = self._next_in_turn(nodes[small])
        if some(probing := (self._rng.random(len(nodes)) < PROBE_SHARE) | (targets == _NOBODY)):
            lost = self._pick_lost(nodes[probing])
            targets[probing] = np.where(lost == _NOBODY, targets[probing], lost)

        self._awaited[nodes] = targets
        sending = targets != _NOBODY
        return [self.greet(nodes[sending], targets[sending])] if some(sending) else []

    def deliver(self, messages: Messages) -> list[Messages]:
        """Merge received views, and answer those that open an exchange."""
        nodes, senders, body = messages.receivers, messages.senders, messages.body
        replies = [self._offer("view-reply", nodes, senders)] if messages.kind == "view" else []
        heard = body["peers"] << _AGE_BITS
        heard += np.maximum(body["ages"], self._least_ages)
        heard += 1  # For the hop.
        for wave in Messages(messages.kind, senders, nodes, {"heard": heard}).waves():
            sender = wave.senders[:, None] << _AGE_BITS
            self._keep_freshest(wave.receivers, wave.body["heard"], sender)
        self._note_answers(nodes, senders)
        return replies

    def _offer(self, kind: str, nodes: Ids, targets: Ids) -> Messages:
        peers, ages = self.entries.take(nodes, axis=0), self._ages.take(nodes, axis=0)
        return Messages(kind, nodes, targets, {"peers": peers, "ages": ages})

    def _grow_older(self, nodes: Ids) -> None:
        ages = self._ages.take(nodes, axis=0) + _ONE
        self._ages[nodes] = np.minimum(ages, _EXPIRED)
        if some(expiring := ages == _EXPIRED):
            self.entries[nodes] = np.where(expiring, _NOBODY, self.entries.take(nodes, axis=0))

    def _draw(self, nodes: Ids) -> Ids:
        """Draw a partner from each full view, and put it in the place of one drawn earlier."""
        place, turn = self._rng.random((2, len(nodes)))
        drawn = self.entries[nodes, (place * self.size).astype(np.intp)]
        turns = (turn * DRAWN_AHEAD).astype(np.intp)
        due = self._drawn[nodes, turns]
        self._drawn[nodes, turns] = drawn
        return np.where(due == _NOBODY, drawn, due)

    def _next_in_turn(self, nodes: Ids) -> Ids:
        """The next member of each view by id, or NOBODY from an empty one."""
        chance = self._rng.random(len(nodes))
        self._turns[nodes] += np.where(chance < JUMP_CHANCE, chance * 2**20, 1).astype(np.int64)
        by_id = np.sort(self.entries.take(nodes, axis=0))
        turns = self._turns[nodes] % np.maximum(self.sizes(nodes), 1)
        return by_id[np.arange(len(nodes)), ~turns]

    def _keep_freshest(self, nodes: Ids, *heard: Ids) -> None:
        """Merge entries, packed as id and age, into the views."""
        own = self.entries.take(nodes, axis=0) << _AGE_BITS
        own |= self._ages.take(nodes, axis=0).astype(np.int64)
        by_id = np.concatenate([own, *heard], axis=1)
        by_id.sort()  # A peer's older entries now follow its freshest.
        ids = by_id >> _AGE_BITS
        line, unwanted = ids.ravel(), ids == nodes[:, None]
        repeated = np.empty_like(unwanted)
        np.equal(line[1:], line[:-1], out=repeated.ravel()[1:])
        repeated[:, 0] = False
        ids |= -(unwanted | repeated).view(np.int8)  # NOBODY is -1.

        # A multiplicative hash with a random factor breaks ties, at one draw a view.
        factor = self._rng.bit_generator.random_raw((len(nodes), 1)).view(np.int64)
        ties = by_id * factor
        ties &= _TIE_MASK
        by_id <<= _BELOW_AGE
        by_id |= ties
        by_id |= ids
        by_age = by_id.view(np.uint64)
        by_age.sort()  # NOBODY has every bit set, and so comes out as the oldest.
        kept = by_age[:, : self.size].copy()
        ages = np.minimum(kept >> _BELOW_AGE.view(np.uint64), MAX_AGE).astype(np.uint8)
        entries = kept.view(np.int64) & _ID_MASK
        np.putmask(entries, ages == _EXPIRED, _NOBODY)
        self.entries[nodes], self._ages[nodes] = entries, ages

    def _note_silence(self, nodes: Ids) -> None:
        """Remember the partners that have not answered since the last tick."""
        nodes = nodes[self._awaited[nodes] != _NOBODY]
        if len(nodes):
            silent = self._awaited[nodes]
            places = silent % 8191 % LOST_PEERS  # The prime stirs in the high bits of an id.
            free = self._lost[nodes, places] == _NOBODY
            noted = free | (self._rng.random(len(nodes)) < DISPLACE_CHANCE)
            self._lost[nodes[noted], places[noted]] = silent[noted]

    def _note_answers(self, nodes: Ids, senders: Ids) -> None:
        self._awaited[nodes[self._awaited[nodes] == senders]] = NOBODY
        if some(found := self._lost.take(nodes, axis=0) == senders[:, None]):
            which, places = found.nonzero()
            self._lost[nodes[which], places] = NOBODY

    def _pick_lost(self, nodes: Ids) -> Ids:
        lost = self._lost[nodes]
        places = (self._rng.random(lost.shape) + (lost != NOBODY)).argmax(axis=1)
        return lost[np.arange(len(nodes)), places]
