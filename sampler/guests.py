"""Nodes that only dial out, as from behind NAT. To the hosts that they dial, they are guests.

A guest is in nobody's view, so nothing is sent to it. Each period it polls the members of its own
view instead, and is answered with what they have lately broadcast to theirs.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from sampler.directory import HERE, NODE_BITS
from sampler.messages import Core, Field, Ids, Messages
from sampler.views import Views

_log = logging.getLogger(__name__)

KINDS = VISIT, POLL = "visit", "poll"
"""A request for a view that offers none, and one for broadcasts."""
_NOTICE_PERIODS = 2  # So a poll that comes once a period misses nothing.
_GUEST_PERIODS = 32


class Reach:
    """Whether others can dial this host. It is in doubt until one has, as in libp2p's AutoNAT.

    Only periods in which the host's own requests were answered count, so an outage proves nothing.
    """

    def __init__(self, listens: bool, patience_periods: int) -> None:
        self.is_reached = False
        self.dials_only = not listens
        """Whether that is settled, by choice or by a long silence."""
        self.has_peers = False
        self.unlisted_by, self.unlisted_periods = "", 0
        """Who has refused it as no member since the last answer, and how long ago that began."""
        self._listens, self._patience = listens, patience_periods
        self._silence = 0
        self._was_answered = self._probe_is_due = False

    def reached(self) -> None:
        """Another host's request has come in."""
        if self.dials_only:
            _log.info("Others can dial this node now")
        self.is_reached, self.dials_only, self._silence = True, False, 0

    def answered(self) -> None:
        """Another host has responded."""
        self._was_answered = self.has_peers = True
        self.unlisted_by, self.unlisted_periods = "", 0

    def tick(self, address: object) -> None:
        """A period has passed."""
        self._silence += self._was_answered
        self._was_answered = False
        self.unlisted_periods += bool(self.unlisted_by)
        if self._silence >= self._patience and not self.dials_only:
            self.is_reached, self.dials_only = False, True
            _log.warning(
                "Nobody can dial this node at %s, so it carries on by dialling out. "
                "To change that, open the port or set --advertise",
                address,
            )
        if self.dials_only:
            self._probe_is_due = self._silence % self._patience == 0
        else:
            self._probe_is_due = not self.is_reached or 2 * self._silence >= self._patience

    def wants_probe(self, is_greeting: bool) -> bool:
        """Whether the next request should ask to be dialled back. One a period does, at most."""
        due, self._probe_is_due = self._probe_is_due, False
        return self._listens and (due or (is_greeting and not self.is_reached))


@dataclass(slots=True)
class _Notice:
    messages: Messages
    period: int
    fetched: set[tuple[int, int]] = field(default_factory=set)  # Pairs of sender and guest.


class Guests:
    """Wraps a core so that it can be a guest and have guests. Implements `Core`."""

    def __init__(self, core: Core, views: Views, reach: Reach) -> None:
        self.count = core.count
        self.seen: dict[int, int] = {}
        """The slots of the hosts that have polled lately, and in which period."""
        self._core, self._views, self._reach = core, views, reach
        self._notices: list[_Notice] = []
        self._period = 0
        views.on_broadcast = self._pin

    @property
    def layouts(self) -> Mapping[str, Mapping[str, Field]]:
        return {**self._core.layouts, VISIT: {}, POLL: {}}

    def use_core(self, core: Core) -> None:
        """Go on with another core, and forget what the last one said."""
        self._core, self._notices = core, []

    def tick(self, nodes: Ids) -> list[Messages]:
        reach = self._reach
        if nodes[0] == 0:
            self._period = now = self._period + 1
            self._notices = [n for n in self._notices if now - n.period <= _NOTICE_PERIODS]
            self.seen = {slot: at for slot, at in self.seen.items() if now - at < _GUEST_PERIODS}
        self._views.guests = len(self.present()) if self.seen else 0
        self._views.is_guest = not reach.is_reached and (reach.has_peers or self.count == 1)
        sent = self._core.tick(nodes)
        if reach.is_reached:
            return sent
        return [part for batch in sent for part in self.as_guest(batch) if len(part)]

    def present(self) -> set[int]:
        """The slots of the guests."""
        return self.seen.keys() - set((self._views.entries >> NODE_BITS).ravel().tolist())

    def as_guest(self, batch: Messages) -> list[Messages]:
        """The batch, with a visit in place of each view that would leave this host."""
        if batch.kind != "view":
            return [batch]
        away = batch.receivers >> NODE_BITS != HERE
        visits = Messages(VISIT, batch.senders[away], batch.receivers[away], {})
        # Nobody pushes to a guest, so its host's own nodes would crowd the others out of its view.
        return (
            [visits] if self._views.is_guest and self._reach.dials_only else [visits, batch[~away]]
        )

    def polls(self, nodes: Ids) -> list[Messages]:
        """From each of these nodes to the members of its view at other hosts."""
        members = self._views.entries[nodes]
        which, places = (members >> NODE_BITS > HERE).nonzero()
        return [Messages(POLL, nodes[which], members[which, places], {})] if len(which) else []

    def deliver(self, messages: Messages) -> list[Messages]:
        if messages.kind == VISIT:
            views = self._views.greet(messages.receivers, messages.senders)
            return [replace(views, kind="view-reply")]
        if messages.kind == POLL:
            self.seen[int(messages.senders[0]) >> NODE_BITS] = self._period
            return [found for n in self._notices if len(found := _fetch(n, messages))]
        return self._core.deliver(messages)

    def _pin(self, messages: Messages) -> None:
        if self.seen:
            self._notices.append(_Notice(messages, self._period))


def _fetch(notice: _Notice, polls: Messages) -> Messages:
    """A copy of the notice for each guest that has polled its sender and has had none."""
    places = {sender: place for place, sender in enumerate(notice.messages.senders.tolist())}
    asked = zip(polls.receivers.tolist(), polls.senders.tolist(), strict=True)
    pairs = list({pair for pair in asked if pair[0] in places} - notice.fetched)
    notice.fetched.update(pairs)
    copies = notice.messages[np.array([places[sender] for sender, _ in pairs], np.int64)]
    return replace(copies, receivers=np.array([guest for _, guest in pairs], np.int64))
