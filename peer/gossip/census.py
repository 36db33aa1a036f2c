"""How the first model learns the columns' means and spreads without anybody showing a row.

A node without a model sends a random number on a walk. Each node on the way adds its rows to it,
and after enough rows it goes home, where the origin takes the random number off again. Nobody
else sees more than noise, and the origin sees only a sum. A lost walk is never missed: more follow.
"""

import hashlib
from typing import Any, NamedTuple

import numpy as np

from peer.gossip import tally
from peer.models.base import Learner
from peer.models.scaling import WILD
from peer.rows import Array, Holdings
from sampler.messages import NOBODY, Field, Ids, Messages
from sampler.views import Views

# A row hides in a sum of this many. More hide it better, but make a walk likelier to be lost.
CROWD = 5
# A node whose view has not grown for this many periods concludes that the cluster is smaller than
# a crowd, and makes do. Less, and the first nodes of a cluster that starts slowly would.
PATIENCE = 6
# The chance that a waiting node starts a walk, for each period that it has waited, and its limit.
# One walk is enough for any network, but each doubling of their number saves it a period.
EAGERNESS, MOST_EAGERNESS = 1 / 16, 1 / 4
# The most rows that a node adds, which bounds the cost of a hop.
MAX_ROWS = 64


class Finding(NamedTuple):
    """The outcome of a census at one node."""

    node: int
    mean: Array
    spread: Array
    counts: Array


