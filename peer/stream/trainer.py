"""Drives a method through a stream's windows, in step with the other workers."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np

from peer.data import Config
from peer.errors import InputError
from peer.model import Model
from peer.models import Models
from peer.rows import Array, Rows, Sparse
from peer.stream.method import Method, Start, arrays_of
from peer.stream.settings import Settings
from peer.stream.shares import Share
from peer.stream.snapshot import Snapshot, pack, unpack
from peer.stream.tally import Quality
from peer.stream.team import Team
from peer.stream.windows import Windows

# Enough rows to find each column's middle.
HEAD_ROWS = 256

# Progress and Ctrl-C wait while a kernel runs, so it gets windows of about so many steps in all.
STEPS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Report:
    """What all the workers together have done."""

    rows: int
    windows: int
    ranks: int
    rows_per_second: float
    loss: float
    """The test-then-train error or RMSE, or the inertia of the stream's rows."""
    quality: Quality
    """That loss by its name, and the other figures of the same rows."""
    warning: str | None = None
    """Why the model is worse than that loss suggests, if it is."""


class StreamModel(Model):
    """A model, with the report on the stream that it was learnt from."""

    def __init__(self, config: Config, published: Models, report: Report) -> None:
        super().__init__(config, published)
        self.report = report


@dataclass
class Counts:
    """How far one worker has come."""

    chunks: int = 0  # Taken from its share.
    rows: int = 0  # Learnt, as are the windows.
    windows: int = 0
    turns: int = 0
    active: bool = False  # Whether it has had a window since the last all-reduce.
    seconds: float = 0.0  # Of reading and learning, in this run and those that it continues.


