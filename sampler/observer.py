"""What a service reports about its work."""

from typing import Protocol


class Observer(Protocol):
    """Takes measurements. Every call must be cheap."""

    def message(self, kind: str, direction: str, outcome: str, count: int, nbytes: int) -> None:
        """Messages went "in" ("received", "refused") or "out" ("sent", "failed", "dropped")."""

    def refused(self, reason: str) -> None:
        """An envelope was refused, here or by the other side."""

    def send_seconds(self, seconds: float) -> None:
        """A request was answered after so long."""

    def loop_lag(self, seconds: float) -> None:
        """The timer fired so late."""


class Unobserved:
    """The observer of a service that was given none."""

    def message(self, kind: str, direction: str, outcome: str, count: int, nbytes: int) -> None:
        pass

    def refused(self, reason: str) -> None:
        pass

    def send_seconds(self, seconds: float) -> None:
        pass

    def loop_lag(self, seconds: float) -> None:
        pass
