"""A large body means the same, however it is cut."""

import json

import orjson
import pytest

from peer.daemon.api import limits, pieces
from tests.api.rig import TEXT, labelled, lines

ROWS = labelled(3000)
XS = [row["x"] for row in ROWS]


@pytest.fixture(autouse=True)
def short_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 1000)


@pytest.mark.parametrize("xs", [XS, [{"a": a, "b": b} for a, b in XS]], ids=["lists", "objects"])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_batch_is_cut_between_rows(xs, indent):
    lists = list(pieces.of_batch(json.dumps({"rows": xs}, indent=indent).encode()))
    assert max(map(len, lists)) < 1200
    assert [x for each in lists for x in orjson.loads(each)] == xs


@pytest.mark.parametrize("body", [{"rows": XS, "more": [[1, 2]] * 500}, {"id": 1, "rows": XS}])
async def test_other_members_are_no_rows(client, body):
    assert await client.ask("/predict", body) == await client.ask("/predict", {"rows": XS})


async def test_text_that_looks_like_the_end_of_a_row_is_not_cut(start):
    client = await start([{"x": ["word"], "y": 0}] * 10, TEXT)
    answer = await client.ask("/predict", {"rows": [["],[" * 500]] * 20})
    assert len(answer["predictions"]) == 20


@pytest.mark.parametrize("end", [b",]}", b"]", b"]}]}", b"]}}", b"]}\f"])
async def test_a_broken_end_is_noticed(client, end):
    body = orjson.dumps({"rows": XS})[:-2] + end
    assert "no JSON" in (await client.ask("/predict", body, 400))["error"]


@pytest.mark.parametrize("end", [b",[1]]}", b"]", b'],"x":[1]}'])
async def test_of_several_faults_the_same_is_named(client, monkeypatch, end):
    body = orjson.dumps({"rows": [[1, "a"], *XS]})[:-2] + end
    in_pieces = await client.ask("/predict", body, 400)
    monkeypatch.setattr(pieces, "PIECE_BYTES", len(body))
    assert in_pieces == await client.ask("/predict", body, 400)


async def test_a_bad_row_is_numbered_from_the_start_of_the_body(client):
    answer = await client.ask("/predict", {"rows": [*XS, [1, "a"]]}, 400)
    assert answer["error"].startswith("row 3001,")
    answer = await client.ask("/samples", b"\n" + lines(ROWS) + b"[]", 400)
    assert answer["error"].startswith("line 3002 ")
    assert client.node.samples.taken == 0


async def test_the_limit_on_rows_is_for_all_pieces_together(client, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BATCH_ROWS", len(ROWS) - 1)
    await client.ask("/predict", {"rows": XS}, 413)
    await client.ask("/samples", lines(ROWS), 413)


async def test_every_line_is_taken(client):
    assert await client.ask("/samples", lines(ROWS)) == {"accepted": len(ROWS)}
