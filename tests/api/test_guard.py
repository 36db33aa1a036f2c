import pytest

ROW = {"x": [1, 2], "y": "low"}
GUARDED = [("/samples", ROW), ("/model", None)]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site"},
    ],
)
async def test_another_site_is_refused(client, headers):
    for path, body in GUARDED:
        assert "cross-origin" in (await client.ask(path, body, 401, **headers))["error"]
    assert len(client.held()) == 40


async def test_the_nodes_own_page_is_not(client):
    for path, body in GUARDED:
        assert await client.ask(path, body, Origin=client.url(""), Sec_Fetch_Site="same-origin")


@pytest.mark.parametrize("host", ["rebound.example:80", "localhost.example", "127.0.0.1.example"])
async def test_a_rebound_name_gets_nothing(client, host):
    for path, body in [*GUARDED, ("/predict?x=1,2", None), ("/status", None)]:
        answer = await client.ask(path, body, 401, Host=host, Origin=f"http://{host}")
        assert "localhost" in answer["error"]


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:80", "a.localhost:1", "[::1]:8000"])
async def test_local_names_are_served(client, host):
    assert await client.ask("/model", Host=host)


async def test_beyond_loopback_without_a_token_the_guarded_routes_are_shut(start):
    client = await start(api="0.0.0.0:0")
    for path, body in GUARDED:
        for given in ["", "Bearer ", "Bearer None"]:
            answer = await client.ask(path, body, 401, Authorization=given)
            assert "--token-file" in answer["error"]
    assert await client.ask("/predict?x=1,2", Host="node.example")


@pytest.mark.parametrize("api", ["127.0.0.1:0", "0.0.0.0:0"])
async def test_a_token_that_is_set_is_needed(start, api):
    client = await start(api=api, token="sesame")
    for path, body in GUARDED:
        for wrong in ["", "Bearer sesam", "Basic sesame", "Bearer sésame"]:
            response = await client.raw(path, body, Authorization=wrong)
            assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer")
        assert await client.ask(path, body, Authorization="bearer sesame", Host="proxy.example")
    assert await client.ask("/status")
