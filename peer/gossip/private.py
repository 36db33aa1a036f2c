"""Nodes whose rows reach a model only through secure sums.

Each period a node gives its gradient to a sum, and now and then its moments to a survey. The opener
sends what a sum says to the members of its view, and each takes a step. Models travel and merge as
ever, but hold nothing of their sender's rows that they do not hold of everybody's.
"""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from peer import tuning
from peer.gossip.ahead import Ahead, Job
from peer.gossip.nodes import Nodes, Options
from peer.models import Batch, GradientLearner
from peer.models.base import Models, layout_of
from peer.rows import Array, Holdings
from peer.training import bfloat, gradients, surveys, weighting
from peer.training.average import Average
from peer.training.gradients import Means
from peer.training.headcount import Headcount
from peer.training.optimiser import Descent, Pace
from peer.training.quality import Quality, Tallies
from peer.training.scaling import Scaling
from peer.training.working import Working
from sampler.messages import NOBODY, Field, Ids, Messages, every, some
from sampler.sums import CALL_PERIODS, TERM_PERIODS, NoCipher, Roles, Sums, Totals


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
        count, cipher = self.count, options.cipher
        columns, size = learner.columns(holdings.rows[:0]).shape[1], len(learner.first)
        self._quality = Quality(learner)
        tallies = Tallies(np.zeros((count, self._quality.width), np.float32))
        scaling, descent = Scaling.unknown(count, columns), Descent.at(learner.first, count)
        self.models = Working(scaling, descent, tallies)
        self._averages = Average.of(self.models[np.arange(0, count, options.queue_stride)])
        self._pace = Pace.unknown(count, learner)
        self._headcount = Headcount.draw(count, rng)
        self._min_batch = least = options.min_batch
        # Others see draws of `rng`, so real noise has a generator of its own.
        self._secret = rng.spawn(1)[0] if isinstance(cipher, NoCipher) else np.random.default_rng()
        self._roles = Roles(self.views, cipher, rng)
        self._gradients = Sums("gradient", count, size + gradients.EXTRA, least, cipher)
        width = self._quality.width + columns * surveys.WIDTH
        self._surveys = Sums("survey", count, width, least, cipher)
        self._since_sum, self._since_survey, self._learning = np.zeros((3, count), np.int64)
        self._counted_rows = np.zeros(count, np.float32)
        self._settled = np.zeros(count, bool)
        self._since_step = np.zeros(count, np.int64)
        self._dropped = 0
        self._ahead = None
        if options.threaded and learner.is_slow and count == 1:
            self._ahead = Ahead(lambda: self._gradient_job(np.arange(1)))

    @property
    def ages(self) -> Array:
        return self.models.descent.age

    def directions(self, nodes: Ids) -> Array:
        return self.models.descent.weights[nodes]

    @property
    def spoiled(self) -> int:
        return self._gradients.spoiled + self._surveys.spoiled + self._dropped

    def uncovered_rows(self) -> int:
        rows = np.diff(self.holdings.bounds)
        return int(rows[(rows < self._min_batch) & (self._since_sum > 2 * tuning.PATIENCE)].sum())

    def is_settled(self, node: int) -> bool:
        return bool(self._settled[node])

    def quality(self, node: int) -> dict[str, Any]:
        """A cluster that fits in a view has counted its rows. A larger one estimates them."""
        figures = self._quality.figures(
            self.models.quality.tallies[node], self.models.scaling.scale[node]
        )
        counted = self._counted_rows[node] * (self.views.entries[node, -1] == NOBODY)
        rows = round(float(counted or self.population(np.array([node]))[0]))
        return {"rows": rows, **figures} if self.ready(node) else {}

    def population(self, nodes: Ids) -> Array:
        """Roughly how many rows the network has, as each of these nodes reckons."""
        return self._headcount.rows(nodes)

    @cached_property
    def layouts(self) -> Mapping[str, Mapping[str, Field]]:
        """Also the messages of the sums, and what an opener makes of one."""
        layouts = {**super().layouts, **self._roles.layouts}
        for kind, sums in (("gradient", self._gradients), ("survey", self._surveys)):
            nothing = np.zeros((1, sums.width), np.int32)
            found = layout_of(self._findings(kind, nothing, np.ones(1)))
            layouts |= {**sums.layouts, kind: {name: Field(*form) for name, form in found.items()}}
        return layouts

    def tick(self, nodes: Ids) -> list[Messages]:
        """Besides gossiping, pass on the sums that are complete, and give to the next ones."""
        rows = np.minimum(self.holdings.sizes(nodes), gradients.MAX_ROWS)
        self._headcount.tick(nodes, rows)
        self._pass_period(nodes)
        sent = super().tick(nodes)
        if sent and not self.views.is_guest:
            sent.append(self._roles.introduce(sent[0].senders, sent[0].receivers))
        return sent + self._work(nodes, rows)

    def _pass_period(self, nodes: Ids) -> None:
        self.models.descent.coast(nodes)
        self._since_sum[nodes] += 1
        self._since_step[nodes] += 1
        self._since_survey[nodes] += 1
        self._learning[nodes] += self.ages[nodes] > 0

    def _work(self, nodes: Ids, rows: Array) -> list[Messages]:
        sent = self._close("gradient", nodes) + self._close("survey", nodes)
        due = self._since_survey[nodes] > self.models.scaling.rest(nodes) * self.started[nodes]
        sent += self._roles.tick(nodes, due.astype(np.uint8))

        alone = (self._since_sum[nodes] > tuning.PATIENCE) & (rows >= self._min_batch)
        if some(alone):
            self._learn_alone(nodes[alone], due[alone])
        # Where sums wait for everybody, a node with no rows gives an empty share.
        calls = self._roles.answer(nodes[(rows > 0) | ~self._has_full_view(nodes)])
        # Elsewhere an opener stays out of its surveys, or they would lean towards its rows.
        openers = calls.body["peers"][:, 0]
        opens = (openers == calls.receivers) & self._has_full_view(calls.receivers)
        for sums, contribute, wanted in (
            (self._surveys, self._moments, (calls.body["topics"] > 0) & ~opens),
            (self._gradients, self._gradient, self._has_gradient(calls.receivers)),
        ):
            if some(wanted):
                answered = calls[wanted]
                givers = answered.receivers
                sent.append(sums.give(answered, self.holdings.sizes(givers), contribute(givers)))
        return sent

    def deliver(self, messages: Messages) -> list[Messages]:
        topic, _, stage = messages.kind.partition("-")
        if topic in ("key", "call"):
            self._roles.deliver(messages)
        elif topic not in ("gradient", "survey"):
            return super().deliver(messages)
        elif stage:
            sums = self._gradients if topic == "gradient" else self._surveys
            if stage == "sum":
                return self._announce(topic, sums.open(messages))
            sums.collect(messages)
            return self._close(topic, sums.complete(messages.receivers, self._roles.quorum))
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                for wave in messages.waves():
                    self._since_sum[wave.receivers] = 0
                    (self._step if topic == "gradient" else self._rescale)(
                        wave.receivers, wave.body
                    )
        return []

    def _close(self, topic: str, nodes: Ids) -> list[Messages]:
        is_survey = topic == "survey"
        sums = self._surveys if is_survey else self._gradients
        closed = sums.close(nodes, partial(self._roles.quorum, topics=int(is_survey)))
        for batch in closed:
            (self._since_survey if is_survey else self._since_sum)[batch.senders] = 0
        return closed

    def _has_full_view(self, nodes: Ids) -> Array:
        return self.views.entries[nodes, -1] != NOBODY

    # Giving

    def _has_gradient(self, nodes: Ids) -> Array:
        """A node sits out the periods in which its thread is still at work."""
        started = self.started[nodes]
        return started & self._ahead.is_ready() if self._ahead and some(started) else started

    def _gradient(self, nodes: Ids) -> Array:
        self.visits[nodes] += self._since_sum[nodes] <= 1  # Else the share may well be in vain.
        return self._ahead.take() if self._ahead else self._gradient_job(nodes)()

    def _gradient_job(self, nodes: Ids) -> Job:
        (batch, drawn), scaling = self._draw(nodes), self.models.scaling[nodes]
        weights = self.models.descent.weights.take(nodes, axis=0)
        population, ages = self.population(nodes), self.ages[nodes]

        def job() -> Array:
            found = self.learner.gradient(weights, batch, scaling.arrays, population)
            if self.learner.class_weight:
                found *= (batch.counts / drawn)[:, None]
            means = Means(found, np.minimum(batch.held, gradients.MAX_ROWS), ages)
            return gradients.contribute(means, drawn, self._min_batch, self._secret)

        return job

    def _draw(self, nodes: Ids) -> tuple[Batch, Array]:
        """The rows for a gradient, and the number that their sum and its noise are divided by."""
        if weights := self.learner.class_weight:
            shares = self._quality.class_shares(self.models.quality.tallies[nodes])
            return weighting.draw(
                self.holdings, nodes, weights, shares, self._min_batch, self._secret
            )
        batch = Batch.draw(self.holdings, nodes, self._secret)
        return batch, batch.counts

    def _moments(self, nodes: Ids) -> Array:
        """Surveys are rare, so they can afford enough rows to find a rare class."""
        most = tuning.BATCH_ROWS * (1 if self.learner.is_slow else 10)
        batch = Batch.draw(self.holdings, nodes, self._secret, most)
        learner, models, quality = self.learner, self.models[nodes], self._quality
        x, rows = learner.columns(batch.rows), np.minimum(batch.held, gradients.MAX_ROWS)
        sharpness = quality.sharpness(models.quality.tallies, self.population(nodes))
        served, kept = models.descent.weights, self._queues.kept(nodes)
        served[kept] = self._averages.weights[nodes[kept] // self._queues.stride]
        per_row = quality.per_row(served, batch, models.scaling.arrays, sharpness)
        return np.hstack(
            [
                quality.contribute(per_row, batch, rows, self._min_batch, self._secret),
                surveys.contribute(x, batch, rows, models.scaling, self._secret),
            ]
        )

    def _learn_alone(self, nodes: Ids, survey_is_due: Array) -> None:
        """`min_batch` rows at one node are a sum of their own, for when no other comes about."""
        if len(due := nodes[survey_is_due]):
            self._rescale(due, self._findings("survey", self._moments(due), np.ones(len(due))))
        if not len(nodes := nodes[self._has_gradient(nodes)]):
            return
        self._step(nodes, self._findings("gradient", self._gradient(nodes), np.ones(len(nodes))))
        self.visits[nodes] += 1
        self._serve(nodes, np.zeros(len(nodes), bool))

    # Opening

    def _findings(self, topic: str, totals: Array, givers: Array) -> Models:
        if topic == "survey":
            tallies, moments = np.split(totals, [self._quality.width], axis=1)
            mean, spread = surveys.moments(moments)
            return {"mean": mean, "spread": spread, **self._quality.found(tallies)}
        means = gradients.means(totals, givers)
        return means.arrays | {"gradient": bfloat.narrow(means.gradient)}

    def _announce(self, topic: str, totals: Totals) -> list[Messages]:
        """Tell the opener's view, but for the collector, who knows whose rows they are.

        Where everybody is in the view, the collector would see the step in the next model anyway.
        """
        if not len(totals.openers):
            return []
        found = self._findings(topic, totals.vectors, totals.givers)
        own = Messages(topic, totals.openers, totals.openers, found)
        is_full = self._has_full_view(totals.openers)
        others = self.views.broadcast(own, np.where(is_full, totals.collectors, NOBODY))
        return [Messages.join([own, *others])]

    # Learning

    def _step(self, nodes: Ids, found: Mapping[str, Array]) -> None:
        means = Means(bfloat.widen(found["gradient"]), found["rows"], found["age"])
        sound = means.sound(self.learner.clip, self._min_batch)
        self._dropped += int(np.count_nonzero(~sound))
        if not every(taken := sound & self.started[nodes]):
            nodes, means = nodes[taken], means[taken]
        # A sum may lack a late giver, so the largest of the recent ones counts.
        self._counted_rows[nodes] = np.maximum(0.98 * self._counted_rows[nodes], means.rows)
        self._since_step[nodes] = 0
        descent, pace = self.models.descent[nodes], self._pace[nodes]
        descent.step(self.learner, means, pace, self.population(nodes))
        self.models.descent[nodes], self._pace[nodes] = descent, pace

    def _rescale(self, nodes: Ids, found: Mapping[str, Array]) -> None:
        scaling = self.models.scaling[nodes]
        survey = surveys.finding(found["mean"], found["spread"], scaling)
        # Values were cut off, so no honest survey is much farther than that.
        sound = survey.sound() & scaling.near(survey, 3 * tuning.CUTOFF)
        sound &= self._quality.sound(found["tallies"]) & (found["rows"] > 0)
        self._dropped += int(np.count_nonzero(~sound))
        nodes = nodes[sound]
        models = self.models[nodes]
        models.rescale(self.learner, survey[sound])
        rows = np.minimum(found["rows"][sound], 2**31)
        # A survey of many rows is precise enough by itself. Small ones are averaged.
        tallies = found["tallies"][sound] * (models.descent.age > 0)[:, None]
        models.quality.blend(tallies, np.maximum(rows / (rows + 100), 0.5))
        self.models[nodes] = models
        self.started[nodes], self._since_survey[nodes] = True, 0

    def _is_behind(self, nodes: Ids) -> Array:
        """Sums reach a node by chance, so some go without. A newcomer wants a settled model."""
        new = (self.ages[nodes] >= tuning.YOUTH) & (self._learning[nodes] < tuning.YOUTH)
        new &= ~self._settled[nodes]
        return new | (self._since_sum[nodes] > CALL_PERIODS)

    def _answer(self, asks: Messages) -> list[Messages]:
        """A settled node answers with the weights that it serves, which are less noisy."""
        answers = super()._answer(asks)
        for answer in answers:
            answer.body["served"][:] = settled = self._settled[answer.senders]
            served = self._averages.weights[answer.senders[settled] // self._queues.stride]
            answer.body["weights"][settled] = bfloat.narrow(served)
        return answers

    def _outgoing(self, nodes: Ids) -> Models:
        return self.models[nodes].pack() | {
            "minima": self._headcount.minima[nodes],
            "served": np.zeros(len(nodes), np.uint8),
        }

    def _receive(self, wave: Messages) -> None:
        nodes, received = wave.receivers, Working.unpack(wave.body)
        own = self.models[nodes]
        sound = received.sound() & (wave.body["minima"] > 0).all(axis=1)
        sound &= self._quality.sound(received.quality.tallies) & (wave.body["served"] <= 1)
        self.rejected += int(np.count_nonzero(~sound))
        heeded = sound & ~own.ignores(received)
        older, near = received.outdates(own), own.near(received)
        afresh = heeded & (~self.started[nodes] | older & near & (own.descent.age < tuning.YOUTH))
        far = heeded & ~afresh & (older | ~near)
        if some(far):
            afresh[heeded] |= self._convinced(nodes[heeded], wave.senders[heeded], far[heeded])
        else:
            self._doubts[nodes[heeded]] = 0
        # A settled model settles its receiver, and a newcomer starts over from it.
        settling = heeded & (~far | afresh) & (wave.body["served"] > 0) & ~self._settled[nodes]
        settling &= (nodes % self._queues.stride == 0) & (received.descent.age > 0)
        new = settling & (self._learning[nodes] < tuning.YOUTH // 2)
        afresh |= new
        # Its steps are to be as short as the others', though not as an invented age has it.
        self._pace.sums[nodes[new]] = np.minimum(received.descent.age[new], 2 * tuning.HALVING)
        self._settled[nodes[settling]] = True
        minima = wave.body["minima"]
        if not every(taken := heeded & ~far | afresh):
            nodes, own, received = nodes[taken], own[taken], received[taken]
            afresh, minima = afresh[taken], minima[taken]
        if some(afresh):
            own[afresh] = received[afresh]
        self._note_taken(own.descent.weights, received.descent.weights)
        # Once steps stop, the served mean stays as it is, or it would drift to one noisy model.
        stalled = self._settled[nodes] & (self._since_step[nodes] > tuning.PATIENCE)
        news = afresh | ~stalled | (received.descent.age >= own.descent.age + 1)
        own.merge(received, own.share_of(received) if self.learner.merges else np.ones(len(nodes)))
        self.models[nodes], self.started[nodes] = own, True
        self._headcount.merge(nodes, minima)
        self._serve(nodes[news], afresh[news])

    def _serve(self, nodes: Ids, afresh: Array) -> None:
        """Queue the moving mean of each node's models, once they have learnt something."""
        kept = self._queues.kept(nodes)
        kept = kept[self.ages[nodes[kept]] > 0]
        if not len(kept):
            return
        nodes, rings = nodes[kept], nodes[kept] // self._queues.stride
        afresh = afresh[kept] | (self._queues.pushed[rings] == 0)
        averages = self._averages[rings]
        # A life is counted by the node itself, in periods. Among many nodes gossip averages noise
        # too, so there it is no longer than its steps, which spares a slow network the lag.
        models, life = self.models[nodes], np.maximum(self._learning[nodes], self._pace.sums[nodes])
        life = np.where(self._has_full_view(nodes), np.minimum(life, models.descent.age), life)
        averages.take(models, life, afresh)
        self._averages[rings] = averages
        published = self.learner.publish(**averages.arrays)
        if "sharpness" in published:
            tallies = models.quality.tallies
            published["sharpness"] = self._quality.sharpness(tallies, self.population(nodes))
        self._queues.push(nodes, published, afresh)
        # A slow network takes few steps, and time has to stand in for them.
        learning = self._learning[nodes]
        calm = (learning >= tuning.YOUTH) & (self._pace.trend[nodes] < tuning.SETTLED)
        self._settled[nodes] |= calm & (models.descent.age >= tuning.YOUTH) | (
            learning >= tuning.HALVING
        )
        self.version += 1

    def restore(self, snapshot: Mapping[str, Array]) -> None:
        super().restore(snapshot)
        self.models.descent.lead[:] = self.models.descent.weights
        self._pace = Pace.unknown(self.count, self.learner)
        self._pace.sums[:] = self.ages
        self._since_step[:] = self._learning[:] = 0
        self._averages = Average.of(self.models[np.arange(0, self.count, self._queues.stride)])

    def _state(self) -> dict[str, Array]:
        """Without the optimiser's own state, which a few steps bring back."""
        descent = self.models.descent
        model = {"age": descent.age, "weights": descent.weights, **self.models.scaling.arrays}
        model |= self.models.quality.arrays
        named = {f"model.{name}": array for name, array in model.items()}
        return super()._state() | named | {"settled": self._settled}
