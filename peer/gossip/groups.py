"""Each node's part in the sums of gradients and of surveys: as giver, collector and opener."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from peer.gossip.nodes import Options
from peer.models.base import Models, layout_of
from peer.rows import Array
from sampler.messages import NOBODY, Field, Ids, Messages
from sampler.sums import Roles, Sums, Totals
from sampler.views import Views

Findings = Callable[[str, Array, Array], Models]
"""What opened sums say, from their topic, their vectors and their numbers of givers."""


class Groups:
    """An opener announces its findings in a message whose kind is the topic."""

    def __init__(
        self,
        views: Views,
        widths: Mapping[str, int],
        findings: Findings,
        rng: np.random.Generator,
        options: Options,
    ) -> None:
        self._views, self._findings = views, findings
        self._roles = Roles(views, options.cipher, rng)
        self._sums = {
            topic: Sums(topic, views.count, width, options.min_batch, options.cipher)
            for topic, width in widths.items()
        }
        self.since_sum, self.since_survey = np.zeros((2, views.count), np.int64)
        """Periods since each node has passed one on, or heard what one came to."""

    @property
    def layouts(self) -> Mapping[str, Mapping[str, Field]]:
        """The messages of the roles and the sums, and the announcements."""
        layouts = dict(self._roles.layouts)
        for topic, sums in self._sums.items():
            found = layout_of(
                self._findings(topic, np.zeros((1, sums.width), np.int32), np.ones(1))
            )
            layouts |= {**sums.layouts, topic: {name: Field(*form) for name, form in found.items()}}
        return layouts

    def introduce(self, exchanges: Messages) -> list[Messages]:
        """Offer each sender as an opener to its partner. Nobody could reach a guest."""
        if self._views.is_guest:
            return []
        return [self._roles.introduce(exchanges.senders, exchanges.receivers)]

    def close(self, nodes: Ids) -> list[Messages]:
        """A period is up: pass on the sums that are covered."""
        self.since_sum[nodes] += 1
        self.since_survey[nodes] += 1
        return [closed for topic in self._sums for closed in self._close(topic, nodes)]

    def call(self, nodes: Ids, for_survey: Array) -> list[Messages]:
        """The calls of those among these nodes who collect."""
        return self._roles.tick(nodes, for_survey.astype(np.uint8))

    def calls_to(self, nodes: Ids, rows: Array) -> tuple[Messages, Array]:
        """The calls that these nodes are to answer, and which of them with a survey's share too.

        Where sums wait for everybody, a node with no rows gives an empty share. Elsewhere an opener
        stays out of its surveys, or they would lean towards its rows.
        """
        calls = self._roles.answer(nodes[(rows > 0) | ~self._views.are_full(nodes)])
        opens = calls.body["peers"][:, 0] == calls.receivers
        return calls, (calls.body["topics"] > 0) & ~(opens & self._views.are_full(calls.receivers))

    def give(self, topic: str, calls: Messages, rows: Array, vectors: Array) -> Messages:
        """Answer each call with a share."""
        return self._sums[topic].give(calls, rows, vectors)

    def deliver(self, messages: Messages) -> list[Messages]:
        """Take in keys, calls, shares or sums."""
        topic, _, stage = messages.kind.partition("-")
        if not stage:
            self._roles.deliver(messages)
            return []
        sums = self._sums[topic]
        if stage == "sum":
            return [self._announce(topic, sums.open(messages))]
        sums.collect(messages)
        return self._close(topic, sums.complete(messages.receivers, self._roles.quorum))

    def _close(self, topic: str, nodes: Ids) -> list[Messages]:
        """Steps on some of the sites even out, but a rare survey of some would misdescribe all."""
        is_survey = topic == "survey"
        quorum = partial(self._roles.quorum, topics=int(is_survey))
        closed = self._sums[topic].close(nodes, quorum, patient=is_survey)
        for batch in closed:
            (self.since_survey if is_survey else self.since_sum)[batch.senders] = 0
        return closed

    def _announce(self, topic: str, totals: Totals) -> Messages:
        """Tell the opener's view, but for the collector, who knows whose rows they are.

        Where everybody is in the view, the collector would see the step in the next model anyway.
        """
        found = self._findings(topic, totals.vectors, totals.givers)
        own = Messages(topic, totals.openers, totals.openers, found)
        but = np.where(self._views.are_full(totals.openers), totals.collectors, NOBODY)
        return Messages.join([own, *self._views.broadcast(own, but)])
