"""Nodes that could lose rows or answer wrongly while they look healthy."""

import asyncio
import json
import logging
from dataclasses import replace

import aiohttp
import numpy as np
import pytest

from peer.daemon import budget
from peer.data import cluster_files, new_key, read_keys, write_cluster, write_keys
from peer.data.privacy import privatise, with_bounds
from peer.errors import InputError
from peer.rows import Rows
from sampler.transport import HttpTransport
from tests.waiting import until

SAMPLE = {"x": [5.0, 3.25, 1.5, 0.25], "y": "setosa"}
QUERY = "/predict?x=5.1,3.5,1.4,0.2"
STILL = 86_400


def error(node, rows):
    learner = node.nodes.learner
    return learner.loss(learner.answer(node.nodes.queue_of(0), rows), rows)


def tick(node, times):
    for _ in range(times):
        node.samples.refresh()
        node.nodes.tick(np.arange(1))


async def test_it_answers_only_once_its_model_has_settled(start, ask):
    node = await start(0, period=STILL)
    assert "no model yet" in (await ask(node, QUERY))[1]["error"]
    tick(node, 8)
    status, body = await ask(node, "/readyz")
    assert (status, "still improving" in body["error"]) == (503, True)
    tick(node, 50)
    answer = (await ask(node, QUERY))[1]
    assert (answer["label"], answer["votes"], 0.7 < answer["confidence"] < 1) == ("setosa", 1, True)
    quality = (await ask(node, "/status"))[1]["quality"]
    assert (quality["measured_on"], quality["rows"]) == ("training rows", 40)
    assert quality["error"] < 0.2 < 0.5 < quality["majority_error"]
    site = (await ask(node, "/site"))[1]
    assert (site["own_error"] < 0.1, site["disagrees"]) == (True, False)


async def test_a_newcomer_is_ready_only_with_the_clusters_model(start, iris):
    old = await start(0)
    await until(lambda: old.nodes.ages[0] > 80)
    new = await start(None, old)
    await until(lambda: new.nodes.is_settled(0))
    assert new.nodes.ages[0] > 80
    assert error(new, iris.test) < error(old, iris.test) + 0.07


async def test_rows_that_no_sum_can_hide_wait_and_say_why(start, ask, caplog):
    node = await start(sample=json.dumps(SAMPLE))
    await until(lambda: "A row waits" in caplog.text)
    assert "lower min_batch" in (await ask(node, "/status"))[1]["waiting"]
    assert "A row waits" in (await ask(node, QUERY))[1]["error"]


@pytest.mark.parametrize("learner", ["svm", "pegasos"])
async def test_a_node_without_peers_learns_a_changed_world(start, iris, tmp_path, learner):
    write_cluster(tmp_path / "own", replace(iris, config=replace(iris.config, learner=learner)))
    node = await start(0, config=tmp_path / "own/cluster.toml", period=STILL, window=40)
    tick(node, 50)
    changed = replace(iris.train, y=(iris.train.y + 1) % 3)[np.arange(120) * 7 % 120]
    node.samples.add(changed)
    assert error(node, changed) > 0.6
    tick(node, 200)
    assert error(node, changed) < 0.35


@pytest.mark.parametrize("window", [None, 50])
async def test_a_new_file_is_used_whatever_came_before(start, iris, tmp_path, window):
    options = {"state": tmp_path / "state", "period": STILL, "window": window}
    node = await start(0, **options)
    node.samples.add(Rows.join([iris.train] * 5))
    tick(node, 20)
    assert len(node.nodes.holdings.rows) == (window or 640)
    await node.__aexit__()
    assert len((await start(1, **options)).nodes.holdings.rows) == 40 + (window or 600)


async def test_a_repeated_request_counts_once_even_after_a_restart(start, tmp_path):
    async def post(node, key, row=SAMPLE):
        url, headers = f"http://{node.api_address}/samples", {"Idempotency-Key": key}
        async with aiohttp.request("POST", url, json=row, headers=headers) as response:
            return response.status

    node = await start(state=tmp_path / "state", period=STILL)
    assert [await post(node, key) for key in "aab"] == [200] * 3
    assert node.samples.taken == 2
    await node.__aexit__()
    node = await start(state=tmp_path / "state", period=STILL)
    assert [await post(node, "a"), await post(node, "b", SAMPLE | {"y": "virginica"})] == [200, 400]
    assert node.samples.taken == 0


async def test_a_stop_without_state_says_what_is_lost(start, iris, caplog):
    node = await start(period=STILL, window=100)
    node.samples.add(iris.train)
    with caplog.at_level(logging.WARNING):
        await node.__aexit__()
    assert "120 samples are gone. No model had met 120" in caplog.text


async def test_a_round_trip_of_many_periods_only_slows_it(start, monkeypatch):
    exchange = HttpTransport.exchange

    async def slow(self, host, request):
        await asyncio.sleep(1.2)
        return await exchange(self, host, request)

    monkeypatch.setattr(HttpTransport, "exchange", slow)
    relay = await start(None, await start(0))
    await until(lambda: relay.nodes.ready(0))


@pytest.fixture
def private(tmp_path, iris):
    write_cluster(tmp_path / "private", with_bounds(iris))
    return {
        "config": tmp_path / "private/cluster.toml",
        "state": tmp_path / "state",
        "epsilon": 9.0,
    }


async def test_the_state_gives_no_true_row_away_and_outlives_a_rotation(start, private, iris):
    key_file = private["config"].with_name("cluster.key")
    node = await start(0, period=STILL, **private)
    copies = node.nodes.holdings.rows.dense
    stored = b"".join(path.read_bytes() for path in private["state"].iterdir())
    assert not any(digest[:16] in stored for digest in budget._digests(iris.train))
    write_keys(key_file, [new_key()])
    node.reload()
    await node.__aexit__()

    node = await start(0, period=STILL, **private)
    np.testing.assert_array_equal(node.nodes.holdings.rows.dense, copies)
    await node.__aexit__()
    assert read_keys(key_file)[0] not in stored
    write_keys(key_file, [new_key()])
    with pytest.raises(InputError, match="needs a key that the node had"):
        await start(0, **private)


def test_bounds_too_close_for_their_size_do_not_overspend(iris):
    schema = iris.config.schema
    columns = [
        replace(c, bounds=(1e16, 1e16 + 2)) if c in schema.dense else c for c in schema.columns
    ]
    config = replace(iris.config, schema=replace(schema, columns=tuple(columns)))
    shares = []
    for value in 1e16, 1e16 + 2:
        rows = Rows.of(np.full((20_000, 4), value), np.zeros(20_000))
        reports = privatise(rows, config, 1.0, np.random.default_rng(0)).dense
        shares.append((reports > 1e16).sum() / (~np.isnan(reports)).sum())
    assert shares[1] < shares[0] * np.exp(0.25) * 1.05


def test_an_interrupted_init_leaves_nothing(tmp_path, iris, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cluster_files, "write_keys", interrupt)
        write_cluster(tmp_path, iris, nodes=3)
    assert write_cluster(tmp_path, iris, nodes=3) == 3
