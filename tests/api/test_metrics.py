import re

import pytest

from peer.daemon import scores
from peer.daemon.scores import BLOCK_ROWS
from tests.api.rig import labelled, lines
from tests.manual import section
from tests.waiting import until

COLUMNS = '[columns]\na = "number"\nb = "number"\n'


async def test_traffic_is_counted_and_no_label_is_an_address(start):
    first = await start(period=0.01)
    second = await start(period=0.01, join=str(first.node.service.address))
    await until(lambda: second.node.metrics.tallies.traffic()["in"]["messages"] > 40)
    metrics = await second.metrics()
    received = metrics["messages_total:in:model:received"]
    assert metrics["models_received_total"] == received >= 3
    assert metrics["message_bytes_total:in:model:received"] > 12 * received
    assert (metrics["view_size"], metrics["ready"], metrics["refused_total:key"]) == (1, 1, 0)
    assert min(metrics["send_seconds_count"], metrics["loop_lag_seconds_count"]) > 0
    assert not any("127.0.0.1" in name for name in metrics)
    assert (await second.ask("/status"))["traffic"]["in"]["messages"] > received
    assert len((await second.ask("/history"))["points"]) > 1


async def test_the_manual_lists_every_metric(start):
    client = await start(test=labelled(10))
    await client.ask("/samples", lines(labelled(BLOCK_ROWS)))
    text = await (await client.raw("/metrics")).text()
    served = set(re.findall(r"# TYPE gossiplearn_(\w+)", text))
    first_cells = re.findall(r"^\|[^|]*", section("http.md", "Metrics"), re.MULTILINE)
    assert served == set(re.findall(r"`(\w+)`", "".join(first_cells)))
    assert "process_resident_memory_bytes" in text


async def test_predictions_are_timed(client):
    await client.ask("/predict?x=1,2")
    await client.ask("/predict", {"rows": []})
    assert (await client.metrics())["predict_seconds_count"] == 2


async def test_a_bucket_counts_all_times_up_to_its_bound(client):
    for seconds in (0.001, 0.002, 11):
        client.node.metrics.tallies.predict_seconds(seconds)
    metrics = await client.metrics()
    bounds = "0.0005", "0.001", "0.0025", "10.0", "+Inf"
    assert [metrics[f"predict_seconds_bucket:{bound}"] for bound in bounds] == [0, 1, 2, 2, 3]
    assert metrics["predict_seconds_sum"] == pytest.approx(11.003)


async def test_the_test_error_follows_the_model(start, monkeypatch):
    monkeypatch.setattr(scores, "_DUTY", float("inf"))
    client = await start([], test=labelled(30) + labelled(10, flipped=True))
    assert "test_error" not in await client.metrics()
    client = await start(test=labelled(30) + labelled(10, flipped=True))
    for _ in range(12):
        client.visit()
    metrics = await client.metrics()
    assert metrics["test_error"] == metrics["test_voted_error"] == 0.25
    await client.ask("/samples", lines(labelled(500, flipped=True)))
    for _ in range(100):
        client.visit()
    assert (await client.ask("/status"))["test_error"] == 0.75


async def test_the_inertia_of_a_large_test_file_is_scaled_up(start, monkeypatch):
    monkeypatch.setattr(scores, "MAX_TEST_ROWS", 10)
    client = await start(None, f"k = 1\n{COLUMNS}", "kmeans", test=[{"x": [5, 1000]}] * 100)
    assert (await client.metrics())["test_inertia"] == pytest.approx(100 * 1000**2, rel=0.05)


async def test_one_sample_moves_no_metric_of_error(client):
    seen = []
    for row in labelled(BLOCK_ROWS) + labelled(BLOCK_ROWS, flipped=True):
        await client.ask("/samples", row)
        seen.append((await client.node.scores.losses()).get("prequential_error"))
    assert seen == [None] * (BLOCK_ROWS - 1) + [0] * BLOCK_ROWS + [1]


@pytest.mark.parametrize("sizes", [[70, 70, 60], [30, 170], [200]])
async def test_blocks_do_not_depend_on_batches(client, sizes):
    rows = labelled(175) + labelled(25, flipped=True)
    for size in sizes:
        await client.ask("/samples", lines(rows[:size]))
        rows = rows[size:]
    assert (await client.metrics())["prequential_error"] == 0.25
