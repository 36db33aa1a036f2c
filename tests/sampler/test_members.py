import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sampler.members import Roster, public_key_of
from sampler.pairwise import Pairwise
from sampler.refusals import Refused
from sampler.sealing import PAIRWISE, SALTED_BYTES
from tests.sampler.clusters import LISTED, PRIVATE, cycles, heard, host, roster, starter
from tests.sampler.fakes import Network
from tests.waiting import until

ANN, BOB, CY = (f"{name}@{host(number)}" for number, name in enumerate(LISTED, 1))


@pytest.fixture
def network():
    return Network()


@pytest.fixture
async def start(network):
    async with starter(network) as start:
        yield start


@pytest.fixture
async def three(start):
    services = [await start(n, 1, keys=roster(name)) for n, name in enumerate(LISTED, 1)]
    await until(lambda: all(len(service.peers()) == 2 for service in services))
    return services


async def exchange(caller, callee, plain=b"secret"):
    """The requests and responses of one call."""
    recorded = []

    async def send(host, request):
        recorded.append((request, callee.respond(request, lambda plain, member: plain[::-1])))
        return recorded[-1][1]

    assert (await caller.call(send, "there:1", b"", plain))[0] == plain[::-1]
    return recorded


def refusal(seal, request):
    with pytest.raises(Refused) as caught:
        seal.respond(request, lambda plain, member: pytest.fail("it was taken"))
    return caught.value.reason, caught.value.member


async def test_members_find_each_other_by_name(three):
    assert sorted(three[0].peers()) == [BOB, CY]
    assert not any(service.tally.refusals for service in three)


async def test_a_request_is_taken_once_only_even_after_a_restart():
    ann, bob = Pairwise(roster("ann")), Pairwise(roster("bob"))
    _, (first, _) = await exchange(ann, bob)
    [(second, _)] = await exchange(ann, bob)
    for receiver in (bob, Pairwise(roster("bob"))):
        assert refusal(receiver, first) == refusal(receiver, second) == ("stale", "ann")
    await exchange(ann, Pairwise(roster("bob")))


async def test_an_old_response_is_not_taken_for_a_new_one():
    ann, bob = Pairwise(roster("ann")), Pairwise(roster("bob"))
    _, (_, old) = await exchange(ann, bob)

    async def replay(host, request):
        return old

    with pytest.raises(Refused, match="not sealed by"):
        await ann.call(replay, "there:1", b"", b"")


async def test_a_third_member_can_neither_read_nor_speak_for_another():
    ann, bob, cy = (Pairwise(roster(name)) for name in LISTED)
    _, (request, response) = await exchange(ann, bob)
    assert refusal(cy, request) == ("identity", "ann")
    assert refusal(ann, response) == ("identity", "bob")  # Nor can a message be turned round.

    impostor = roster("cy")
    impostor.id = roster("ann").id
    with pytest.raises(Refused, match="not sealed by"):
        await exchange(Pairwise(impostor), bob)


async def test_every_changed_byte_is_noticed():
    ann, bob = Pairwise(roster("ann")), Pairwise(roster("bob"))

    async def tamper(host, request):
        for place in range(len(request) if len(request) > SALTED_BYTES else 0):
            refusal(bob, request[:place] + bytes([request[place] ^ 1]) + request[place + 1 :])
        return bob.respond(request, lambda plain, member: plain)

    assert await ann.call(tamper, "there:1", b"", b"text") == (b"text", roster("bob").id)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.binary(min_size=16, max_size=80))
def test_a_listed_id_alone_opens_nothing(rest):
    assert refusal(Pairwise(roster("bob")), PAIRWISE + roster("ann").id + rest)[1] in ("ann", "")


async def test_a_member_cannot_name_another_as_the_sender(three):
    ann, _, cy = three
    cy.directory.name = lambda slot: f"{roster('bob').id.hex()}@{host(3)}"
    await until(lambda: ann.tally.refusals["malformed"])
    assert BOB in ann.peers()


async def test_hearsay_moves_no_address_that_works_and_a_members_own_word_does(three, start):
    ann, bob, _ = three
    ann.directory.slot(f"{roster('bob').id.hex()}@{host(3)}")
    assert BOB in ann.peers()
    await bob.__aexit__()
    await start(9, 3, keys=roster("bob"))
    await until(lambda: sorted(ann.peers()) == [f"bob@{host(9)}", CY])


async def test_a_member_that_poses_as_a_crowd_and_floods_counts_as_one(three, start):
    ann, _, cy = three
    await start(4, 1, keys=roster("cy"), period=0.001)
    cy.core.notes = 50
    ann.core.heard.clear()
    began = ann.timer.cycles
    await cycles(ann, 40)
    assert len(ann.peers()) == len({sender for _, sender in ann.core.heard}) == 2
    for kind in ("note", "news"):
        assert 20 <= heard(ann, kind, CY) <= ann.timer.cycles - began + 4
    assert ann.tally.messages["note", "in", "refused"] > 200


async def test_a_member_is_added_and_removed_while_all_run(three, start, caplog):
    ann, bob, cy = three
    four = LISTED | {"dee": public_key_of(PRIVATE["dee"])}
    dee = await start(4, 1, keys=roster("dee", four))
    await until(lambda: dee.removal)
    assert "Gossip with the key " in caplog.text

    for service in three:
        service.roster.update(four)
    await until(lambda: len(dee.peers()) == len(bob.peers()) == 3 and not dee.removal)

    del four["cy"]
    for service in (ann, bob, dee):
        service.roster.update(four)
    assert CY not in ann.peers()
    await until(lambda: cy.removal)
    assert "Gossip with cy at " in caplog.text
    assert not any(service.removal for service in (ann, bob, dee))


async def test_one_member_cannot_talk_another_into_being_removed(three):
    ann, _, cy = three
    cy.roster.update({"cy": LISTED["cy"]})
    await until(lambda: ann.tally.refusals["member"] > 20)
    assert not ann.removal


async def test_a_node_without_the_list_is_told_so(three, start):
    outsider = await start(4, 1)
    await until(lambda: outsider.tally.refusals["list"])


@pytest.mark.parametrize(
    ("key", "cause"), [(bytes(32), "no public key"), (LISTED["ann"], "same key")]
)
def test_a_weak_or_repeated_key_is_refused(key, cause):
    with pytest.raises(ValueError, match=cause):
        Roster(PRIVATE["ann"], LISTED | {"dee": key})
