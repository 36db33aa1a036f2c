from hashlib import blake2b

import pytest
from nacl.bindings import crypto_aead_chacha20poly1305_ietf_decrypt as decrypt

from sampler.refusals import Reason, Refused
from sampler.sealing import Keyring
from tests.sampler.fakes import KEY, OTHER_KEY


def reason_for(keyring, sealed):
    with pytest.raises(Refused) as refusal:
        keyring.open(sealed)
    return refusal.value.reason


def test_the_format_is_the_documented_one():
    sealed = Keyring([KEY]).seal(b"secret")
    digest = blake2b(sealed[:27], key=KEY, digest_size=48).digest()
    assert (sealed[:3], sealed[27:43]) == (b"GL\x02", digest[32:48])
    assert decrypt(sealed[43:], None, bytes(12), digest[:32]) == b"secret"


def test_equal_messages_are_sealed_differently():
    keyring = Keyring([KEY])
    assert keyring.seal(b"secret")[43:] != keyring.seal(b"secret")[43:]


def test_the_first_key_seals_and_any_opens():
    sealed = Keyring([KEY, OTHER_KEY]).seal(b"secret")
    assert Keyring([OTHER_KEY, KEY]).open(sealed) == b"secret"
    assert reason_for(Keyring([OTHER_KEY]), sealed) is Reason.KEY


def test_every_changed_or_missing_byte_is_noticed():
    keyring = Keyring([KEY])
    sealed = keyring.seal(b"secret")
    for place in range(len(sealed)):
        changed = sealed[:place] + bytes([sealed[place] ^ 2]) + sealed[place + 1 :]
        assert (reason_for(keyring, changed) is Reason.VERSION) == (place == 2)
        assert reason_for(keyring, sealed[:place]) is Reason.MALFORMED


@pytest.mark.parametrize("keys", [[], [b""], [KEY, b"short"]])
def test_there_is_no_default_or_weak_key(keys):
    with pytest.raises(ValueError, match="32 random bytes"):
        Keyring(keys)
