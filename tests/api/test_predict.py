import asyncio
from urllib.parse import quote

import pytest

from peer.model import load_model
from tests.api.rig import TEXT, labelled

HIGH = {"label": "high", "confidence": pytest.approx(0.75, abs=0.25), "votes": 1.0, "models": 10}


@pytest.mark.parametrize(
    "x", ["10,0", "10, 0", "10.,.5", "10,", '"10",0', "[10,0]", '{"b":0,"a":10}', "1e1,NA"]
)
async def test_a_row_in_the_url(client, x):
    assert await client.ask(f"/predict?x={quote(x)}") == HIGH


@pytest.mark.parametrize("x", [[10, 0], {"a": 10}, ["10", None]])
async def test_a_row_in_the_body(client, x):
    assert await client.ask("/predict", {"x": x, "y": "ignored"}) == HIGH


@pytest.mark.parametrize("kind", ["application/x-www-form-urlencoded", "text/plain; charset=x"])
async def test_the_content_type_and_a_byte_order_mark_do_not_matter(client, kind):
    assert await client.ask("/predict", b'\xef\xbb\xbf{"x": [10, 0]}', Content_Type=kind) == HIGH


@pytest.mark.parametrize("count", [0, 2, 5000])
async def test_a_batch_is_answered_in_order(client, count):
    rows = labelled(count)
    answer = await client.ask("/predict", {"rows": [row["x"] for row in rows]})
    assert [each["label"] for each in answer["predictions"]] == [row["y"] for row in rows]


async def test_without_the_vote_one_model_answers(client):
    assert (await client.ask("/predict?x=10,0&vote=false"))["models"] == 1


async def test_requests_that_arrive_together_get_their_own_answers(client):
    def ask(i):
        if i % 5 == 0:
            return client.ask("/predict", {"x": [f"secret{i}", 0]}, 400)
        return client.ask(f"/predict?vote={i % 3 > 0}", {"x": [10 * (i % 2), 0]})

    for _ in range(2):  # The second time the connections are open, so more arrive at once.
        for i, answer in enumerate(await asyncio.gather(*map(ask, range(40)))):
            if i % 5 == 0:
                assert f"'secret{i}'" in answer["error"]
            else:
                assert answer["label"] == ["low", "high"][i % 2]
                assert answer["models"] == (10 if i % 3 else 1)


async def test_answers_follow_the_queue(start):
    client = await start()
    before = await client.ask("/predict?x=10,0")
    client.visit()
    assert (await client.ask("/predict?x=10,0"))["confidence"] != before["confidence"]


async def test_each_hosted_node_answers_for_itself(start):
    client = await start(labelled(20) + labelled(20, flipped=True), nodes=2)
    for _ in range(12):
        client.visit(0), client.visit(1)
    labels = [(await client.ask(f"/predict?x=10,0&node={i}"))["label"] for i in (0, 1, 0)]
    assert labels == ["high", "low", "high"]


async def test_text_may_hold_commas_and_brackets(start):
    rows = [{"x": [text], "y": y} for text, y in [("see you", 0), ("win a prize", 1)] * 10]
    client = await start(rows, TEXT)
    for _ in range(12):
        client.visit()
    assert (await client.ask("/predict?x=[win,+a+prize"))["label"] == 1
    assert (await client.ask("/predict", {"x": {"text": "see you " * 5000}}))["label"] == 0


async def test_the_saved_model_gives_the_same_answers(client, tmp_path):
    (tmp_path / "model").write_text(await (await client.raw("/model")).text())
    model = load_model(tmp_path / "model")
    xs = [[a / 10, 0] for a in range(100)]
    served = await client.ask("/predict", {"rows": xs})
    assert served["predictions"] == model.answers(model.config.schema.encode(xs))


async def test_a_lone_row_shows_nowhere(start):
    client = await start([{"x": [123456.5, 654321.5], "y": "high"}])
    for path in ["/predict?x=1,2", "/model", "/readyz"]:
        assert "no model yet" in (await client.ask(path, status=503))["error"]
    for path in ["/status", "/metrics", "/history", "/columns", "/openapi.json", "/healthz", "/"]:
        response = await client.raw(path)
        assert response.status == 200
        assert "123456.5" not in await response.text()


async def test_a_threshold_and_reasons_by_request(client):
    labels = [(await client.ask(f"/predict?x=5,0&threshold={p}"))["label"] for p in (0, 1)]
    assert set(labels) == {"high", "low"}
    one = await client.ask("/predict?explain=true&x=10,0")
    assert one["explanation"]["reasons"][0]["column"] == "a"
    assert await client.ask("/predict?explain=true", {"rows": [[10, 0]]}) == {"predictions": [one]}
