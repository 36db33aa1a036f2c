"""Takes each message to its receiver: in this process directly, elsewhere in a sealed envelope."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Collection, Iterator, Sequence

from sampler.directory import HERE, NODE_BITS, Directory
from sampler.messages import NOBODY, Core, Messages
from sampler.observer import Observer
from sampler.outbox import Outbox
from sampler.refusals import ADVICE, Reason, Refused
from sampler.sealing import Keyring
from sampler.transport import Transport
from sampler.wire import Codec, Envelope, Membership

_log = logging.getLogger(__name__)

_SLOWEST_BYTES_PER_SECOND = 2**17  # A large envelope gets more time, at this rate.


class Router:
    """Stands between a core and a transport, whose Receiver it is."""

    def __init__(
        self,
        core: Core,
        directory: Directory,
        keyring: Keyring,
        membership: Membership,
        *,
        transport: Transport,
        observer: Observer,
        patience_seconds: float,
        timeless_kinds: Collection[str],
    ) -> None:
        self.core = core
        self.keyring = keyring
        self.codec = Codec(core, directory, membership)
        self.outbox = Outbox(self.codec, self._send, self._drop)
        self._directory = directory
        self._transport = transport
        self._observer = observer
        self._patience_seconds = patience_seconds
        self._timeless_kinds = timeless_kinds  # They pass between generations.
        self._explained: set[Reason] = set()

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

    async def exchange(self, host: str, batches: list[Messages]) -> int:
        """Send one envelope and take in the response. Return the responder's slot, or NOBODY."""
        request = self.keyring.seal(self.codec.encode(batches))
        started = time.perf_counter()
        outcome = "failed"
        try:
            patience = self._patience_seconds + len(request) / _SLOWEST_BYTES_PER_SECOND
            async with asyncio.timeout(patience):
                response = await self._transport.exchange(host, request)
            self._observer.send_seconds(time.perf_counter() - started)
            envelope = self._open(response)
            outcome = "sent"
        except Refused as refusal:
            self.refused(refusal.reason, host)
            return NOBODY
        except OSError as error:
            _log.debug("No answer from %s: %r", host, error)
            return NOBODY
        finally:
            self._count(batches, "out", outcome, len(request))
        self.route(self._deliver(envelope, len(response)))
        return envelope.slot

    @property
    def limit(self) -> int:
        """The most bytes in a request or a response."""
        return self.codec.limit

    def admit(self, header: bytes) -> None:
        """Raise Refused for a stranger's request."""
        self.keyring.recognise(header)

    def answer(self, request: bytes) -> bytes:
        """Take in a request. What follows for its sender rides back in the response."""
        envelope = self._open(request)
        following = self._deliver(envelope, len(request))
        batches, overflow = self.codec.fill(self.route(following, envelope.slot))
        self.route(overflow)
        response = self.keyring.seal(self.codec.encode(batches))
        self._count(batches, "out", "sent", len(response))
        return response

    def refused(self, reason: Reason, peer: str) -> None:
        """Count a refusal, and explain the first of its kind."""
        self._observer.refused(reason.value)
        if reason not in self._explained:
            self._explained.add(reason)
            _log.warning("Gossip with %s was refused: %s. (Said once.)", peer, ADVICE[reason])

    def _open(self, sealed: bytes) -> Envelope:
        return self.codec.decode(self.keyring.open(sealed))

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
                self.refused(Reason.GENERATION, self._directory.name(envelope.slot) or "a peer")
        self._count(batches, "in", "received", nbytes)
        return [following for batch in batches for following in self.core.deliver(batch)]

    async def _send(self, slot: int, batches: list[Messages]) -> bool:
        host = self._directory.name(slot)
        if host is None:
            self._drop(batches)
            return False
        return await self.exchange(host, batches) != NOBODY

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


def _by_host(batch: Messages) -> Iterator[tuple[int, Messages]]:
    slots = batch.receivers >> NODE_BITS
    distinct = set(slots.tolist())
    for slot in distinct - {NOBODY}:
        yield slot, batch if len(distinct) == 1 else batch[(slots == slot).nonzero()[0]]
