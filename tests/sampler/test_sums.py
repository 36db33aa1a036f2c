"""Secure sums on their own, with the real cipher."""

from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sampler.messages import Messages
from sampler.sums import NoCipher, Roles, Sums, X25519Cipher, wide
from sampler.views import Views

COLLECTOR, OPENER = np.array([0]), 1


class Round:
    """Nodes 2 and up give to node 0, for node 1."""

    def __init__(self):
        self.cipher = X25519Cipher()
        self.sums = Sums("test", 200, 3, 8, self.cipher)

    def shares(self, givers, rows=1, opener=OPENER):
        givers = np.array(givers)
        key = np.tile(np.frombuffer(self.cipher.public_key, np.uint8), (len(givers), 1))
        body = {"peers": np.full((len(givers), 1), opener), "key": key}
        calls = Messages("call", 0 * givers, givers, body)
        vectors = np.outer(givers, [1, -1, 10**5]).astype(np.int32)
        return self.sums.give(calls, np.broadcast_to(rows, len(givers)), vectors)

    def closed(self, *batches):
        for batch in batches:
            self.sums.collect(batch)
        return self.sums.close(COLLECTOR)


def test_the_opener_gets_the_exact_sum_of_the_shares_that_arrived():
    one = Round()
    shares = one.shares(range(2, 20))
    (closed,) = one.closed(shares[:5], shares[9:])
    total = sum([*range(2, 7), *range(11, 20)])
    assert one.sums.open(closed).vectors.tolist() == [[total, -total, total * 10**5]]
    assert np.abs(closed.body["vector"][0, :2].astype(float)).max() > 1000


@pytest.mark.parametrize(
    ("rows", "covered"),
    [
        ([1] * 8, False),
        ([1] * 9, True),
        ([1000, 1], False),
        ([1000, 7], False),
        ([1000, 4, 4], True),
        ([8, 8], True),
        ([1000], False),
    ],
)
def test_every_giver_must_find_min_batch_rows_of_others(rows, covered):
    one = Round()
    assert bool(one.closed(one.shares(2 + np.arange(len(rows)), rows))) == covered


def test_a_giver_counts_once_however_often_it_gives():
    one = Round()
    assert not one.closed(one.shares([2, 3, 4] * 3), one.shares([2, 3, 4, 5, 6, 7, 8, 9]))
    (closed,) = one.closed(one.shares([10]))
    assert one.sums.open(closed).vectors[0, 0] == sum(range(2, 11))


def test_shares_for_two_openers_are_not_mixed_and_a_full_sum_takes_no_more():
    one = Round()
    assert not one.closed(one.shares(range(2, 8)), one.shares(range(8, 14), opener=99))
    (closed,) = one.closed(one.shares(range(100, 160)))
    assert one.sums.open(closed).vectors[0, 0] == sum(range(100, 132))


def test_a_spoiled_or_repeated_sum_comes_to_nothing():
    one = Round()
    (closed,) = one.closed(one.shares(range(2, 12)))
    one_less = replace(closed, body={**closed.body, "givers": closed.body["givers"] - 1})
    stranger = Round().sums
    assert not stranger.open(closed).vectors.any()
    assert one.sums.open(closed).vectors.any()
    assert not one.sums.open(Messages.join([closed, one_less])).vectors.any()


def collectors_by_period(count, periods):
    rng, nodes = np.random.default_rng(0), np.arange(count)
    views = Views(count, rng)
    views.introduce(nodes, rng.integers(count, size=(count, 20)))
    roles = Roles(views, NoCipher(), rng)
    for _ in range(periods):
        (exchange,) = views.tick(nodes)
        views.deliver(*views.deliver(exchange))
        roles.deliver(roles.introduce(exchange.senders, exchange.receivers))
        for calls in roles.tick(nodes, np.zeros(count, np.uint8)):
            roles.deliver(calls)
        calls = roles.answer(nodes)
        assert (calls.body["peers"][:, 0] != calls.senders).all()
        yield Counter(calls.senders.tolist())


def test_a_small_cluster_has_one_collector_at_a_time_and_takes_turns():
    periods = list(collectors_by_period(12, 400))
    assert np.mean([list(each.values()) == [12] for each in periods]) > 0.8
    turns = Counter(collector for each in periods for collector in each)
    assert max(turns.values()) < 400 / 3


def test_in_a_large_network_most_nodes_give_to_a_sum_that_is_covered():
    *_, groups = collectors_by_period(1000, 30)
    assert sum(size for size in groups.values() if size > 8) > 600


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.floats(-1e30, 1e30).filter(lambda x: not 0 < abs(x) < 1e-15), max_size=128))
def test_floats_of_any_size_add_up_exactly(numbers):
    digits = np.zeros((len(numbers), 12), np.int32)
    wide.add(digits, np.array(numbers, float), 5)
    (total,) = wide.integers(digits.sum(axis=0, dtype=np.int32)[None])
    assert Fraction(total, 2 ** (5 * wide.DIGIT_BITS)) == sum(map(Fraction, numbers))
