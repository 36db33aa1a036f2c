"""Sending that never makes the sender wait."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from sampler.messages import Messages
from sampler.wire import Codec

# Beyond this the request that has waited longest is given up, so hung hosts cannot starve others.
MAX_HOSTS_IN_FLIGHT = 128
# A host that falls further behind loses messages, which gossip is made to bear.
MAX_ENVELOPES_WAITING = 16


@dataclass(slots=True)
class _Line:
    """The messages that wait for one host, and the task that works them off."""

    task: asyncio.Task[None]
    waiting: list[Messages]


class Outbox:
    """One request at a time to each host. What falls due meanwhile shares the next one.

    `send` gets an envelope's worth of messages and says whether they arrived. `drop` hears of
    those that never set out.
    """

    def __init__(
        self,
        codec: Codec,
        send: Callable[[int, list[Messages]], Awaitable[bool]],
        drop: Callable[[list[Messages]], None],
    ) -> None:
        self._codec, self._send, self._drop = codec, send, drop
        self._lines: dict[int, _Line] = {}  # oldest first
        self._is_open = True

    def post(self, slot: int, batch: Messages) -> None:
        """Queue messages for the host in this slot."""
        line = self._lines.get(slot)
        if not self._is_open:
            self._drop([batch])
        elif line is None:
            if len(self._lines) >= MAX_HOSTS_IN_FLIGHT:
                self._give_up(next(iter(self._lines)))
            self._lines[slot] = _Line(asyncio.create_task(self._work_off(slot)), [batch])
        elif sum(map(self._codec.size, line.waiting)) < MAX_ENVELOPES_WAITING * self._codec.room:
            line.waiting.append(batch)
        else:
            self._drop([batch])

    def clear(self) -> list[asyncio.Task[None]]:
        """Give up everything, and return the tasks that are ending."""
        return [self._give_up(slot) for slot in list(self._lines)]

    async def close(self) -> None:
        """Give up everything, and whatever is posted from now on."""
        self._is_open = False
        await asyncio.gather(*self.clear(), return_exceptions=True)

    async def _work_off(self, slot: int) -> None:
        line = self._lines[slot]
        try:
            while line.waiting:
                batches, line.waiting = self._codec.fill(line.waiting)
                if not await self._send(slot, batches):
                    break
        finally:
            if self._lines.get(slot) is line:
                self._drop(self._lines.pop(slot).waiting)

    def _give_up(self, slot: int) -> asyncio.Task[None]:
        line = self._lines.pop(slot)
        self._drop(line.waiting)
        line.task.cancel()
        return line.task
