"""Nodes whose rows reach a model only through secure sums.

Each period a node gives its gradient to a sum, and now and then its moments to a survey. The opener
sends what a sum says to the members of its view, and each takes a step. Models travel and merge as
ever, but hold nothing of their sender's rows that they do not hold of everybody's.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from peer import tuning
from peer.gossip.background import Background, Job
from peer.gossip.giving import Giving
from peer.gossip.groups import Groups
from peer.gossip.nodes import Nodes, Options
from peer.gossip.serving import Serving
from peer.models import GradientLearner
from peer.models.base import Models, throughout
from peer.rows import Array, Holdings
from peer.training import gradients, packing, radius, surveys
from peer.training.gradients import Means
from peer.training.headcount import Headcount
from peer.training.optimiser import Descent, Pace
from peer.training.quality import Quality, Tallies
from peer.training.scaling import Scaling
from peer.training.working import Working
from sampler.messages import Field, Ids, Messages, every, some
from sampler.sums import CALL_PERIODS, TERM_PERIODS, NoCipher

_FIRST_APART = 100  # Far more than is usual, so that nothing is clipped at first.


class PrivateNodes(Nodes):
    """A node has no model until a survey or another node gives it one."""

    learner: GradientLearner
    turns = Nodes.turns | {"key": 0} | dict.fromkeys(("call", "gradient", "survey"), TERM_PERIODS)

    def __init__(
        self,
        learner: GradientLearner,
        holdings: Holdings,
        rng: np.random.Generator,
        options: Options,
    ) -> None:
        super().__init__(learner, holdings, rng, options)
        count, columns = self.count, learner.columns(holdings.rows[:0]).shape[1]
        self._quality = Quality(learner)
        tallies = Tallies(np.zeros((count, self._quality.width), np.float32))
        scaling, descent = Scaling.unknown(count, columns), Descent.at(learner.first, count)
        self.models = Working(scaling, descent, tallies)
        self._serving = Serving(self.models)
        self._pace = Pace.unknown(count, learner)
        self._headcount = Headcount.draw(count, rng)
        self._counted_rows = np.zeros(count, np.float32)
        self._usually_apart = np.full((count, 3), _FIRST_APART, np.float32)
        self._surprises = np.zeros((count, columns), np.uint8)
        self._min_batch = options.min_batch
        # Others see draws of `rng`, so real noise has a generator of its own.
        secret = (
            rng.spawn(1)[0] if isinstance(options.cipher, NoCipher) else np.random.default_rng()
        )
        self._giving = giving = Giving(learner, columns, options.min_batch, secret)
        self._groups = Groups(self.views, giving.widths, giving.findings, rng, options)
        self._background = None
        if options.threaded and learner.is_slow and count == 1:
            self._background = Background(lambda: self._gradient_job(np.arange(1)))

    @property
    def ages(self) -> Array:
        return self.models.descent.age

    def directions(self, nodes: Ids) -> Array:
        return self.models.descent.weights[nodes]

    def uncovered_rows(self) -> int:
        """Among many nodes sums pass some by for long, which is no fault if the model learns."""
        rows, among_many = np.diff(self.holdings.bounds), self.views.are_full(np.arange(self.count))
        patience = 2 * tuning.PATIENCE + among_many * np.minimum(self.ages, tuning.HALVING)
        return int(rows[(self._groups.since_sum > patience) & (rows < self._min_batch)].sum())

    def is_settled(self, node: int) -> bool:
        return bool(self._serving.settled[node])

    def quality(self, node: int) -> dict[str, Any]:
        """A cluster that fits in a view has counted its rows. A larger one estimates them."""
        models, nodes = self.models, np.array([node])
        figures = self._quality.figures(
            self._serving.quality.tallies[node], models.scaling.scale[node]
        )
        counted = self._counted_rows[node] * ~self.views.are_full(nodes)[0]
        rows = round(float(counted or self.population(nodes)[0]))
        return {"rows": rows, **figures} if self.ready(node) else {}

    def population(self, nodes: Ids) -> Array:
        """Roughly how many rows the network has, as each of these nodes reckons."""
        return self._headcount.rows(nodes)

    @cached_property
    def layouts(self) -> Mapping[str, Mapping[str, Field]]:
        return {**super().layouts, **self._groups.layouts}

    def tick(self, nodes: Ids) -> list[Messages]:
        """Besides gossiping, pass on the sums that are complete, and give to the next ones."""
        rows = np.minimum(self.holdings.sizes(nodes), gradients.MAX_ROWS)
        self._headcount.tick(nodes, rows)
        if sent := super().tick(nodes):
            sent += self._groups.introduce(sent[0])
        return sent + self._groups.close(nodes) + self._give(nodes, rows)

    def deliver(self, messages: Messages) -> list[Messages]:
        if messages.kind in ("model", "ask", *self.views.layouts):
            return super().deliver(messages)
        if messages.kind not in self._giving.widths:
            return self._groups.deliver(messages)
        learn = self._step if messages.kind == "gradient" else self._rescale
        self._groups.since_sum[messages.receivers] = 0
        with np.errstate(over="ignore", invalid="ignore"):
            for wave in messages.waves():
                learn(wave.receivers, wave.body)
        return []

    def restore(self, snapshot: Mapping[str, Array]) -> None:
        super().restore(snapshot)
        self.models.descent.lead[:] = self.models.descent.weights
        self._pace = Pace.unknown(self.count, self.learner)
        self._usually_apart[:], self._surprises[:] = _FIRST_APART, 0
        self._pace.sums[:] = self.ages
        self._serving = Serving(self.models)
        self._serving.settled[:] = snapshot["settled"]

    def snapshot(self) -> dict[str, Array]:
        """With the weights that are served, so that a restart brings no noise back."""
        served = self._serving.averages.weights.copy()
        return super().snapshot() | {"model.weights": served}

    def _state(self) -> dict[str, Array]:
        """Without the optimiser's own state, which a few steps bring back."""
        descent = self.models.descent
        model = {"age": descent.age, "weights": descent.weights, **self.models.scaling.arrays}
        named = {f"model.{n}": array for n, array in (model | self.models.quality.arrays).items()}
        return super()._state() | named | {"settled": self._serving.settled}

    def _pass_period(self, nodes: Ids) -> None:
        super()._pass_period(nodes)
        self.models.descent.coast(nodes)
        self._serving.since_step[nodes] += 1
        self._serving.learning[nodes] += self.ages[nodes] > 0

    # Giving

    def _give(self, nodes: Ids, rows: Array) -> list[Messages]:
        groups = self._groups
        due = groups.since_survey[nodes] > self.models.scaling.rest(nodes) * self.started[nodes]
        sent = groups.call(nodes, due)
        if some(alone := (groups.since_sum[nodes] > tuning.PATIENCE) & (rows >= self._min_batch)):
            self._learn_alone(nodes[alone], due[alone])
        calls, for_survey = groups.calls_to(nodes, rows)
        if len(givers := calls.receivers[for_survey]):
            sizes = self.holdings.sizes(givers)
            sent.append(groups.give("survey", calls[for_survey], sizes, self._survey(givers)))
        if len(calls := calls[self._has_gradient(calls.receivers)]):
            vectors = self._gradient(calls.receivers)
            # A thread's gradient is of the rows that it began with, so the vector gives the count.
            sent.append(groups.give("gradient", calls, gradients.rows_in(vectors), vectors))
        return sent

    def _has_gradient(self, nodes: Ids) -> Array:
        """A node sits out the periods in which its thread is still at work."""
        started = self.started[nodes]
        return (
            started & self._background.is_ready() if self._background and some(started) else started
        )

    def _gradient(self, nodes: Ids) -> Array:
        # After a period with no sum, the share may well be in vain.
        self.visits[nodes] += self._groups.since_sum[nodes] <= 1
        return self._background.take() if self._background else self._gradient_job(nodes)()

    def _gradient_job(self, nodes: Ids) -> Job:
        return self._giving.gradient(self.holdings, nodes, self.models, self.population(nodes))

    def _survey(self, nodes: Ids) -> Array:
        served = self._serving.averages.weights.take(nodes, axis=0)
        return self._giving.survey(
            self.holdings, nodes, self.models, served, self.population(nodes)
        )

    def _learn_alone(self, nodes: Ids, survey_is_due: Array) -> None:
        """`min_batch` rows at one node are a sum of their own, for when no other comes about."""
        findings = self._giving.findings
        if len(due := nodes[survey_is_due]):
            self._rescale(due, findings("survey", self._survey(due), np.ones(len(due))))
        if len(due := nodes[self._has_gradient(nodes)]):
            self._step(due, findings("gradient", self._gradient(due), np.ones(len(due))))
            self.visits[due] += 1
        if len(nodes := nodes[self.started[nodes]]):  # A mean spans periods, with a step or not.
            news = np.ones(len(nodes), bool)
            self._serve(nodes, self.models[nodes], ~news, news)

    # Learning from sums

    def _step(self, nodes: Ids, found: Mapping[str, Array]) -> None:
        gradient = packing.unpack("gradient", found, len(self.learner.first))
        means = Means(gradient, found["rows"], found["age"])
        sound = means.sound(self.learner.clip, self._min_batch)
        self.spoiled += int(np.count_nonzero(~sound))
        if not every(taken := sound & self.started[nodes]):
            nodes, means = nodes[taken], means[taken]
        # A sum may lack a late giver, so the largest of the recent ones counts.
        self._counted_rows[nodes] = np.maximum(0.98 * self._counted_rows[nodes], means.rows)
        self._serving.since_step[nodes] = 0
        descent, pace = self.models.descent[nodes], self._pace[nodes]
        descent.step(self.learner, means, pace, self.population(nodes), self.views.are_full(nodes))
        self.models.descent[nodes], self._pace[nodes] = descent, pace

    def _rescale(self, nodes: Ids, found: Mapping[str, Array]) -> None:
        scaling = self.models.scaling[nodes]
        survey = surveys.finding(found["mean"], found["spread"], scaling).covering(scaling)
        sound = scaling.allows(survey) & self._quality.sound(found["tallies"]) & (found["rows"] > 0)
        self.spoiled += int(np.count_nonzero(~sound))
        nodes, survey = nodes[sound], survey[sound]
        models, among_many = self.models[nodes], self.views.are_full(nodes)
        # Where a survey is one of many, its news counts once others have borne it out.
        surprises = models.scaling.is_surprised(survey)
        self._surprises[nodes] = np.minimum(self._surprises[nodes] + 1, tuning.DOUBTS) * surprises
        doubted = (self._surprises[nodes] < tuning.DOUBTS) & among_many[:, None]
        models.rescale(self.learner, survey, surprises & ~doubted)
        rows = np.minimum(found["rows"][sound], 2**31)
        # A survey of many rows is precise enough. Small ones are averaged, here or by gossip.
        tallies = found["tallies"][sound] * (models.descent.age > 0)[:, None]
        self._serving.has_levelled[nodes] = self._quality.is_level(models.quality.tallies, tallies)
        models.quality.blend(tallies, np.maximum(rows / (rows + 100), np.where(among_many, 1, 0.5)))
        self.models[nodes] = models
        self.started[nodes], self._groups.since_survey[nodes] = True, 0

    # Gossip

    def _is_behind(self, nodes: Ids) -> Array:
        """Sums reach a node by chance, and going without matters while the model improves quickly.

        A newcomer wants a settled model.
        """
        since_sum = self._groups.since_sum[nodes]
        new = (self.ages[nodes] >= tuning.YOUTH) & (self._serving.learning[nodes] < tuning.YOUTH)
        eager = new | (since_sum >= CALL_PERIODS)
        return np.where(self._serving.settled[nodes], since_sum > tuning.PATIENCE, eager)

    def _answer(self, asks: Messages) -> list[Messages]:
        """A settled node answers with the weights that it serves, which are less noisy."""
        settled = self._serving.settled[asks.receivers]
        answers, nodes = super()._answer(asks[~settled]), asks.receivers[settled]
        if len(nodes):
            body = self._outgoing(nodes, self._serving.averages.weights[nodes])
            answers.append(Messages("model", nodes, asks.senders[settled], body))
        return [Messages.join(answers)] if answers else []

    def _outgoing(self, nodes: Ids, served: Array | None = None) -> Models:
        return self.models[nodes].pack(served) | {
            "minima": self._headcount.minima.take(nodes, axis=0),
            "served": np.full(len(nodes), served is not None, np.uint8),
        }

    def _receive(self, wave: Messages) -> None:
        nodes, minima, served = wave.receivers, wave.body["minima"], wave.body["served"]
        own, received = self.models[nodes], self.models.unpack(wave.body)
        received.scaling = received.scaling.covering(own.scaling)
        sound = received.sound() & self._quality.sound(received.quality.tallies)
        sound &= throughout(minima > 0) & (served <= 1)
        self.rejected += int(np.count_nonzero(~sound))
        heeded = sound & ~own.ignores(received)
        older, (near, apart) = received.outdates(own), own.compare(received)
        afresh = heeded & (~self.started[nodes] | older & near & (own.descent.age < tuning.YOUTH))
        far = heeded & ~afresh & (older | ~near)
        afresh[heeded] |= self._convinced(nodes[heeded], wave.senders[heeded], far[heeded])
        taken = heeded & ~far | afresh
        if some(settling := taken & (served > 0) & (received.descent.age > 0)):
            afresh[settling] |= self._settle(nodes[settling], received.descent.age[settling])
        if not every(taken):
            nodes, own, received = nodes[taken], own[taken], received[taken]
            afresh, minima, apart = afresh[taken], minima[taken], apart[taken]
        if some(afresh):
            own[afresh] = received[afresh]
        self._note_taken(own.descent.weights, received.descent.weights)
        # Once steps stop, the served mean stays as it is, or it would drift to one noisy model.
        stalled = self._serving.settled[nodes] & (self._serving.since_step[nodes] > tuning.PATIENCE)
        news = afresh | ~stalled | (received.descent.age >= own.descent.age + 1)
        share = own.share_of(received)[:, None] if self.learner.merges else 1
        usual = self._usually_apart.take(nodes, axis=0)
        own.merge(received, share * radius.within(usual, apart))
        self.models[nodes], self._usually_apart[nodes], self.started[nodes] = own, usual, True
        self._headcount.merge(nodes, minima)
        self._serve(nodes, own, afresh, news)

    def _settle(self, nodes: Ids, ages: Array) -> Array:
        """Settled models of these ages settle their receivers. Returns which of them are new."""
        settling = ~self._serving.settled[nodes]
        new = settling & (self._serving.learning[nodes] < tuning.YOUTH // 2)
        # A newcomer's steps are to be as short as the others', though not as a lie would have it.
        self._pace.sums[nodes[new]] = np.minimum(ages[new], 2 * tuning.HALVING)
        self._serving.settled[nodes[settling]] = True
        return new

    def _serve(self, nodes: Ids, models: Working, afresh: Array, news: Array) -> None:
        """Add the models that are `news` to their means, and queue those that have learnt."""
        serving, among_many = self._serving, self.views.are_full(nodes)
        serving.take(nodes, models, self._pace[nodes], afresh, news, among_many)
        kept = self._queues.kept(nodes)
        if not len(kept := kept[news[kept] & (models.descent.age[kept] > 0)]):
            return
        nodes = nodes[kept]
        published = self.learner.publish(**serving.averages[nodes].arrays)
        if "sharpness" in published:
            tallies = serving.quality.tallies[nodes]
            published["sharpness"] = self._quality.sharpness(tallies, self.population(nodes))
        self._queues.push(nodes, published, afresh[kept])
        self.version += 1
