import asyncio
import re
from contextlib import AsyncExitStack

import numpy as np
import pytest

from sampler import outbox, sealing
from sampler.addresses import Address
from sampler.refusals import Refused
from sampler.service import Service
from sampler.views import Views
from sampler.wire import Membership
from tests.manual import example
from tests.sampler.fakes import KEY, OTHER_KEY, Network, Tally
from tests.waiting import until

PERIOD = 0.005
OURS = Membership("ours", b"schema")


def host(number):
    return f"10.0.0.{number}:1"


@pytest.fixture
def network():
    return Network()


@pytest.fixture
async def start(network):
    async with AsyncExitStack() as stack:

        async def start(number, *join, count=1, keys=(KEY,), membership=OURS, **options):
            views = Views(count, np.random.default_rng(number))
            service = Service(
                views,
                views,
                keys,
                membership,
                listen=Address.parse(host(number)),
                join=[Address.parse(name) for name in join],
                period=PERIOD,
                transport=network.transport(),
                **options,
            )
            return await stack.enter_async_context(service)

        yield start


async def cycles(service, count):
    goal = service.timer.cycles + count
    await until(lambda: service.timer.cycles >= goal)


async def test_nodes_start_in_any_order(start):
    early = await start(2, host(1))
    await start(3, host(2))
    await cycles(early, 20)
    seed = await start(1)
    await until(lambda: set(seed.peers()) == {host(2), host(3)})


async def test_a_name_is_resolved_again_and_every_address_is_used(start, network):
    joiner = await start(1, "seeds:1")
    await cycles(joiner, 5)
    for number in range(2, 7):
        await start(number)
    network.names["seeds"] = [f"10.0.0.{number}" for number in range(1, 7)]
    await until(lambda: len(joiner.peers()) == 5)
    assert network.requests[host(1), host(1)] == 0


async def test_a_node_is_not_its_own_peer_under_another_name(start, network):
    service = await start(1, host(1), advertise=Address("public", 1))
    await cycles(service, 20)
    assert (service.peers(), network.requests.total()) == ([], 1)


@pytest.mark.parametrize("advertise", [None, Address("public", 1)])
async def test_a_node_that_joins_only_itself_reports_no_trouble(start, advertise, caplog):
    caplog.set_level("INFO")
    await cycles(await start(1, host(1), advertise=advertise), 20)
    assert caplog.text.count("is this node") == 1
    assert "No peer" not in caplog.text


async def test_a_silent_join_address_is_reported_until_it_answers(start, caplog):
    caplog.set_level("INFO")
    await cycles(await start(2, host(1), "unknown:1"), 20)
    assert caplog.text.count("No peer") == 2
    await start(1)
    await until(lambda: f"Reached {host(1)}" in caplog.text)


async def test_a_join_address_is_greeted_only_while_it_is_not_in_the_view(start, caplog):
    caplog.set_level("INFO")
    seed, tally = await start(1), Tally()
    joiner = await start(2, host(1), observer=tally)
    await cycles(joiner, 100)
    assert tally.messages["view", "out", "sent"] <= joiner.timer.cycles + 1  # The first greeting.
    await seed.__aexit__()
    await until(lambda: f"No peer at {host(1)}" in caplog.text)


async def test_a_partition_heals_although_the_join_address_is_gone(start, network):
    services = [await start(number, host(1)) for number in range(1, 8)]
    await until(lambda: all(len(service.peers()) == 6 for service in services))
    await services[0].__aexit__()
    network.side = {host(2), host(3), host(4)}
    await until(lambda: {*services[1].peers()} <= network.side and len(services[6].peers()) == 2)
    await cycles(services[1], 20)
    network.side = set()
    await until(lambda: all(len(service.peers()) == 5 for service in services[1:]))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"keys": [OTHER_KEY]}, "key"),
        ({"membership": Membership("theirs", b"schema")}, "cluster"),
        ({"membership": Membership("ours", b"other")}, "schema"),
    ],
)
async def test_a_stranger_is_refused_counted_and_explained_once(start, options, reason, caplog):
    ours, theirs = Tally(), Tally()
    member = await start(1, observer=ours)
    stranger = await start(2, host(1), observer=theirs, **options)
    await until(lambda: theirs.refusals[reason] >= 3)
    assert ours.refusals == theirs.refusals == {reason: theirs.refusals[reason]}
    assert (member.peers(), stranger.peers()) == ([], [])
    assert len(caplog.messages) == 2
    assert all(" differ; " in message for message in caplog.messages)


async def test_another_version_is_refused_and_explained(start, network, caplog):
    await start(1, observer=(tally := Tally()))
    sender = network.transport()
    sender.own = host(2)
    with pytest.raises(Refused, match="versions differ"):
        await sender.exchange(host(1), b"GL" + bytes([sealing.VERSION + 1]) + bytes(99))
    assert tally.refusals == {"version": 1}
    assert "same release" in caplog.text


async def test_a_hung_peer_gets_one_request_and_delays_nobody(start, network):
    first = await start(1)
    others = [await start(2, host(1)), await start(3, host(1))]
    await until(lambda: len(first.peers()) == 2)
    network.hung.add(host(3))
    network.requests.clear()
    await until(lambda: network.requests[host(1), host(2)] >= 20)
    assert 1 <= network.requests[host(1), host(3)] <= 3
    assert host(1) in others[0].peers()


async def test_hung_peers_cannot_starve_a_healthy_one(start, network, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_HOSTS_IN_FLIGHT", 2)
    service, _ = await start(1), await start(2)
    network.hung = {host(number) for number in range(3, 7)}
    tasks = len(asyncio.all_tasks())
    service.views.introduce(np.arange(1), service.directory.ids([*network.hung, host(2)])[None])
    await until(lambda: network.requests[host(1), host(2)] >= 5)
    assert sum(not task.cancelling() for task in asyncio.all_tasks()) <= tasks + 5


async def test_messages_for_one_host_share_a_request(start, network):
    tally = Tally()
    first = await start(1, count=400, observer=tally)
    await start(2, host(1), count=400)
    await until(lambda: all(host(2) in " ".join(first.peers(node)) for node in range(0, 400, 20)))
    assert network.requests[host(1), host(1)] == 0
    assert network.requests[host(1), host(2)] <= 8 * (first.timer.cycles + 1)
    assert tally.messages["view", "out", "sent"] >= 400 * (first.timer.cycles - 2)


async def test_replies_ride_in_the_response(start, network):
    async def never(cycle):
        await asyncio.Event().wait()

    silent, tally = await start(1, gate=never), Tally()
    await start(2, host(1), observer=tally)
    await until(lambda: tally.messages["view-reply", "in", "received"] >= 5)
    assert silent.peers() == [host(2)]
    replies = tally.messages["view-reply", "in", "received"]
    assert network.requests[host(1), host(2)] < replies  # It dials only to probe.


async def test_hosts_that_nobody_refers_to_are_forgotten(start):
    service = await start(1)
    service.directory.ids(f"gone-{number}:1" for number in range(1000))
    await until(lambda: len(service.directory) == 1)


async def test_a_crashed_loop_is_not_silent(start, caplog):
    service = await start(1)
    await cycles(service, 1)
    assert service.timer.is_ticking
    service.views.tick = lambda nodes: 1 / 0
    with pytest.raises(ZeroDivisionError):
        await service.tasks.watch()
    assert not service.timer.is_ticking
    assert "ZeroDivisionError" in caplog.text


def test_the_manuals_example_runs(capsys):
    exec(example("python.md", "Peer sampling alone"), {})
    assert re.fullmatch(r"127\.0\.0\.1:\d+\n", capsys.readouterr().out)