class Trainer:
    """One worker's windows and model. All workers of a team call its methods together.

    Workers take their windows in turns, one each a turn. One whose stream has ended still joins
    in every all-reduce, with nothing to add, so shares may be of any length.
    """

    _method: Method

    def __init__(self, config: Config, settings: Settings, team: Team) -> None:
        if config.standardise:
            raise InputError(
                "a stream's k-means cannot standardise: take `standardise` out of the config, "
                "or give init --no-standardise"
            )
        self.config, self.counts = config, Counts()
        self._settings, self._team = settings, team
        self._head_rows = max(HEAD_ROWS, config.k or 0)
        self._start: Start | None = None
        self._early: list[Rows] = []  # The chunks that have come before the start.
        self._window = settings.new_window()
        self._queue = deque[Windows]()
        self._ended = False
        self._clock = time.perf_counter()

    @property
    def started(self) -> bool:
        """Whether enough rows have come to make the method from."""
        return self._start is not None

    @property
    def has_rows(self) -> bool:
        """Whether any have come."""
        return self.started or bool(self._early)

    def run(self, share: Share) -> Iterator[int]:
        """Learn to the end of every share, giving the number of rows learnt now and then.

        Those are the moments for `snapshot` and `model`.
        """
        while not self._start:
            if any(self._team.gather(short := self._is_short())):
                self._fetch(share, short)
            else:
                self._begin()
        most_turns = STEPS_AT_ONCE // (self._settings.window * self._settings.passes) + 1
        while True:
            ready = len(self._queue[0]) if self._queue else 0
            states = self._team.gather((ready, self._ended, self.counts.rows))
            if any(not count and not ended for count, ended, _ in states):
                # Others read ahead meanwhile, or they would take turns to wait for each other.
                self._fetch(share, len(self._queue) < 2 and not self._ended)
            elif counts := [count for count, _, _ in states if count]:
                self._take_turns(min(*counts, most_turns))
            else:
                return
            self._count_time()
            yield sum(rows for _, _, rows in states)

    def learn(self, chunk: Rows) -> None:
        """Learn from a lone worker's next rows, for an engine that hands them in."""
        self._take(chunk)
        if not self._start and not self._is_short():
            self._begin()
        while self._queue:
            self._take_turns(len(self._queue[0]))
        self._count_time()

    def end(self) -> None:
        """Learn from the rows that have been taken, as if every share ended here."""
        for _ in self.run(lambda _: None):
            pass

    def model(self) -> StreamModel | None:
        """The model so far, the same on all workers, or None if too few rows are learnt for one.

        Learning can go on afterwards, and is not changed by this.
        """
        if sum(self._team.gather(self.counts.rows)) < (self.config.k or 1):
            return None
        before = pack(self._method.snapshot())
        model = self.finish()
        self._method.restore(unpack(before))
        return model

    def finish(self) -> StreamModel:
        """As `model`, but this ends the learning."""
        team, counts, config = self._team, self.counts, self.config
        rows, windows = team.total(np.array([counts.rows, counts.windows])).tolist()
        if rows < (config.k or 1):
            raise InputError(f"k is {config.k:,}, but the stream has only {rows:,} rows")
        if team.size > 1 and counts.turns % self._settings.sync_every:
            self._method.agree(counts.active)
        outcome = self._method.finish(rows)
        loss, rate = outcome.quality[config.schema.task.value], rows / counts.seconds
        report = Report(rows, windows, team.size, rate, loss, outcome.quality, outcome.warning)
        # Processors of different makes may round differently, so rank 0's model is everyone's.
        published, report = team.scatter([(outcome.published, report)] * team.size)
        return StreamModel(config, published, report)

    def snapshot(self) -> Snapshot:
        """All that `restore` needs to go on exactly as this would."""
        state: Snapshot = {"counts": asdict(self.counts), "early": self._early}
        if self._start:
            state |= {
                "start": [self._start.head, self._start.owners],
                "method": self._method.snapshot(),
                "held": self._window.held,
                "queue": [[each.rows, each.starts, each.stops, each.fresh] for each in self._queue],
            }
        return state

    def restore(self, state: Snapshot) -> None:
        """Make a new trainer go on from a snapshot."""
        self.counts, self._early = Counts(**state["counts"]), state["early"]
        if "start" in state:
            self._build(*state["start"])
            self._method.restore(state["method"])
            self._queue.extend(Windows(*each) for each in state["queue"])
            if state["held"]:
                self._window.push(state["held"])

    def absorb(self, state: Snapshot) -> None:
        """Join in the model of a lone worker that has learnt from other rows, at the same time."""
        if not state["counts"]["rows"]:
            return
        if not self._start:
            self.restore(state)
            return
        other = Trainer(self.config, self._settings, self._team)
        other.restore(state)
        ours, theirs = self.counts, other.counts
        ours.rows += theirs.rows
        ours.windows += theirs.windows
        ours.seconds = max(ours.seconds, theirs.seconds)
        self._method.absorb(other._method, theirs.rows / ours.rows)

    def _count_time(self) -> None:
        before, self._clock = self._clock, time.perf_counter()
        self.counts.seconds += self._clock - before

    def _is_short(self) -> bool:
        return not self._ended and sum(map(len, self._early)) < self._head_rows

    def _begin(self) -> None:
        """Make the method from the first rows, taken from each worker in turn."""
        team, wanted, early = self._team, self._head_rows, self._early
        own = [Rows.join([chunk[:wanted] for chunk in early])[:wanted]] if early else []
        heads = team.gather(own)
        lengths = [sum(map(len, head)) for head in heads]
        if not any(lengths):
            raise InputError("the stream has no rows")
        order = np.argsort(np.concatenate([np.arange(n) for n in lengths]), kind="stable")[:wanted]
        head = Rows.join([rows for head in heads for rows in head])[order]
        self._build(head, np.repeat(np.arange(team.size), lengths)[order])
        self._early = []
        for chunk in [*early, None] if self._ended else early:
            self._cut(chunk)

    def _build(self, head: Rows, owners: Array) -> None:
        start = Start(self.config.shape, head, owners, self._settings.passes, self._team)
        self._method = self._team.together(lambda: self._settings.new_method(start, self.config))
        self._start, self._clock = start, time.perf_counter()

    def _fetch(self, share: Share, wanted: bool) -> None:
        chunk = share(wanted)
        if wanted:
            self._take(chunk)

    def _take(self, chunk: Rows | None) -> None:
        """None is the end of the share."""
        self._ended = chunk is None
        self.counts.chunks += not self._ended
        if self._start and (chunk or self._ended):
            self._cut(chunk)
        elif chunk:
            self._early.append(chunk)

    def _cut(self, chunk: Rows | None) -> None:
        """Queue the windows that a chunk completes."""
        if chunk is None:
            # A pipe may go on from a checkpoint, and these rows must not count again then.
            cut, self._window = [self._window.rest()], self._settings.new_window()
        else:
            dense, *sparse, y = arrays_of(chunk)  # Once now, rather than for each window.
            cut = [*self._window.cut(self._method.admit(Rows(dense, Sparse(*sparse), y)))]
        self._queue.extend(filter(None, cut))

    def _take_turns(self, turns: int) -> None:
        """Learn from so many windows, if this worker has any, with the all-reduces that are due."""
        alone, every, counts = self._team.size == 1, self._settings.sync_every, self.counts
        while turns:
            step = turns if alone else min(turns, every - counts.turns % every)
            if self._queue:
                windows = self._queue.popleft()
                self._method.learn(taken := windows[:step])
                counts.rows += taken.fresh_rows
                counts.windows += step
                counts.active = True
                if step < len(windows):
                    self._queue.appendleft(windows[step:])
            turns -= step
            counts.turns += step
            if not alone and counts.turns % every == 0:
                self._method.agree(counts.active)
                counts.active = False
