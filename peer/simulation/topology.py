"""Fixed graphs, in the place of NewsCast's changing views."""

from pathlib import Path

import numpy as np

from peer.errors import InputError
from peer.files import read_text
from peer.rows import Array, spans
from peer.schema.values import show
from sampler.messages import NOBODY, Ids, Messages
from sampler.views import Views

MAX_DEGREE = 1000


class FixedViews(Views):
    """Each node's view is its neighbours, for good, and each period it meets one at random."""

    def __init__(self, count: int, edges: Array, rng: np.random.Generator) -> None:
        ends = np.unique(np.concatenate([edges, edges[:, ::-1]]), axis=0)
        ends = ends[ends[:, 0] != ends[:, 1]]
        degrees = np.bincount(ends[:, 0], minlength=count)
        _check_degree(degrees.max())
        # As in NewsCast, room to spare in every view means that each holds the whole network.
        super().__init__(count, rng, max(degrees.max() + (degrees.min() == count - 1), 2))
        self.entries[ends[:, 0], spans(np.zeros_like(degrees), degrees)] = ends[:, 1]

    def introduce(self, nodes: Ids, peers: Ids) -> None:
        """Nobody gets to know anybody."""

    def tick(self, nodes: Ids) -> list[Messages]:
        """An exchange with nothing in it, which names each node's partner."""
        partners = self.entries[nodes, self._rng.integers(np.maximum(self.sizes(nodes), 1))]
        meeting = Messages("view", nodes, partners, {})[partners != NOBODY]
        return [meeting] if len(meeting) else []

    def deliver(self, messages: Messages) -> list[Messages]:
        return []


def edges_of(topology: str | Path, count: int, rng: np.random.Generator) -> Array:
    """The pairs of neighbours, (edges, 2), for "ring", "regular:K" or a file of such pairs."""
    if topology == "ring":
        return _circle(count, 1)
    if isinstance(topology, str) and topology.startswith("regular:"):
        return _regular(count, topology.removeprefix("regular:"), rng)
    if not Path(topology).exists():
        raise InputError(f"the topology {show(str(topology))} is not ring, regular:K or a file")
    return _read(Path(topology), count)


def _check_degree(degree: int) -> None:
    if degree > MAX_DEGREE:
        raise InputError(f"a node has {degree:,} neighbours, over the limit of {MAX_DEGREE:,}")


def _circle(count: int, hop: int) -> Array:
    return np.column_stack([np.arange(count), (np.arange(count) + hop) % count])


def _regular(count: int, text: str, rng: np.random.Generator) -> Array:
    """A ring, which keeps the graph connected, and chords whose ends are swapped at random."""
    degree = int(text) if text.isdecimal() and len(text) < 10 else 0
    if not 2 <= degree < count or degree * count % 2:
        raise InputError(
            f"regular:K needs a K from 2, below the {count:,} nodes, and even if those are odd"
        )
    _check_degree(degree)
    circles = [_circle(count, hop) for hop in range(1, degree // 2 + 1)]
    circles += [_circle(count, count // 2)[: count // 2]] * (degree % 2)
    edges = np.concatenate(circles).tolist()
    taken = set(map(frozenset, edges))
    if chords := len(edges) - count:
        for i, j in (count + rng.integers(chords, size=(3 * chords, 2))).tolist():
            (a, b), (c, d) = edges[i], edges[j]
            new = {frozenset((a, c)), frozenset((b, d))}
            if len({a, b, c, d}) == 4 and taken.isdisjoint(new):
                taken ^= {frozenset((a, b)), frozenset((c, d)), *new}
                edges[i], edges[j] = [a, c], [d, b]
    return rng.permutation(count)[np.array(edges)]


def _read(path: Path, count: int) -> Array:
    edges = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if ends := line.partition("#")[0].replace(",", " ").removesuffix("{}").split():
            if len(ends) != 2 or not all(e.isdecimal() and float(e) < count for e in ends):
                raise InputError(
                    f"{path}, line {number}: an edge is two numbers of nodes, "
                    f"from 0 to {count - 1}, not {show(line)}"
                )
            edges.append(list(map(int, ends)))
    if not edges:
        raise InputError(f"{path} has no edges")
    return np.array(edges)
