"""Lost packets and partitions, made by nftables in a namespace of the check's own."""

import subprocess

import pytest

from benchmarks.live import wait_until
from checks.faults.watching import keep_answering, learned

pytestmark = pytest.mark.usefixtures("own_network")

# All nodes share one address, so a packet's side is told by the group of the process that sent it.
GROUPS = (60_001, 60_002)


def filter_packets(*arriving):
    marking = "".join(f"meta skgid {group} meta mark set {group}; " for group in GROUPS)
    rules = f"""
        flush ruleset
        table inet faults {{
            chain out {{ type filter hook output priority 0; {marking} }}
            chain in {{ type filter hook input priority 0; {"".join(f"{r}; " for r in arriving)} }}
        }}"""
    subprocess.run(["nft", "-f", "-"], input=rules, text=True, check=True)


def ports(nodes):
    return f"{{ {', '.join(str(node.port) for node in nodes)} }}"


def knows_any(node, others):
    return bool({other.address for other in others} & set(node.get()["view"]))


def test_half_of_all_packets_are_lost(make_fleet):
    nodes = learned(make_fleet(6).start())
    lose = "numgen random mod 2 == 0 drop"
    filter_packets(f"tcp dport {ports(nodes)} {lose}", f"tcp sport {ports(nodes)} {lose}")
    aged = keep_answering(nodes, cycles=300)
    assert min(aged) >= 10, aged
    assert nodes[0].api.metric("gossiplearn_messages_total", outcome="failed") > 0
    filter_packets()
    wait_until(lambda: [node.get()["peers"] for node in nodes] == [5] * 6)
    keep_answering(nodes, seconds=8)  # Until the requests that hang have timed out.
    assert min(keep_answering(nodes, cycles=60)) >= 20


def test_a_long_partition_heals_without_the_join_address(make_fleet):
    fleet = make_fleet(9)
    for number in range(9):
        fleet.add({"group": GROUPS[number % 2]})
    seed, *nodes = learned(fleet.start())
    odd, even = nodes[::2], nodes[1::2]
    filter_packets(
        f"meta mark {GROUPS[0]} tcp dport {ports(odd)} drop",
        f"meta mark {GROUPS[1]} tcp dport {ports(even)} drop",
    )
    seed.kill()
    assert min(keep_answering(nodes, cycles=200)) >= 50
    assert not any(knows_any(node, odd) for node in even)
    assert not any(knows_any(node, even) for node in odd)

    filter_packets()
    healed_at = nodes[0].get()["cycles"]
    wait_until(
        lambda: all(knows_any(n, odd) for n in even) and all(knows_any(n, even) for n in odd)
    )
    assert nodes[0].get()["cycles"] - healed_at <= 30
    keep_answering(nodes, cycles=20)


def test_a_wildcard_listener_advertises_the_interface_that_leads_on(make_fleet):
    fleet = make_fleet(1)

    def advertised(port, join=None):
        node = fleet.add(listen=f":{port}", join=join)
        wait_until(node.is_serving)
        node.pass_cycles(2)
        assert f"advertised as {node.get()['address']}" in node.log.read_text()
        return node.get()["address"]

    assert advertised(1) == "127.0.0.1:1"
    commands = """
        link add outer type veth peer name inner
        address add 10.1.0.1/24 dev outer
        address add 10.2.0.1/24 dev inner
        link set outer up
        link set inner up
        route add default dev outer"""
    subprocess.run(["ip", "-batch", "-"], input=commands.strip(), text=True, check=True)
    assert advertised(2, "127.0.0.1:1") == "10.1.0.1:2"
    assert advertised(3, "10.2.0.1:2") == "10.2.0.1:3"
