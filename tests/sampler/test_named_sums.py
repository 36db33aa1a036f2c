"""What a collector that is a listed member cannot make of others' shares."""

import os

import numpy as np
import pytest

from sampler.directory import NODE_BITS
from sampler.members import Roster, public_key_of
from sampler.messages import Messages
from sampler.sums import MemberCipher, Roles, named
from sampler.views import Views

PRIVATE = {name: os.urandom(32) for name in ("opener", "collector", "ann", "bob")}
LISTED = {name: public_key_of(key) for name, key in PRIVATE.items()}


def cipher(name):
    return MemberCipher(Roster(PRIVATE[name], LISTED), min_batch=2)


def key_of(cipher):
    return np.frombuffer(cipher.public_key, np.uint8)[None]


def share(giver, opener, rows=1):
    vector = np.array([[7, 0]], np.int32)
    return cipher(giver).hide(vector, key_of(opener), np.array([rows])), vector[0]


def opened(opener, *shares):
    total = np.sum([vector for _, vector in shares], axis=0, dtype=np.int32)
    is_sound = opener.reveal(total, np.concatenate([tag for tag, _ in shares]))
    return total[0] if is_sound and total[1] == 0 else None


@pytest.fixture
def opener():
    return cipher("opener")


def test_a_sum_opens_once_and_for_its_opener_alone(opener):
    shares = [share(name, opener) for name in ("ann", "bob", "collector")]
    assert opened(cipher("collector"), *shares) is None
    assert opened(cipher("opener"), *shares) is None  # After a restart.
    assert opened(opener, *shares) == 21
    assert opened(opener, *shares) is None


def test_a_collector_cannot_pad_a_sum_to_single_out_a_row(opener):
    assert opened(opener, share("ann", opener), share("collector", opener, rows=1000)) is None
    crowd = [share("collector", opener) for _ in range(5)]
    assert opened(opener, share("ann", opener), *crowd) is None

    tag, vector = share("collector", opener)
    posing = np.frombuffer(LISTED["bob"][:9] + tag.tobytes()[9:], np.uint8)[None], vector
    assert opened(opener, share("ann", opener), share("collector", opener), posing) is None

    tag, vector = share("ann", opener)
    inflated = tag.copy()
    inflated[0, 9] = 2
    assert opened(opener, (inflated, vector), share("collector", opener, rows=2)) is None


def test_forgetting_old_tags_opens_none_again(opener, monkeypatch):
    monkeypatch.setattr(named, "_TAGS_AN_EPOCH", 3)
    sums = []
    for _ in range(4):
        sums.append([share(name, opener) for name in ("ann", "bob", "collector")])
        assert opened(opener, *sums[-1]) == 21
    assert [opened(opener, *shares) for shares in sums] == [None] * 4


@pytest.mark.parametrize(
    ("named_opener", "owner", "is_followed"),
    [("opener", "opener", True), ("opener", "collector", False), ("collector", "collector", False)],
)
def test_a_call_is_followed_only_with_another_members_key(named_opener, owner, is_followed):
    roster, rng, node = Roster(PRIVATE["ann"], LISTED), np.random.default_rng(0), np.arange(1)
    ids = {name: node + (roster.numbers[key[:9]] << NODE_BITS) for name, key in LISTED.items()}
    roles = Roles(Views(1, rng), MemberCipher(roster, 2), rng)
    body = {"peers": ids[named_opener][None], "key": key_of(cipher(owner))}
    body |= {"ticket": np.zeros(1, np.uint32), "topics": np.ones(1, np.uint8)}
    roles.deliver(Messages("call", ids["collector"], node, body))
    assert roles.answer(node).body["topics"].any() == is_followed
