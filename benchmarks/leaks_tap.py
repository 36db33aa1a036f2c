"""Many clusters in one simulation, and a record of all that some of their members see."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from peer.gossip import Options, make_nodes
from peer.models import Predictor
from peer.rows import Array, Holdings, Rows
from peer.simulation.network import STEPS, Network
from peer.simulation.scenario import Scenario
from sampler.messages import Ids, Messages
from sampler.views import Views

Seen = dict[str, Messages]
"""By kind. Bodies also have the `NOTES`: when, in which order, and the viewer's view by then."""
NOTES = ("time", "order", "view")


@dataclass(frozen=True)
class Setting:
    """Each node has `window` rows. If that is more than one, a sample is posted to each in turn."""

    size: int
    clusters: int
    cycles: int
    drop: float = 0.0
    window: int = 1
    viewers: int = 16
    """So many members of each cluster are recorded."""
    seed: int = 0


class _Islands(Views):
    """Nodes are introduced within their cluster, and so never hear of another."""

    def __init__(self, setting: Setting, rng: np.random.Generator) -> None:
        super().__init__(setting.size * setting.clusters, rng)
        self._members = setting.size

    def introduce(self, nodes: Ids, peers: Ids) -> None:
        super().introduce(nodes, (nodes - nodes % self._members)[:, None] + peers % self._members)


class Tap(Network):
    """Runs the setting on rows drawn from `rows`. Node i's secret is `secrets[i]`."""

    def __init__(self, learner: Predictor, rows: Rows, setting: Setting) -> None:
        rng = np.random.default_rng(setting.seed)
        size, count = setting.size, setting.size * setting.clusters
        order = rng.permutation(len(rows))
        self.setting, self.secrets = setting, rows[np.resize(order, count)]
        self.posted = np.zeros(count)
        """The cycle after which each node has its secret."""
        held = self.secrets
        if setting.window > 1:
            held = rows[rng.choice(order[count:], count * setting.window)]
            turns = np.concatenate([rng.permutation(size) for _ in range(setting.clusters)])
            self.posted = np.floor(setting.cycles * (0.3 + 0.6 * turns / size))
        options = Options(views=_Islands(setting, rng))
        nodes = make_nodes(learner, Holdings.evenly(held, count), rng, options)
        super().__init__(nodes, Scenario(drop=setting.drop), rng)
        self.watched = np.arange(count) % size < setting.viewers
        self._heard: dict[str, list[Messages]] = defaultdict(list)
        self._said: dict[str, list[Messages]] = defaultdict(list)
        self._served: list[Messages] = []
        self._order = 0
        for _ in range(setting.cycles):
            self._post()
            self.run_cycle()
            self._note_served()
        self.heard = _by_viewer(self._heard, "receivers")
        self.said = _by_viewer(self._said, "senders")
        self.served = _by_viewer({"served": self._served}, "receivers")
        """What the first node of each cluster served after each cycle, as if it were a message."""

    def send(self, batches: list[Messages]) -> None:
        super().send(self._note_said(batches))

    def _deliver(self, batch: Messages) -> list[Messages]:
        self._note(self._heard, batch, batch.receivers, sealed=batch.kind.endswith("-share"))
        return self._note_said(super()._deliver(batch))

    def _note_said(self, batches: list[Messages]) -> list[Messages]:
        for batch in batches:
            if batch.kind == "model" or batch.kind.endswith("-sum"):
                self._note(self._said, batch, batch.senders, sealed=True)
        return batches

    def _note(self, log: dict[str, list[Messages]], batch: Messages, at: Ids, sealed: bool) -> None:
        """The simulator leaves keystreams out, so a sealed vector stands for ciphertext."""
        self._order += 1
        if (watched := self.watched[at]).any():
            fields = [f for f in self.nodes.layouts[batch.kind] if not (sealed and f == "vector")]
            batch = replace(batch, body={name: batch.body[name] for name in fields})[watched]
            log[batch.kind].append(self._stamped(batch, at[watched]))

    def _stamped(self, batch: Messages, at: Ids) -> Messages:
        time, order = np.full(len(at), self._step / STEPS), np.full(len(at), self._order)
        notes = time, order, self.nodes.views.entries[at].astype(np.int32)
        return replace(batch, body={**batch.body, **dict(zip(NOTES, notes, strict=True))})

    def _post(self) -> None:
        if self.setting.window > 1:
            rows, due = self.nodes.holdings.rows, np.flatnonzero(self.posted == self.cycle)
            oldest = due * self.setting.window
            rows.dense[oldest], rows.y[oldest] = self.secrets.dense[due], self.secrets.y[due]

    def _note_served(self) -> None:
        firsts = np.arange(0, self.nodes.count, self.setting.size)
        if len(firsts := firsts[[self.nodes.ready(node) for node in firsts]]):
            queues = [self.nodes.queue_of(node) for node in firsts]
            body = {name: np.stack([queue[name][-1] for queue in queues]) for name in queues[0]}
            self._served.append(self._stamped(Messages("served", firsts, firsts, body), firsts))


def _by_viewer(log: dict[str, list[Messages]], end: str) -> dict[int, Seen]:
    seen: dict[int, Seen] = defaultdict(dict)
    while log:
        kind, batches = log.popitem()
        joined = Messages.join(batches)
        batches.clear()
        viewers: Array = getattr(joined, end)
        order = np.argsort(viewers, kind="stable")
        nodes, starts = np.unique(viewers[order], return_index=True)
        for node, own in zip(nodes.tolist(), np.split(order, starts[1:]), strict=True):
            seen[node][kind] = joined[own]
    return seen
