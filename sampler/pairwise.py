"""Sealing between two named members, so that no third can read, forge or replay a message.

The keys come from libsodium's `crypto_kx`. Replays are stopped as in ACME (RFC 8555, 6.5), which
needs no clock: each response brings a ticket, and a request is taken only with an unused one. A
response is bound to its request. A caller that has no ticket knocks, with a bare salt, and so also
learns which member is at an address.
"""

import os
from collections import defaultdict, deque
from contextlib import suppress
from hashlib import blake2b

from sampler import sealing
from sampler.members import ID_BYTES, Member, Roster
from sampler.refusals import Reason, Refused
from sampler.sealing import PREFIX_BYTES, SALTED_BYTES, Answer, Send

_TICKET_BYTES = 16
_OPEN_TICKETS = 16  # For one member, which may call from several processes or by several names.
_HELD_TICKETS = 4096


class Pairwise:
    """A `Seal` for the members of a roster."""

    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._held: dict[str, tuple[bytes, bytes]] = {}  # By address: the member and its ticket.
        self._issued: defaultdict[bytes, deque[bytes]] = defaultdict(
            lambda: deque(maxlen=_OPEN_TICKETS)
        )
        # Anybody can knock, so all knocks get the same ticket, and cannot push the others out.
        self._spare: defaultdict[bytes, bytes] = defaultdict(lambda: os.urandom(_TICKET_BYTES))

    async def call(self, send: Send, host: str, callee: bytes, plain: bytes) -> tuple[bytes, bytes]:
        if held := self._held.pop(host, None):
            with suppress(_Outdated):
                return await self._request(send, host, callee, plain, *held)
        knock = self._salted()
        try:
            member, ticket, _ = self._open_response(knock, await send(host, knock))
            return await self._request(send, host, callee, plain, member, ticket)
        except _Outdated as error:
            raise ConnectionError(f"{host} is not the member that it was") from error
        except Refused as refusal:
            expected = self._roster.name(callee) if callee else ""
            raise Refused(refusal.reason, refusal.member or expected) from refusal

    def recognise(self, header: bytes) -> bytes:
        member = self._sender(header)
        return _secret(member, member.called[0], header)

    def respond(self, request: bytes, answer: Answer) -> bytes:
        member = self._sender(request)
        if len(request) == SALTED_BYTES:
            plain = self._spare[member.id]
        else:
            opened = sealing.decrypt(self.recognise(request), request)
            self._redeem(member, opened[:_TICKET_BYTES])
            try:
                plain = answer(opened[_TICKET_BYTES:], member.id)
            except Refused as refusal:
                raise Refused(refusal.reason, member.name) from refusal
            self._issued[member.id].append(ticket := os.urandom(_TICKET_BYTES))
            plain = ticket + plain
        return sealing.encrypt(_bound(member.called[1], request), self._salted(), plain)

    async def _request(
        self, send: Send, host: str, callee: bytes, plain: bytes, found: bytes, ticket: bytes
    ) -> tuple[bytes, bytes]:
        member = self._roster.members.get(found)
        if member is None or callee not in (found, b""):
            raise _Outdated
        request = sealing.encrypt(member.calling[0], self._salted(), ticket + plain)
        try:
            responder, ticket, plain = self._open_response(request, await send(host, request))
        except Refused as refusal:
            if refusal.reason in (Reason.STALE, Reason.IDENTITY):  # A restart, or a new tenant.
                raise _Outdated from refusal
            raise Refused(refusal.reason, refusal.member or member.name) from refusal
        if responder != found:
            raise Refused(Reason.IDENTITY, member.name)
        if len(self._held) >= _HELD_TICKETS:
            del self._held[next(iter(self._held))]
        self._held[host] = found, ticket
        return plain, found

    def _open_response(self, request: bytes, response: bytes) -> tuple[bytes, bytes, bytes]:
        """The responder's id, its ticket and the envelope."""
        try:
            member = self._sender(response)
        except Refused as refusal:  # From a caller's side, MEMBER means that it is not listed.
            reason = Reason.STRANGER if refusal.reason is Reason.MEMBER else refusal.reason
            raise Refused(reason, refusal.member) from None
        secret = _secret(member, _bound(member.calling[1], request), response)
        plain = sealing.decrypt(secret, response)
        return member.id, plain[:_TICKET_BYTES], plain[_TICKET_BYTES:]

    def _salted(self) -> bytes:
        return sealing.salted(sealing.PAIRWISE + self._roster.id)

    def _sender(self, sealed: bytes) -> Member:
        sealing.check_prefix(sealed, sealing.PAIRWISE, SALTED_BYTES)
        id_ = sealed[PREFIX_BYTES : PREFIX_BYTES + ID_BYTES]
        if member := self._roster.members.get(id_):
            return member
        raise Refused(Reason.MEMBER, self._roster.name(id_))

    def _redeem(self, member: Member, ticket: bytes) -> None:
        if ticket in self._issued[member.id]:
            self._issued[member.id].remove(ticket)
        elif ticket == self._spare[member.id]:
            del self._spare[member.id]
        else:
            raise Refused(Reason.STALE, member.name)


class _Outdated(Exception):
    """A ticket is of no use at the address that it came from."""


def _secret(member: Member, key: bytes, header: bytes) -> bytes:
    if secret := sealing.secret_of(key, header):
        return secret
    raise Refused(Reason.IDENTITY, member.name)


def _bound(key: bytes, request: bytes) -> bytes:
    """The key of the response to this request alone."""
    return blake2b(request[:SALTED_BYTES], key=key, digest_size=sealing.KEY_BYTES).digest()
