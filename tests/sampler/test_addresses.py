import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from yarl import URL

from sampler.addresses import Address, reachable_at, resolve


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("10.0.0.5:80", "10.0.0.5:80"),
        ("Node-1.Example.org", "node-1.example.org:7946"),
        ("project_node_1:1", "project_node_1:1"),
        ("3f2a9c1b77de", "3f2a9c1b77de:7946"),
        ("[0:0::1]:9", "[::1]:9"),
        (":8000", "0.0.0.0:8000"),
    ],
)
def test_an_address_has_one_spelling(text, expected):
    assert str(Address.parse(text, 7946)) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("", "a:1/path?", "a/b:1", "user@a:1", "http://a:1", "a:1#x", "a b:1", "a:1\n", "a:"),
        *("a:65536", "a:-1", "::1", "[::1", "[a]:1", "1.2.3:1", "256.1.1.1:1", "0x7f000001:1"),
        *("2130706433:1", "a..b:1", "ä:1", "a:١", "a" * 64 + ":1", "a." * 200 + "a:1", "7946"),
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match=r"HOST:PORT|neither"):
        Address.parse(text, 7946)


@pytest.mark.parametrize("text", ["0.0.0.0:1", "[::]:1", ":1", "224.0.0.1:1", "a:0"])
def test_a_peer_is_one_host_and_port(text):
    with pytest.raises(ValueError, match="dial"):
        Address.of_peer(text)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from([*"a10.:_@/?-[]", "0x", "xn--"]), max_size=6).map("".join))
def test_an_accepted_address_cannot_rewrite_the_url(text):
    try:
        address = Address.of_peer(text, 1)
    except ValueError:
        return
    url = URL(f"http://{address}/gossip")
    assert (url.raw_host, url.port, url.path_qs) == (address.host, address.port, "/gossip")
    assert Address.parse(str(address)) == address


def test_a_named_interface_is_advertised_as_it_is():
    assert reachable_at(Address("127.0.0.2", 1)) == Address("127.0.0.2", 1)


async def test_a_name_resolves_to_addresses():
    assert Address("127.0.0.1", 5) in await resolve(Address("localhost", 5))
