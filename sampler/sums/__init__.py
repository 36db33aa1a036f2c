"""Secure sums: vectors are added up, and nobody sees one of them. No I/O, no clock, no ML.

A giver hides its vector under a keystream and sends this share to a collector. The collector adds
shares up and passes the sum to an opener, who alone can take the keystreams off. So the collector
knows who gave and sees only noise, and the opener sees the sum and not who gave. A lost share is
simply absent, so nothing has to be recovered. docs/protocol.md has the messages.
"""

from sampler.sums.adding import MAX_GIVERS, Sums, Totals
from sampler.sums.cipher import Cipher, NoCipher, X25519Cipher
from sampler.sums.named import MemberCipher
from sampler.sums.roles import CALL_PERIODS, TERM_PERIODS, Roles

__all__ = [
    "CALL_PERIODS",
    "MAX_GIVERS",
    "TERM_PERIODS",
    "Cipher",
    "MemberCipher",
    "NoCipher",
    "Roles",
    "Sums",
    "Totals",
    "X25519Cipher",
]
