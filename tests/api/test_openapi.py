import pytest

from tests.api.rig import NUMBERS, labelled

COLUMNS = NUMBERS.partition("\n")[2]


async def test_the_description_matches_the_routes(client):
    described = {
        (path, method.upper(), *(p["name"] for p in each["parameters"]), "security" in each)
        for path, methods in (await client.ask("/openapi.json"))["paths"].items()
        for method, each in methods.items()
    }
    routes = client.node.api.routes
    assert described == {
        (path, method, *route.parameters, route.guarded)
        for path, methods in routes.items()
        for method, route in methods.items()
    }


@pytest.mark.parametrize(
    ("learner", "config"),
    [("logistic", NUMBERS), ("regression", COLUMNS), ("kmeans", f"k = 2\n{COLUMNS}")],
)
async def test_each_task_describes_its_prediction(start, learner, config):
    rows = labelled(40)
    rows = rows if config == NUMBERS else [row | {"y": row["x"][0]} for row in rows]
    client = await start(rows, config, learner)
    types = (await client.ask("/openapi.json"))["components"]["schemas"]
    assert (await client.ask("/predict?x=1,2")).keys() == types["Prediction"]["properties"].keys()


async def test_the_page_allows_nothing_from_elsewhere(client):
    response = await client.raw("/")
    policy = response.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy
    assert response.content_type == "text/html"
