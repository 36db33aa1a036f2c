import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sampler.messages import NOBODY, Messages
from sampler.views import MAX_AGE, Views

SIZE = 5
entries = st.lists(
    st.tuples(st.sampled_from([NOBODY, *range(9), 2**40 - 1]), st.integers(0, 255)),
    min_size=SIZE,
    max_size=SIZE,
)


def view_from(sender, pairs, receiver=0):
    peers, ages = zip(*pairs, strict=True)
    body = {"peers": np.array([peers]), "ages": np.array([ages], np.uint8)}
    return Messages("view", np.array([sender]), np.array([receiver]), body)


def contents(views):
    body = views.greet(np.array([0]), np.array([1])).body
    pairs = zip(body["peers"][0].tolist(), body["ages"][0].tolist(), strict=True)
    return {peer: age for peer, age in pairs if peer != NOBODY}


def plain_merge(own, sender, pairs):
    """Every candidate at its lowest age."""
    heard = [
        (peer, max(age + 1, int(1.5 * math.log2(place + 2))))
        for place, (peer, age) in enumerate(pairs)
    ]
    freshest = {}
    for peer, age in [*own.items(), *heard, (sender, 0)]:
        if peer not in (0, NOBODY) and age < MAX_AGE:
            freshest[peer] = min(age, freshest.get(peer, age))
    return freshest


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(1, 9), entries), max_size=4))
def test_a_merge_keeps_the_freshest_distinct_entries_other_than_ones_own(exchanges):
    views = Views(1, np.random.default_rng(0), SIZE)
    for sender, pairs in exchanges:
        before = contents(views)
        (reply,) = views.deliver(view_from(sender, pairs))
        candidates, after = plain_merge(before, sender, pairs), contents(views)
        assert after.items() <= candidates.items()
        assert list(after.values()) == sorted(candidates.values())[:SIZE]
        assert set(reply.body["peers"][0].tolist()) - {NOBODY} == set(before)


def test_ties_are_broken_at_random():
    views = Views(4000, np.random.default_rng(0), 2)
    views.introduce(np.arange(4000), np.tile(np.arange(5000, 5004), (4000, 1)))
    assert np.ptp(np.bincount(views.entries.ravel() - 5000)) < 800


def test_two_views_for_one_node_both_count():
    views = Views(1, np.random.default_rng(0), SIZE)
    nobody = [(NOBODY, 0)] * SIZE
    (replies,) = views.deliver(Messages.join([view_from(7, nobody), view_from(8, nobody)]))
    assert set(views.peers(0)) == set(replies.receivers) == {7, 8}


def test_the_dead_expire_although_the_living_keep_telling_each_other_of_them():
    views = Views(3, np.random.default_rng(0))
    everyone = np.arange(3)
    views.introduce(everyone, np.tile([0, 1, 2, 77], (3, 1)))
    for _ in range(MAX_AGE):
        (opened,) = views.tick(everyone)
        for replies in views.deliver(opened[opened.receivers < 3]):
            views.deliver(replies)
    assert [sorted(views.peers(node)) for node in everyone] == [[1, 2], [0, 2], [0, 1]]


def test_a_node_left_alone_keeps_trying_a_lost_peer():
    views = Views(1, np.random.default_rng(0))
    views.introduce(np.array([0]), np.array([[77]]))
    targets = [views.tick(np.array([0]))[0].receivers[0] for _ in range(3 * MAX_AGE)]
    assert set(targets) == {77}
    assert not len(views.peers(0))


def test_a_small_network_meets_its_members_about_equally_often():
    views, everyone = Views(8, np.random.default_rng(0)), np.arange(8)
    views.introduce(everyone, np.tile(everyone, (8, 1)))
    meetings = np.zeros((8, 8), int)
    for _ in range(70):
        (opened,) = views.tick(everyone)
        meetings[opened.senders, opened.receivers] += 1
        views.deliver(*views.deliver(opened))
    assert np.abs(meetings[~np.eye(8, dtype=bool)] - 10).max() <= 3
