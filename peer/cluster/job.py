"""What a launcher asks of one member process.

The job goes down the member's standard input as a pickle. After it, each line either way is a JSON
object. The launcher sends {"passed", "until"}: how many cycles all have completed, and how many the
member may. The first time it adds {"join"}. The member sends {"address", "api"} or {"failure"}, and
then {"cycle"} after each cycle, with {"ready", "losses"} if it was measured. The end of its input
stops a member.
"""

from dataclasses import dataclass

from peer.daemon.settings import Settings
from peer.rows import Holdings, Rows


@dataclass(frozen=True)
class Schedule:
    """When a run ends, and when it is measured."""

    cycles: int | None = None
    eval_every: int | None = None

    def measures(self, cycle: int) -> bool:
        """By default every tenth cycle is measured, and the first ten, when most is learnt."""
        if self.eval_every is None:
            return cycle > 0 and (cycle < 10 or cycle % 10 == 0 or cycle == self.cycles)
        return cycle > 0 and (cycle % self.eval_every == 0 or cycle == self.cycles)


@dataclass(frozen=True)
class Job:
    """One process's part."""

    settings: Settings
    holdings: Holdings
    test: Rows
    schedule: Schedule
    share: float
    """Its share of the cluster's nodes."""
