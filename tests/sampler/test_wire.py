import tracemalloc
from contextlib import suppress
from types import SimpleNamespace

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sampler.addresses import Address
from sampler.directory import NODE_BITS, Directory
from sampler.messages import NOBODY, Field, Messages
from sampler.refusals import Reason, Refused
from sampler.sealing import Keyring
from sampler.wire import MAX_HOSTS_PER_ENVELOPE, Codec, Membership
from tests.sampler.fakes import KEY

LAYOUTS = {
    "view": {"peers": Field(np.dtype("i8"), (4,))},
    "model": {"weights": Field(np.dtype("f2"), (2, 3)), "none": Field(np.dtype("f8"), (0,))},
}
ENVELOPE = {
    "cluster": "c",
    "schema": b"s",
    "generation": 3,
    "hosts": "a:1 x:2 b:1",
    "messages": {
        "view": {
            "from": (5).to_bytes(4, "little"),
            "to": (11).to_bytes(4, "little"),
            "peers": np.array([1 << 22 | 9, 2 << 22 | 1, 2 << 22 | 10, 2**32 - 1], "<u4").tobytes(),
        }
    },
}


def end(name):
    directory = Directory(Address.parse(name))
    core = SimpleNamespace(count=10, layouts=LAYOUTS)
    return Codec(core, directory, Membership("c", b"s", 3)), directory


def views(peers):
    nodes = np.zeros(len(peers), np.int64)
    return Messages("view", nodes, nodes + (1 << NODE_BITS), {"peers": peers})


def reason_for(plain):
    with pytest.raises(Refused) as refusal:
        end("b:1")[0].decode(plain)
    return refusal.value.reason


def test_an_envelope_written_from_the_specification_is_read():
    codec, directory = end("b:1")
    slot, generation, [batch], _ = codec.decode(msgpack.packb(ENVELOPE))
    assert (directory.name(slot), generation) == ("a:1", 3)
    assert (directory.describe(batch.senders), batch.receivers.tolist()) == (["a:1/5"], [1])
    assert directory.describe(batch.body["peers"][0]) == ["x:2/9", "b:1/1"]
    assert batch.body["peers"][0, 1:].tolist() == [1, NOBODY, NOBODY]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.sampled_from(["a:1", "a:1/3", "b:1/2", "x:1", "y:2/4194303"]), max_size=4))
def test_messages_mean_the_same_at_the_other_end(peers):
    (here, ours), (there, theirs) = end("a:1"), end("b:1")
    ids = np.append(ours.ids(peers), [NOBODY] * (4 - len(peers))).astype(np.int64)
    weights = np.arange(12, dtype="f2").reshape(2, 2, 3)
    body = {"weights": weights, "none": np.zeros((2, 0))}
    models = Messages("model", np.array([3, 4]), ours.ids(["b:1/7", "b:1"]), body)
    view, model = there.decode(here.encode([views(ids[None]), models])).batches
    assert theirs.describe(view.body["peers"][0]) == peers
    assert theirs.describe(model.senders) == ["a:1/3", "a:1/4"]
    assert model.receivers.tolist() == [7, 0]
    np.testing.assert_array_equal(model.body["weights"], weights, strict=True)


def test_the_fullest_envelope_is_within_the_limit():
    (here, ours), (there, _) = end("a:1"), end("b:1")
    longest = ours.ids(f"{f'{n:062}.' * 3}{'a' * 60}:65535" for n in range(2000))
    batch = views(np.resize(longest, (100_000, 4)))
    [taken], [rest] = here.fill([batch[:10], batch[10:]])
    assert len(taken) + len(rest) == len(batch)
    plain = here.encode([taken])
    assert len(Keyring([KEY]).seal(plain)) <= there.limit
    known = set(there.decode(plain).batches[0].body["peers"].ravel().tolist()) - {NOBODY}
    assert len(known) == MAX_HOSTS_PER_ENVELOPE - 1


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"cluster": "other"}, Reason.CLUSTER),
        ({"schema": b"other"}, Reason.SCHEMA),
        ({"generation": 3.0}, Reason.MALFORMED),
        ({"hosts": ""}, Reason.MALFORMED),
        ({"hosts": "a:1 x:1/path?"}, Reason.MALFORMED),
        ({"hosts": "0.0.0.0:1"}, Reason.MALFORMED),
        ({"hosts": " ".join(["a:1"] * 1024)}, Reason.MALFORMED),
        ({"messages": {"other": ENVELOPE["messages"]["view"]}}, Reason.MALFORMED),
        ({"messages": {"view": {"from": b"", "to": b"", "peers": b""}}}, Reason.MALFORMED),
        ({"messages": {"view": ENVELOPE["messages"]["view"] | {"to": b""}}}, Reason.MALFORMED),
    ],
)
def test_a_foreign_or_broken_envelope_is_refused(change, reason):
    assert reason_for(msgpack.packb(ENVELOPE | change)) is reason


def nested(depth):
    return {str(key): nested(depth - 1) for key in range(16)} if depth else {}


@pytest.mark.parametrize(
    "plain",
    [msgpack.packb([[]] * 2**20), msgpack.packb(nested(4)), b"\x81\xa1a" * 10**5, b"\xc6\xff\xff"],
    ids=["arrays", "maps", "deep", "long"],
)
def test_countless_containers_take_no_memory(plain):
    tracemalloc.start()
    reason = reason_for(plain)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (reason, peak < 2**20) == (Reason.MALFORMED, True)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.integers(0, 110), st.integers(0, 3), st.binary(max_size=4))
def test_a_damaged_envelope_is_refused_or_has_the_layout(place, cut, inserted):
    plain = msgpack.packb(ENVELOPE)
    with suppress(Refused):
        for batch in end("b:1")[0].decode(plain[:place] + inserted + plain[place + cut :]).batches:
            assert batch.body["peers"].shape == (len(batch), 4)
            assert 0 <= batch.receivers.min() <= batch.receivers.max() < 10
