"""How often a named member is heard: no more often than an honest one speaks."""

from collections.abc import Mapping

_BURST = 3  # Timers drift and partners are drawn at random, so honest messages bunch up.


class Quota:
    """A token bucket for each member and kind of message, filled by the receiver's own ticks.

    No kind is sent more than once a period. Those in `turns` come from each peer in turn, about two
    a period in all, and each peer gets its share of that. A turn is one message, or a role that
    lasts so many periods and falls unevenly, for which the share is doubled. Among many peers a
    bucket starts nearly empty, or a few could outshout the rest at the start.
    """

    def __init__(self, turns: Mapping[str, float]) -> None:
        self._turns = {"view": 0, "view-reply": 0, **turns}
        self._tokens: dict[tuple[int, str], tuple[float, int]] = {}  # And as of which period.
        self._period, self._peers, self._in_view = 0, 1, 1.0

    def tick(self, seen: int, view_size: int, dialable: int) -> None:
        """A period has passed, with so many peers in the view, and so many known to be dialable."""
        self._period += 1
        self._peers = max(dialable if seen == view_size else 0, seen, 1)
        self._in_view = min(view_size / self._peers, 1)

    def take(self, member: int, kind: str, count: int) -> int:
        """How many of so many messages are heard."""
        turn = self._turns.get(kind, 0)
        rate = min((4 if turn else 2) / self._peers, 2) if kind in self._turns else 1
        most = _BURST + 2 * turn * self._in_view
        tokens, then = self._tokens.get((member, kind), (max(most * self._in_view, 1), 0))
        tokens = min(tokens + rate * (self._period - then), most)
        heard = min(count, int(tokens))
        self._tokens[member, kind] = tokens - heard, self._period
        return heard
