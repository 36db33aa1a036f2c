import pytest

from sampler.addresses import Address
from tests.sampler.clusters import cycles, heard, host, roster, starter
from tests.sampler.fakes import KEY, Network
from tests.waiting import until


@pytest.fixture
def network():
    return Network()


@pytest.fixture
async def start(network):
    async with starter(network) as start:
        yield start


@pytest.mark.parametrize("named", [False, True])
async def test_a_guest_hears_broadcasts_once_each_and_is_in_no_view(start, named):
    keys = [roster(name) if named else [KEY] for name in ("ann", "bob", "cy")]
    hosts = [await start(1, keys=keys[0]), await start(2, 1, keys=keys[1])]
    guest = await start(None, 1, keys=keys[2])
    await until(lambda: len(guest.peers()) == 2)
    await until(lambda: all(heard(guest, "news", peer) >= 20 for peer in guest.peers()))
    assert sum(guest.core.heard.values()) <= sum(open_.timer.cycles + 1 for open_ in hosts)
    for open_ in hosts:
        assert len(open_.peers()) == len(open_.guests()) == 1
        assert not open_.tally.refusals
        assert not open_.tally.messages["news", "out", "dropped"]
    assert not named or hosts[0].guests() == ["cy"]


async def test_guests_with_one_private_address_are_told_apart(start, network):
    seed = await start(1)
    network.closed = {host(2), host(3)}
    for number in (2, 3):
        await start(number, 1, advertise=Address("192.168.0.2", 1))
    await until(lambda: len(seed.guests()) == 2)
    assert seed.peers() == []


async def test_a_listener_finds_out_whether_it_can_be_dialled(start, network, caplog):
    caplog.set_level("INFO")
    network.closed = {host(2)}
    seed, node = await start(1), await start(2, 1)
    await until(lambda: node.reach.dials_only)
    assert caplog.text.count(f"Nobody can dial this node at {host(2)}") == 1
    assert (seed.peers(), node.peers()) == ([], [host(1)])

    network.closed = set()
    await until(lambda: seed.peers() == [host(2)] and not node.reach.dials_only)
    assert "Others can dial this node now" in caplog.text

    network.closed = {host(2)}
    await until(lambda: seed.peers() == [] and node.reach.dials_only)


async def test_an_outage_makes_no_guest(start, network):
    await start(1, period=0.001)
    node = await start(2, 1, period=0.001)
    await until(lambda: node.reach.is_reached)
    node.reach._patience = 16
    network.side = {host(2)}
    await cycles(node, 50)
    assert node.reach.is_reached


async def test_each_node_of_a_guest_keeps_other_hosts_in_its_view(start):
    await start(1)
    guest = await start(None, 1, count=60)
    await cycles(guest, 50)
    await until(lambda: all(guest.peers(node) == [host(1)] for node in range(60)))
