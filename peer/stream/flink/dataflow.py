"""The paper's dataflow: each subtask trains on its own windows, and a reduce joins the models.

Nothing is fed back. A subtask's trainer is its keyed state, so Flink's checkpoints cover it.
"""

import builtins
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from pyflink.common import Types
from pyflink.datastream import DataStream, KeyedProcessFunction, RuntimeContext
from pyflink.datastream.state import ValueStateDescriptor
from pyflink.datastream.time_domain import TimeDomain
from pyflink.java_gateway import get_gateway

from peer.config import Config
from peer.errors import InputError
from peer.rows import Rows
from peer.stream.settings import Settings
from peer.stream.snapshot import pack, unpack
from peer.stream.team import Team
from peer.stream.trainer import StreamModel, Trainer

# Flink spreads keys over this many groups, and the groups over the subtasks.
MAX_PARALLELISM = 128

_END_OF_TIME = 2**63 - 1  # The watermark at the end of a bounded stream.


@dataclass(frozen=True)
class Part:
    """A subtask's latest word."""

    snapshot: bytes
    ended: bool
    error: str | None


@dataclass(frozen=True)
class Joined:
    """What the parts so far make together."""

    model: StreamModel | None
    ended: int
    """How many subtasks have come to the end of their rows."""
    error: str | None
    """The bad input at which a subtask has given up."""


@dataclass(frozen=True)
class Plan:
    """What every subtask does. Building one checks that it is sound."""

    config: Config
    settings: Settings
    parallelism: int
    seconds: float
    """From a subtask's taking a record to its next part."""

    def __post_init__(self) -> None:
        if not 1 <= self.parallelism <= MAX_PARALLELISM:
            raise InputError(f"the parallelism must be from 1 to {MAX_PARALLELISM}")
        if self.settings.sync_every != 1:
            raise InputError("Flink feeds no model back, so there is no all-reduce to space out")
        if self.parallelism > 1 and (reason := self.settings.needs_feedback):
            raise InputError(
                f"{reason}, and Flink feeds no model back to keep them together: "
                "use a parallelism of 1, or mpiexec"
            )

    def new_trainer(self, subtask: int = 0) -> Trainer:
        """Each subtask makes random choices of its own."""
        _mend_print()
        settings = replace(self.settings, seed=self.settings.seed + subtask)
        return Trainer(self.config, settings, Team())

    def join(self, parts: dict[int, Part]) -> Joined:
        """One model of all that the subtasks have learnt."""
        trainer = self.new_trainer()
        for _, part in sorted(parts.items()):
            trainer.absorb(unpack(part.snapshot))
        errors = [part.error for _, part in sorted(parts.items()) if part.error]
        ended, model = sum(part.ended for part in parts.values()), None
        try:
            model = trainer.model()
        except InputError as error:
            errors.append(str(error))
        if model:
            model.report = replace(model.report, ranks=self.parallelism)
        return Joined(model, ended, errors[0] if errors else None)


def train(
    records: DataStream, subtask_of: Callable[[Any], int], read: Callable[[Any], Rows], plan: Plan
) -> DataStream:
    """A stream of `Joined`, from records that `read` turns into rows on their subtasks."""
    keys = _keys(plan.parallelism)
    parts = records.key_by(lambda record: keys[subtask_of(record)], Types.INT()).process(
        _Subtask(plan, read, keys)
    )
    parts.set_parallelism(plan.parallelism).set_max_parallelism(MAX_PARALLELISM)
    parts.name("gossiplearn: train").uid("gossiplearn-train")
    latest = parts.key_by(lambda _: 0, Types.INT()).reduce(operator.or_)
    latest.set_parallelism(1).name("gossiplearn: reduce").uid("gossiplearn-reduce")
    return latest.map(plan.join).set_parallelism(1).name("gossiplearn: model")


def _keys(parallelism: int) -> list[int]:
    """A key for each subtask. Flink hashes keys, and puts both 0 and 1 on the first."""
    flink = get_gateway().jvm.org.apache.flink
    assign = flink.runtime.state.KeyGroupRangeAssignment.assignKeyToParallelOperator
    row, keys, candidates = flink.types.Row(1), dict[int, int](), count()
    while len(keys) < parallelism:
        row.setField(0, key := next(candidates))  # PyFlink wraps each key in a Row.
        keys.setdefault(assign(row, MAX_PARALLELISM, parallelism), key)
    return [keys[subtask] for subtask in range(parallelism)]


def _mend_print() -> None:
    """A worker process replaces `print`, and numba loads only if it finds that under its name."""
    replaced = builtins.print
    setattr(sys.modules[replaced.__module__], replaced.__name__, replaced)


@dataclass
class _Learning:
    """One key's state. It is packed only when Flink stores it, once for a bundle of records."""

    trainer: Trainer
    error: str | None = None
    ended: bool = False
    timer_set: bool = False

    def part(self) -> Part:
        return Part(pack(self.trainer.snapshot()), self.ended, self.error)

    def __reduce__(self) -> tuple[Any, ...]:
        return bytes, (pack([self.trainer.snapshot(), self.ended, self.error]),)


class _Subtask(KeyedProcessFunction):  # type: ignore[misc]
    """Learns from each record. Gives {subtask: part} a while after new rows, and at the end."""

    def __init__(self, plan: Plan, read: Callable[[Any], Rows], keys: list[int]) -> None:
        self._plan, self._read, self._keys = plan, read, keys

    def open(self, runtime_context: RuntimeContext) -> None:
        stored = ValueStateDescriptor("trainer", Types.PICKLED_BYTE_ARRAY())
        self._state = runtime_context.get_state(stored)
        self._loaded: dict[int, _Learning] = {}

    def process_element(self, value: Any, ctx: Any) -> Iterator[dict[int, Part]]:
        subtask, learning = self._learning(ctx)
        if learning.error:
            return
        learning.ended = False
        try:
            learning.trainer.learn(self._read(value))
        except InputError as error:
            learning.error = str(error)
            self._end(learning)
            yield {subtask: learning.part()}
        self._state.update(learning)
        if not learning.timer_set:
            timers, learning.timer_set = ctx.timer_service(), True
            due = timers.current_processing_time() + int(1000 * self._plan.seconds)
            timers.register_processing_time_timer(due)
            timers.register_event_time_timer(_END_OF_TIME)

    def on_timer(self, timestamp: int, ctx: Any) -> Iterator[dict[int, Part]]:
        subtask, learning = self._learning(ctx)
        learning.timer_set = False
        if ctx.time_domain() == TimeDomain.EVENT_TIME:
            self._end(learning)
        yield {subtask: learning.part()}

    def _learning(self, ctx: Any) -> tuple[int, _Learning]:
        """After a failure Flink opens the function anew, so what is loaded is never stale."""
        subtask = self._keys.index(ctx.get_current_key())
        if subtask not in self._loaded:
            learning = self._loaded[subtask] = _Learning(self._plan.new_trainer(subtask))
            if stored := self._state.value():
                snapshot, learning.ended, learning.error = unpack(stored)
                learning.trainer.restore(snapshot)
        return subtask, self._loaded[subtask]

    def _end(self, learning: _Learning) -> None:
        learning.ended = True
        try:
            if learning.trainer.has_rows:
                learning.trainer.end()
        except InputError as error:
            learning.error = learning.error or str(error)
        self._state.update(learning)
