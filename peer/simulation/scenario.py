"""What goes wrong in a simulated network."""

from dataclasses import dataclass

from peer.errors import InputError


@dataclass(frozen=True)
class Scenario:
    """Faults, which hit views and models alike. Times are in cycles."""

    drop: float = 0.0
    """The chance that a message is lost."""
    delay: tuple[float, float] = (0.0, 0.0)
    """The least and the most that a message takes, and uniform in between."""
    online: float = 1.0
    """The share of nodes that is online. Sessions are log-normal with μ = 0 and σ = 1."""
    session: float = 1.0
    """The median length of a session."""
    partition: tuple[int, int] = (0, 0)
    """After the first of these cycles and until the second ends, two halves are cut apart."""

    def __post_init__(self) -> None:
        rules = {
            "drop is a chance from 0 to 1": 0 <= self.drop <= 1,
            "delay is two numbers from 0 to 1000, the lower first": (
                0 <= self.delay[0] <= self.delay[1] <= 1000
            ),
            "online is a share above 0 and up to 1": 0 < self.online <= 1,
            "session is at least 0.1 cycles": self.session >= 0.1,
            "partition is two cycles, the earlier first": (
                0 <= self.partition[0] <= self.partition[1]
            ),
        }
        for rule, holds in rules.items():
            if not holds:
                raise InputError(rule)


SCENARIOS = {
    "none": Scenario(),
    "drop": Scenario(drop=0.5),
    "delay": Scenario(delay=(1, 10)),
    "churn": Scenario(online=0.9),
    "all": Scenario(drop=0.5, delay=(1, 10), online=0.9),
}
"""The paper's."""