class Census:
    """The walks of all nodes that have no model yet.

    A walk's "peers" are its origin and then the nodes that it has passed.
    """

    def __init__(
        self, learner: Learner, views: Views, secret: bytes, rng: np.random.Generator, columns: int
    ) -> None:
        self._learner = learner
        self._views = views
        self._secret = secret
        self._rng = rng
        self._size = tally.size(columns)
        self._waited = np.zeros(views.count, np.int32)
        self._calm = np.zeros(views.count, np.int32)
        self._largest_view = np.zeros(views.count, np.int32)
        self.layout = {
            "peers": Field(np.dtype(np.int64), (2 * CROWD,)),
            "ticket": Field(np.dtype(np.uint8), (16,)),
            "wanted": Field(np.dtype(np.uint8), ()),
            "rows": Field(np.dtype(np.uint8), ()),
            "tally": Field(np.dtype(np.uint8), (self._size,)),
        }

    def tick(self, nodes: Ids, holdings: Holdings) -> tuple[list[Messages], list[Finding]]:
        """These nodes are still waiting. One that is a crowd in itself needs no walk."""
        view_sizes = (self._views.entries[nodes] != NOBODY).sum(axis=1)
        grown = view_sizes > self._largest_view[nodes]
        self._largest_view[nodes[grown]] = view_sizes[grown]
        self._calm[nodes] = (self._calm[nodes] + 1) * ~grown
        self._waited[nodes] += 1

        crowded = holdings.sizes(nodes) >= CROWD
        findings = [
            finding
            for node in nodes[crowded].tolist()
            if (finding := self._find(node, tally.of(self._contribution(node, holdings))))
        ]
        impatient = self._calm[nodes] >= PATIENCE
        chance = np.minimum(EAGERNESS * self._waited[nodes], MOST_EAGERNESS)
        eager = self._rng.random(len(nodes)) < chance
        starting = ~crowded & np.where(view_sizes >= CROWD, eager, impatient)
        walks = [walk for node in nodes[starting].tolist() for walk in self._begin(node)]
        return walks, findings

    def deliver(self, walks: Messages, holdings: Holdings) -> tuple[list[Messages], list[Finding]]:
        """Pass walks on, or read those that have come home."""
        onward, findings = [], []
        for i, node in enumerate(walks.receivers.tolist()):
            walk = {name: array[i] for name, array in walks.body.items()}
            total = int.from_bytes(walk["tally"].tobytes(), "little")
            if node == walk["peers"][0]:
                finding = self._find(node, total - self._mask(walk["ticket"]))
                if finding and self._plausible(finding, holdings):
                    findings.append(finding)
            elif node not in walk["peers"] and walk["peers"][0] != NOBODY:
                x = self._contribution(node, holdings)
                rows = np.uint8(min(int(walk["rows"]) + len(x), CROWD))
                walk |= {"rows": rows, "tally": self._bytes(total + tally.of(x))}
                onward += self._pass_on(node, walk)
        return onward, findings

    def _begin(self, node: int) -> list[Messages]:
        ticket = np.frombuffer(self._rng.bytes(16), np.uint8)
        walk: dict[str, Any] = {
            "peers": np.full(2 * CROWD, NOBODY),
            "ticket": ticket,
            "wanted": np.uint8(1 if self._calm[node] >= PATIENCE else CROWD),
            "rows": np.uint8(0),
            "tally": self._bytes(self._mask(ticket)),
        }
        return self._pass_on(node, walk)

    def _pass_on(self, node: int, walk: dict[str, Array]) -> list[Messages]:
        """To a node that the walk has not met, or home if it has enough rows."""
        route = [peer for peer in walk["peers"].tolist() if peer != NOBODY] + [node]
        unmet = [peer for peer in self._views.peers(node).tolist() if peer not in route]
        if walk["rows"] < CROWD and unmet and len(route) <= 2 * CROWD:
            target = unmet[int(self._rng.random() * len(unmet))]
        elif walk["rows"] >= walk["wanted"]:
            target = route[0]
        else:
            return []
        peers = np.array((route + [NOBODY] * 2 * CROWD)[: 2 * CROWD])
        body = {name: array[None] for name, array in (walk | {"peers": peers}).items()}
        return [Messages("census", np.array([node]), np.array([target]), body)]

    def _contribution(self, node: int, holdings: Holdings) -> Array:
        """The columns of a node's rows, or of a draw from them, less any row that is far out."""
        picks = np.arange(holdings.bounds[node], holdings.bounds[node + 1])
        if len(picks) > MAX_ROWS:
            picks = self._rng.choice(picks, MAX_ROWS, replace=False)
        x = self._learner.columns(holdings.rows[picks])
        if len(x) < 3:
            return x
        distance = np.abs(x - _median(x))
        wild = (distance > WILD * _median(np.where(distance > 0, distance, np.nan))).any(axis=1)
        return x if wild.all() else x[~wild]

    def _plausible(self, finding: Finding, holdings: Holdings) -> bool:
        """Whether no wild row was on the walk, as far as the origin's own rows tell.

        One makes a spread that dwarfs the origin's value. Beside a large offset it may not, but
        then all ordinary rows look like one point, 1 / √(n − 1) spreads from the mean.
        """
        own = self._learner.columns(holdings[finding.node])
        dwarfed = (own != 0) & (finding.spread > 100 * WILD * np.abs(own))
        distance = np.abs(own - finding.mean) * np.sqrt(np.maximum(finding.counts - 1, 0))
        as_one = np.abs(distance - finding.spread) < finding.spread / 100
        wild = dwarfed.any() or (as_one.size and as_one.all())
        return not wild or self._waited[finding.node] > 4 * PATIENCE

    def _find(self, node: int, total: int) -> Finding | None:
        moments = tally.moments(self._bytes(total).tobytes())
        if moments is None:
            return None
        mean, spread, counts = moments
        # In a column of mostly gaps, the mean and spread of one or two values are those values.
        enough = counts >= min(3, counts.max(initial=0))
        return Finding(node, np.where(enough, mean, np.nan), spread * enough, counts)

    def _mask(self, ticket: Array) -> int:
        return int.from_bytes(hashlib.shake_128(self._secret + ticket.tobytes()).digest(self._size))

    def _bytes(self, total: int) -> Array:
        wrapped = total & (1 << 8 * self._size) - 1
        return np.frombuffer(wrapped.to_bytes(self._size, "little"), np.uint8)


def _median(x: Array) -> Array:
    """Each column's lower median, passing over NaN. A column with nothing else gives NaN."""
    middle = np.maximum((~np.isnan(x)).sum(axis=0) - 1, 0) // 2
    return np.sort(x, axis=0)[middle, np.arange(x.shape[1])]
