import pytest

from peer.daemon import samples
from peer.daemon.folder import Folder
from peer.errors import RunError
from tests.api.rig import NUMBERS, labelled, lines
from tests.waiting import until


def numbered(first, stop):
    return [{"x": [n, 0], "y": "low"} for n in range(first, stop)]


@pytest.mark.parametrize(
    ("body", "count"),
    [
        (b'{"x": [1, 2], "y": "low"}', 1),
        (b'{\n  "x": {"a": 1},\n  "y": "low"\n}\n', 1),
        (b'\xef\xbb\xbf{\r\n"x": [1, 2],\r\n"y": "low"\r\n}', 1),
        (b'\xef\xbb\xbf{"x": [1, 2], "y": "low"}\r\n\r\n{"x": [1, 2], "y": "high"}', 2),
    ],
)
async def test_one_row_or_many(start, body, count):
    client = await start([])
    assert await client.ask("/samples", body) == {"accepted": count}
    assert client.held() == [1] * count


@pytest.mark.parametrize("bad", [b"{", b"[]", b'{"x": [1, 2]}', b'{"x": [1, 2], "y": "medium"}'])
async def test_a_bad_row_is_named_and_nothing_is_taken(start, bad):
    client = await start([])
    answer = await client.ask("/samples", lines(labelled(2)) + b"\n" + bad, 400)
    assert answer["error"].startswith("line 4")
    assert (answer["accepted"], client.held()) == (0, [])
    assert (await client.metrics())["samples_refused_total:invalid"] == 1


async def test_an_empty_body_or_lost_line_ends_are_explained(client):
    run_together = lines(labelled(2)).replace(b"\n", b"")
    assert "--data-binary" in (await client.ask("/samples", run_together, 400))["error"]
    assert "empty" in (await client.ask("/samples", b"\n", 400))["error"]


async def test_starting_rows_stay_until_the_window_is_full_and_then_retire_one_by_one(start):
    client = await start(numbered(0, 10), window=8)
    await client.ask("/samples", lines(numbered(10, 18)))
    assert client.held() == list(range(18))
    for n in range(18, 35):
        client.visit()
        await client.ask("/samples", lines(numbered(n, n + 1)))
        assert client.held() == [*range(n - 17, 10), *range(n - 7, n + 1)]


async def test_samples_go_to_the_hosted_node_that_is_named(start):
    client = await start(numbered(0, 6), nodes=3)
    await client.ask("/samples?node=1", lines(numbered(7, 8)))
    assert [client.held(which) for which in range(3)] == [[0, 1], [2, 3, 7], [4, 5]]


async def test_overload_is_refused_and_every_accepted_row_is_learned(start, monkeypatch):
    monkeypatch.setattr(samples, "MAX_WAITING_ROWS", 2000)
    client = await start(numbered(0, 10), window=10)
    await client.ask("/samples", lines(numbered(10, 1500)))
    more = lines(numbered(1500, 3000))
    assert (await client.ask("/samples", more, 429))["accepted"] == 0
    met = set()
    for body in (more, lines(numbered(3000, 3001))):
        while client.node.samples.waiting:
            met.update(client.held())
            client.visit()
        await client.ask("/samples", body)
    assert met == set(range(3000))
    assert client.held() == list(range(2991, 3001))


async def test_a_cluster_follows_its_samples(start):
    client = await start([], nodes=4, period=0.005)
    node = client.node

    def says(label):
        rows = node.config.schema.encode([[10, 0]])
        ready = node.nodes.ready(0)
        return ready and node.nodes.learner.answer(node.nodes.queue_of(0), rows)["label"] == label

    for flipped in (False, True):
        for which in range(4):
            await client.ask(f"/samples?node={which}", lines(labelled(300, flipped)))
        await until(lambda flipped=flipped: says(not flipped) and not node.samples.waiting)


async def test_what_was_acknowledged_is_on_disk(start, tmp_path):
    first = await start(numbered(0, 10), window=5, state=tmp_path / "first")
    await first.ask("/samples", lines(numbered(10, 17)))
    first.visit()
    await first.ask("/samples", lines(numbered(17, 30)))
    (tmp_path / "second").mkdir(0o700)
    (tmp_path / "second" / "state").write_bytes((tmp_path / "first" / "state").read_bytes())
    second = await start(numbered(0, 10), window=5, state=tmp_path / "second", ticks=0)
    assert second.held() == first.held() == [*range(7, 10), *range(17, 30)]


async def test_a_failed_write_is_not_acknowledged(start, tmp_path, monkeypatch):
    def fail(*_):
        raise RunError("the disk is full")

    client = await start(state=tmp_path / "state")
    monkeypatch.setattr(Folder, "write", fail)
    answer = await client.ask("/samples", lines(labelled(2)), 503)
    assert "a restart would lose them: the disk is full" in answer["error"]


async def test_with_epsilon_only_a_perturbed_copy_is_kept(start, tmp_path):
    config = NUMBERS.replace('"number"', '{ kind = "number", bounds = [0, 9] }')
    client = await start([], config, epsilon=1, state=tmp_path / "state")
    await client.ask("/samples", lines([{"x": [1.23456, 0], "y": "low"}] * 50))
    assert len(client.held()) == 50
    assert 1.23456 not in client.held()
