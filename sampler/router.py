"""Takes each message to its receiver: in this process directly, elsewhere in a sealed envelope."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from sampler.directory import HERE, NODE_BITS, Directory
from sampler.guests import Reach
from sampler.messages import NOBODY, Core, Messages
from sampler.observer import Observer
from sampler.outbox import Outbox
from sampler.quota import Quota
from sampler.refusals import ADVICE, Reason, Refused
from sampler.sealing import SEAL_BYTES, Seal
from sampler.transport import Transport
from sampler.views import Views
from sampler.wire import Codec, Envelope, Membership

_log = logging.getLogger(__name__)

_SLOWEST_BYTES_PER_SECOND = 2**17  # A large envelope gets more time, at this rate.
_MAX_EXPLAINED = 256  # Strangers can make up any number of names.


class Router:
    """Stands between a core and a transport, whose Receiver it is."""

    def __init__(
        self,
        core: Core,
        views: Views,
        directory: Directory,
        seal: Seal,
        membership: Membership,
        *,
        transport: Transport,
        observer: Observer,
        patience_seconds: float,
        timeless_kinds: Collection[str],
        reach: Reach,
        quota: Quota | None,
    ) -> None:
        self.core = core
        self.seal = seal
        self.codec = Codec(core, directory, membership)
        self.outbox = Outbox(self.codec, self._send, self._drop)
        self._views, self._directory, self._reach, self._quota = views, directory, reach, quota
        self._transport = transport
        self._observer = observer
        self._patience_seconds = patience_seconds
        self._timeless_kinds = timeless_kinds  # They pass between generations.
        self._explained: set[tuple[Reason, str]] = set()

    def route(self, batches: Sequence[Messages], caller: int = NOBODY) -> list[Messages]:
        """Deliver or post the messages and all that follow. Return those for the caller's slot."""
        pending = deque(batches)
        for_caller = []
        while pending:
            for slot, batch in _by_host(pending.popleft()):
                if slot == HERE:
                    self._observer.message(batch.kind, "out", "sent", len(batch), 0)
                    self._observer.message(batch.kind, "in", "received", len(batch), 0)
                    pending += self.core.deliver(batch)
                elif slot == caller:
                    for_caller.append(batch)
                else:
                    self.outbox.post(slot, batch)
        return for_caller

    async def exchange(
        self, host: str, batches: list[Messages], callee: bytes | None = None
    ) -> int:
        """Send one envelope and take in the response. Return the responder's slot, or NOBODY.

        Without a `callee` it is a greeting, to whoever is at the address.
        """
        probe = self._reach.wants_probe(is_greeting=callee is None)
        request = self.codec.encode(batches, not self._reach.is_reached, probe)
        started = time.perf_counter()
        outcome = "failed"
        try:
            patience = self._patience_seconds + len(request) / _SLOWEST_BYTES_PER_SECOND
            async with asyncio.timeout(patience):
                send = self._transport.exchange
                response, member = await self.seal.call(send, host, callee or b"", request)
            self._observer.send_seconds(time.perf_counter() - started)
            envelope = self.codec.decode(response, member)
            outcome = "sent"
        except Refused as refusal:
            self.refused(refusal, host)
            if refusal.reason is Reason.MEMBER:
                self._reach.unlisted_by = _party(refusal, host)
            return NOBODY
        except OSError as error:
            _log.debug("No answer from %s: %r", host, error)
            return NOBODY
        finally:
            self._count(batches, "out", outcome, len(request) + SEAL_BYTES)
        if envelope.slot != HERE:
            self._reach.answered()
        self.route(self._deliver(envelope, len(response) + SEAL_BYTES))
        return envelope.slot

    @property
    def limit(self) -> int:
        """The most bytes in a request or a response."""
        return self.codec.limit

    def admit(self, header: bytes) -> None:
        """Raise Refused for a stranger's request."""
        self.seal.recognise(header)

    def answer(self, request: bytes) -> bytes:
        """Take in a request. What follows for its sender rides back in the response."""
        return self.seal.respond(request, self._answer)

    def refused(self, refusal: Refused, address: str) -> None:
        """Count a refusal, and explain the first of its kind for each member."""
        reason = refusal.reason
        self._observer.refused(reason.value)
        case = reason, refusal.member if len(self._explained) < _MAX_EXPLAINED else ""
        if case not in self._explained:
            self._explained.add(case)
            level = logging.INFO if reason is Reason.STALE else logging.WARNING
            text = "Gossip with %s was refused: %s. (Said once.)"
            _log.log(level, text, _party(refusal, address), ADVICE[reason])

    def _answer(self, request: bytes, member: bytes) -> bytes:
        envelope = self.codec.decode(request, member)
        if envelope.slot != HERE:
            self._reach.reached()
            if envelope.probe > HERE:
                first = np.zeros(1, np.int64)
                self.route([self._views.greet(first, first + (envelope.probe << NODE_BITS))])
        following = self._deliver(envelope, len(request) + SEAL_BYTES)
        batches, overflow = self.codec.fill(self.route(following, envelope.slot))
        self.route(overflow)
        response = self.codec.encode(batches)
        self._count(batches, "out", "sent", len(response) + SEAL_BYTES)
        return response

    def _deliver(self, envelope: Envelope, nbytes: int) -> list[Messages]:
        if envelope.slot == HERE:  # A join name led back to this process.
            return []
        batches = envelope.batches
        if envelope.generation != self.codec.membership.generation:
            batches = [batch for batch in batches if batch.kind in self._timeless_kinds]
            foreign = [b for b in envelope.batches if b.kind not in self._timeless_kinds]
            if foreign:
                self._count(foreign, "in", "refused")
                nbytes -= sum(map(self.codec.size, foreign))
                self.refused(Refused(Reason.GENERATION), self._directory.label(envelope.slot) or "")
        if self._quota:
            batches = list(self._ration(self._quota, envelope.slot, batches))
        self._count(batches, "in", "received", nbytes)
        return [following for batch in batches for following in self.core.deliver(batch)]

    def _ration(self, quota: Quota, slot: int, batches: list[Messages]) -> Iterator[Messages]:
        for batch in batches:
            if (heard := quota.take(slot, batch.kind, len(batch))) < len(batch):
                self._count([batch[heard:]], "in", "refused")
            if heard:
                yield batch[:heard]

    async def _send(self, slot: int, batches: list[Messages]) -> bool:
        host, member = self._directory.locate(slot)
        if host is None:
            self._drop(batches)
            return False
        if await self.exchange(host, batches, member) == NOBODY:
            self._directory.doubt(slot)
            return False
        return True

    def _drop(self, batches: list[Messages]) -> None:
        self._count(batches, "out", "dropped")

    def _count(
        self, batches: list[Messages], direction: str, outcome: str, envelope_bytes: int = 0
    ) -> None:
        """The first batch bears the envelope's own bytes, which are mostly a view's addresses."""
        sizes = list(map(self.codec.size, batches))
        extra = max(0, envelope_bytes - sum(sizes))
        for batch, size in zip(batches, sizes, strict=True):
            self._observer.message(batch.kind, direction, outcome, len(batch), size + extra)
            extra = 0


def _party(refusal: Refused, address: str) -> str:
    return f"{refusal.member} at {address}" if refusal.member else address


def _by_host(batch: Messages) -> Iterator[tuple[int, Messages]]:
    slots = batch.receivers >> NODE_BITS
    distinct = set(slots.tolist())
    for slot in distinct - {NOBODY}:
        yield slot, batch if len(distinct) == 1 else batch[(slots == slot).nonzero()[0]]
