"""Starts the member processes, keeps them in step, and averages what they measure."""

import asyncio
import logging
import os
import pickle
import random
import sys
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import orjson

from peer.cluster.job import Job
from peer.errors import RunError

# No member gets further ahead of the slowest. So on an overloaded machine a cycle takes longer,
# and is still one model sent by every node.
LEAD_CYCLES = 2
_STOP_SECONDS = 3.0

log = logging.getLogger(__name__)

Point = dict[str, Any]
"""The cycle, how many nodes had a model, their mean losses, and what one of them reckons."""


@dataclass(eq=False)
class _Member:
    process: asyncio.subprocess.Process
    cycle: int = 0
    until: int = 0

    @property
    def is_paused(self) -> bool:
        """Whether a signal has stopped it. A time limit would take a slow member for such."""
        with suppress(ChildProcessError, AttributeError):  # macOS has no waitid before Python 3.13.
            return bool(
                os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT)
            )
        return False

    def order(self, **order: Any) -> None:
        assert self.process.stdin
        if not self.process.stdin.is_closing():
            self.process.stdin.write(orjson.dumps(order) + b"\n")
        self.until = order["until"]

    async def report(self) -> dict[str, Any] | None:
        assert self.process.stdout
        line = await self.process.stdout.readline()
        return orjson.loads(line) if line else None


class Launcher:
    """A process for each job, while its `async with` lasts."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = jobs
        self._schedule = jobs[0].schedule
        self._members: list[_Member] = []
        self._passed = 0
        self.addresses: list[str] = []
        self.apis: list[str] = []

    async def __aenter__(self) -> Self:
        try:
            await self._start()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        processes = [member.process for member in self._members]
        for stop in (asyncio.subprocess.Process.terminate, asyncio.subprocess.Process.kill):
            for process in processes:
                with suppress(ProcessLookupError):
                    stop(process)
            with suppress(TimeoutError):
                async with asyncio.timeout(_STOP_SECONDS):
                    await asyncio.gather(*map(_ended, processes))
                return

    async def points(self) -> AsyncGenerator[Point, None]:
        """Run the cycles, and give each point of the curve once all members have passed it."""
        members = self._members
        listening = {asyncio.create_task(member.report()): member for member in members}
        measured: defaultdict[int, list[dict[str, Any]]] = defaultdict(list)
        self._introduce()
        try:
            while listening:
                done, _ = await asyncio.wait(listening, timeout=1, return_when="FIRST_COMPLETED")
                for task in done:
                    member = listening.pop(task)
                    if (report := task.result()) is None:
                        log.warning("Process %d has ended; the others go on", member.process.pid)
                        continue
                    listening[asyncio.create_task(member.report())] = member
                    member.cycle = report["cycle"]
                    if "losses" in report and member.cycle > self._passed:
                        measured[member.cycle].append(report)
                self._pace(listening.values())
                for cycle in sorted(cycle for cycle in measured if cycle <= self._passed):
                    yield _point(cycle, measured.pop(cycle))
                if self._passed == self._schedule.cycles:
                    return
        finally:
            for task in listening:
                task.cancel()
            await asyncio.gather(*listening, return_exceptions=True)
        raise RunError("every process of the cluster has ended")

    async def _start(self) -> None:
        # The members import what this process would, and nothing from the working folder besides.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        for job in self._jobs:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "peer.cluster.member"),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env=environment,
                start_new_session=True,  # Ctrl-C comes here alone, and ends them in order.
            )
            self._members.append(_Member(process))
            assert process.stdin
            process.stdin.write(pickle.dumps(job))
        for member in self._members:
            report = await member.report() or {"failure": "a process ended while it was starting"}
            if "failure" in report:
                raise RunError(report["failure"])
            self.addresses.append(report["address"])
            self.apis.append(report["api"])

    def _introduce(self) -> None:
        """The next member connects them all, and a random one makes the paths short."""
        count = len(self._members)
        for number, member in enumerate(self._members):
            others = {(number + 1) % count, random.randrange(count)} - {number}
            member.order(join=[self.addresses[other] for other in others], passed=0, until=1)

    def _pace(self, members: Iterable[_Member]) -> None:
        """Note how many cycles all have completed, and let them go on. The paused are left out."""
        running = [m for m in members if m.cycle > self._passed or not m.is_paused]
        self._passed = max(self._passed, min((member.cycle for member in running), default=0))
        until = min(self._passed + LEAD_CYCLES, self._schedule.cycles or sys.maxsize)
        for member in running:
            if member.until < until:
                member.order(passed=self._passed, until=until)


async def _ended(process: asyncio.subprocess.Process) -> None:
    """Its input stays open until then: a member takes the end of that for the launcher's death."""
    assert process.stdin
    assert process.stdout
    await process.stdout.read()
    await process.wait()
    process.stdin.close()


def _point(cycle: int, reports: list[dict[str, Any]]) -> Point:
    ready = sum(report["ready"] for report in reports)
    losses: defaultdict[str, float] = defaultdict(float)
    for report in reports:
        for name, loss in report["losses"].items():
            losses[name] += loss * report["ready"] / ready
    settled = all(report["settled"] for report in reports)
    quality = next(filter(None, (report["quality"] for report in reports)), None)
    return {"cycle": cycle, "ready": ready, "settled": settled, "quality": quality, **losses}
