"""What the stream's driver asks of a learning method, and what the methods share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from peer.models import Models
from peer.rows import Array, Rows, Shape
from peer.stream.snapshot import Snapshot
from peer.stream.tally import Quality
from peer.stream.team import Team
from peer.stream.windows import Windows

BATCH_ROWS = 32


@dataclass(frozen=True, slots=True)
class Start:
    """What a method is made from. It is the same on every worker, and so is their first model."""

    shape: Shape
    head: Rows
    """The first rows, taken from each worker's stream in turn."""
    owners: Array
    """The rank that each of them came from."""
    passes: int
    team: Team


@dataclass(frozen=True, slots=True)
class Outcome:
    """What a method has learnt."""

    published: Models
    quality: Quality
    """On the stream itself."""
    warning: str | None = None


class Method(Protocol):
    """One worker's model. All workers call `agree` and `finish` together.

    Building one loads its kernels, so that the reported speed is that of learning.
    """

    def admit(self, rows: Rows) -> Rows:
        """The stream's next rows as they should go into windows. Each row passes here once."""
        return rows

    def learn(self, windows: Windows) -> None:
        """Train on each window in turn."""

    def agree(self, active: bool) -> None:
        """All-reduce. A worker is active if it has had a window since the last time."""

    def finish(self, rows: int) -> Outcome:
        """The result, given all workers' row count.

        The method is then good for nothing but `restore`.
        """

    def snapshot(self) -> Snapshot:
        """All that has changed since the start."""

    def restore(self, state: Snapshot) -> None:
        """Go back, or forward, to a snapshot of a method with the same start."""

    def absorb(self, other: Self, share: float) -> None:
        """Join in a model that was learnt apart, from this share of the two's rows."""


def batches(windows: Windows, passes: int) -> Iterator[tuple[Rows, Rows | None]]:
    """For learners in numpy: a few rows at a time, with those of them that are seen first now.

    Batches are cut from each window, so they do not depend on how the rows arrive.
    """
    for start, fresh, stop in zip(windows.starts, windows.fresh, windows.stops, strict=True):
        for done in range(passes):
            for at in range(start, stop, BATCH_ROWS):
                rows = windows.rows[at : min(at + BATCH_ROWS, stop)]
                yield rows, None if done else rows[max(fresh - at, 0) :]


def arrays_of(rows: Rows) -> tuple[Array, ...]:
    """Rows as the kernels take them: dense, bounds, indices, values, y."""
    sparse = rows.sparse
    arrays = rows.dense, sparse.bounds, sparse.indices, sparse.values, rows.y
    # An array of any other layout, or one that is read-only, would be compiled for anew.
    return tuple(a if a.flags.carray else a.copy() for a in arrays)


def origin_of(head: Array) -> Array:
    """Each column's median, or 0 if it is all gaps.

    Sums are taken from there, so that a column like 1.7·10⁹ ± 1 loses nothing to rounding.
    """
    middles = np.count_nonzero(~np.isnan(head), axis=0) // 2
    return np.nan_to_num(np.sort(head, axis=0)[middles, np.arange(head.shape[1])])
