"""Drives a method through a stream's windows, in step with the other workers."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from peer.data import Config
from peer.errors import InputError
from peer.model import Model
from peer.models import Models
from peer.rows import Rows
from peer.stream.method import Start
from peer.stream.settings import Settings
from peer.stream.shares import Share
from peer.stream.team import Team
from peer.stream.windows import Windows

# Enough rows to find each column's middle.
HEAD_ROWS = 256

# Progress and Ctrl-C wait while a kernel runs, so it gets windows of about so many steps in all.
STEPS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Report:
    """What all the workers together have done."""

    rows: int
    windows: int
    ranks: int
    rows_per_second: float
    loss: float
    """The test-then-train error or RMSE, or the inertia of the stream's rows."""


class StreamModel(Model):
    """A model, with the report on the stream that it was learnt from."""

    def __init__(self, config: Config, published: Models, report: Report) -> None:
        super().__init__(config, published)
        self.report = report


class Trainer:
    """Every worker builds one, runs it and finishes it.

    Workers take their windows in turns, one each a turn. One whose stream has ended still joins
    in every all-reduce, with nothing to add, so shares may be of any length.
    """

    def __init__(self, config: Config, share: Share, settings: Settings, team: Team) -> None:
        self._config, self._share, self._team = config, share, team
        self._sync_every = settings.sync_every
        self._most_turns = STEPS_AT_ONCE // (settings.window * settings.passes) + 1
        self._window = settings.new_window()
        self._queue = deque[Windows]()
        self._ended = self._active = False
        self._rows = self._windows = self._turns = 0

        wanted = max(HEAD_ROWS, config.k or 0)
        chunks = self._first_chunks(wanted)
        own = [Rows.join([chunk[:wanted] for chunk in chunks])[:wanted]] if chunks else []
        heads = team.gather(own)
        lengths = [sum(map(len, head)) for head in heads]
        if not any(lengths):
            raise InputError("the stream has no rows")
        order = np.argsort(np.concatenate([np.arange(n) for n in lengths]), kind="stable")[:wanted]
        head = Rows.join([rows for head in heads for rows in head])[order]
        owners = np.repeat(np.arange(team.size), lengths)[order]
        start = Start(config.shape, head, owners, settings.passes, team)
        self._method = team.together(lambda: settings.new_method(start))
        self._began = time.perf_counter()
        for chunk in chunks:
            self._push(chunk)
        if self._ended:
            self._push(None)

    def run(self) -> Iterator[int]:
        """Learn to the end of every share, giving the number of rows read now and then."""
        while True:
            ready = len(self._queue[0]) if self._queue else 0
            states = self._team.gather((ready, self._ended, self._rows))
            if any(not count and not ended for count, ended, _ in states):
                # Others read ahead meanwhile, or they would take turns to wait for each other.
                wanted = len(self._queue) < 2 and not self._ended
                chunk = self._share(wanted)
                if wanted:
                    self._push(chunk)
            elif counts := [count for count, _, _ in states if count]:
                self._take_turns(min(*counts, self._most_turns))
                yield sum(rows for _, _, rows in states)
            else:
                return

    def salvage(self) -> StreamModel | None:
        """After `run` has met bad input: the model of the rows before it, if there are any."""
        if not self._ended:
            self._push(None)
        return self.finish() if sum(1 for _ in self.run()) or self._turns else None

    def finish(self) -> StreamModel:
        """The model, which is the same on all workers."""
        team = self._team
        if team.size > 1 and self._turns % self._sync_every:
            self._method.agree(self._active)
        rows, windows = team.total(np.array([self._rows, self._windows])).tolist()
        published, loss = self._method.finish(rows)
        rate = rows / (time.perf_counter() - self._began)
        report = Report(rows, windows, team.size, rate, float(loss))
        # Processors of different makes may round differently, so rank 0's model is everyone's.
        published, report = team.scatter([(published, report)] * team.size)
        return StreamModel(self._config, published, report)

    def _first_chunks(self, wanted: int) -> list[Rows]:
        chunks, count = [], 0
        while any(self._team.gather(short := count < wanted and not self._ended)):
            if (chunk := self._share(short)) is not None:
                chunks.append(chunk)
                count += len(chunk)
            elif short:
                self._ended = True
        return chunks

    def _push(self, chunk: Rows | None) -> None:
        """Queue the windows that a chunk completes. None is the end of the share."""
        if chunk is None:
            self._ended, windows = True, self._window.rest()
        else:
            self._rows += len(chunk)
            windows = self._window.push(self._method.admit(chunk))
        if windows:
            self._windows += len(windows)
            self._queue.append(windows)

    def _take_turns(self, turns: int) -> None:
        """Learn from so many windows, if this worker has any, with the all-reduces that are due."""
        alone = self._team.size == 1
        while turns:
            step = turns if alone else min(turns, self._sync_every - self._turns % self._sync_every)
            if self._queue:
                windows = self._queue.popleft()
                self._method.learn(windows[:step])
                self._active = True
                if step < len(windows):
                    self._queue.appendleft(windows[step:])
            turns -= step
            self._turns += step
            if not alone and self._turns % self._sync_every == 0:
                self._method.agree(self._active)
                self._active = False
