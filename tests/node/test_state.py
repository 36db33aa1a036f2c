import errno
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from peer.daemon import stored
from peer.data import read_keys, write_cluster
from peer.data.privacy import with_bounds
from peer.errors import InputError, RunError
from tests.waiting import until

FIXTURE = Path(__file__).parent / "version-1"
SAMPLE = {"x": [5.0, 3.25, 1.5, 0.25], "y": "setosa"}
QUERY = "/predict?x=6.5,3,5.5,2"


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def private(tmp_path, iris):
    write_cluster(tmp_path / "private", with_bounds(iris))
    return tmp_path / "private" / "cluster.toml"


async def stopped(starting):
    node = await starting
    await node.__aexit__()
    return node


def contents(state):
    return {path.name: path.read_bytes() for path in state.iterdir()}


async def test_a_restart_keeps_identity_models_peers_and_samples(start, ask, state, tmp_path):
    other = await start(1)
    before = await start(0, other, state=state)
    await until(lambda: before.nodes.ages[0] > 20 and before.status()["queue"] == 10)
    await until(lambda: before.nodes.is_settled(0))
    assert await ask(before, "/samples", SAMPLE) == (200, {"accepted": 1})
    (crashed := tmp_path / "crashed").mkdir(0o700)
    shutil.copy(state / "state", crashed)  # As `kill -9` would leave it. Drafts come and go.

    after = await start(0, state=crashed, period=60)
    assert after.id == before.id
    assert after.status()["model_age"] >= 20
    assert after.status()["queue"] == 10
    assert str(other.service.address) in after.peers()
    assert after.nodes.holdings.rows.dense[-1].tolist() == SAMPLE["x"]
    assert (await ask(after, QUERY))[0] == 200


async def test_state_is_private_and_holds_no_key(start, state, folder):
    await stopped(start(0, state=state))
    assert [path.stat().st_mode & 0o777 for path in (state, *state.iterdir())] == [0o700, 0o600]
    assert read_keys(folder / "cluster.key")[0] not in contents(state)["state"]


async def test_a_second_process_is_turned_away(start, state):
    await start(0, state=state)
    with pytest.raises(RunError, match="another process is using"):
        await start(1, state=state)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "is damaged"),
        (lambda data: data[:-1], "checksum"),
        (lambda data: data[:99] + bytes([data[99] ^ 1]) + data[100:], "checksum"),
        (lambda data: data.replace(b"state 2", b"state 3"), "has version 3"),
        (lambda data: stored.dumps({}), "does not fit"),
    ],
)
async def test_a_damaged_file_is_explained_and_left_alone(start, state, damage, message):
    await stopped(start(0, state=state))
    (state / "state").write_bytes(damage(contents(state)["state"]))
    before = contents(state)
    with pytest.raises(InputError, match=f"{message}.*Nothing was changed"):
        await start(0, state=state)
    assert contents(state) == before


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        ({"name": "other"}, {}, "belongs to the cluster 'iris', not 'other'"),
        ({"learner": "logistic"}, {}, "another learner"),
        ({}, {"nodes": 2}, "--nodes 1"),
        ({}, {"epsilon": 4.0}, "no --epsilon"),
    ],
)
async def test_anothers_state_is_left_alone(start, state, private, iris, config, options, message):
    await stopped(start(0, config=private, state=state))
    before = contents(state)
    private.write_text(replace(with_bounds(iris).config, **config).dumps())
    with pytest.raises(InputError, match=message):
        await start(0, config=private, state=state, **options)
    assert contents(state) == before


async def test_a_reset_while_stopped_drops_only_the_models(start, ask, state, folder, iris):
    before = await start(0, await start(1), state=state)
    await until(lambda: before.nodes.ages[0] > 20)
    await ask(before, "/samples", SAMPLE)
    await before.__aexit__()
    (folder / "cluster.toml").write_text(replace(iris.config, generation=1).dumps())
    after = await stopped(start(0, state=state, period=60))
    assert (after.id, after.nodes.ages[0] <= 1) == (before.id, True)
    assert after.samples.snapshot()["dense"].tolist() == [SAMPLE["x"]]
    (folder / "cluster.toml").write_text(iris.config.dumps())
    with pytest.raises(InputError, match="config is outdated"):
        await start(0, state=state)


async def test_a_full_disk_acknowledges_nothing_and_stops_nothing(
    start, ask, state, monkeypatch, caplog
):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    node = await start(0, state=state, period=60)
    before = contents(state)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        for _ in range(2):
            status, body = await ask(node, "/samples", SAMPLE)
            assert (status, "No space left" in body["error"]) == (503, True)
        assert (contents(state), caplog.text.count("No space left")) == (before, 1)
    assert node.healthy
    assert (await ask(node, "/samples", SAMPLE))[0] == 200


async def test_epsilon_needs_state(start, private):
    with pytest.raises(InputError, match="--epsilon needs --state"):
        await start(0, config=private, epsilon=4.0)


async def test_no_row_is_perturbed_twice(start, state, private, folder, tmp_path):
    lines = (folder / "nodes/0.jsonl").read_text().splitlines(keepends=True)

    async def perturbed(*numbers):
        (data := tmp_path / "rows.jsonl").write_text("".join(lines[n] for n in numbers))
        node = await stopped(start(config=private, data=data, state=state, epsilon=20.0))
        return [row.tobytes() for row in node.nodes.holdings.rows.dense]

    a, b, twin = await perturbed(0, 1, 0)
    assert len({a, b, twin}) == 3
    new, again = await perturbed(2, 1)
    assert again == b
    assert await perturbed(0, 0, 2) == [a, twin, new]


async def test_the_files_of_version_1_are_read(start, ask, state):
    shutil.copytree(FIXTURE / "state", state)
    files = {"config": FIXTURE / "cluster.toml", "data": FIXTURE / "rows.jsonl"}
    key_file = state.parent / "cluster" / "cluster.key"
    # Its one peer is port 1 of this machine, and no tick comes to dial it.
    node = await start(state=state, key_file=key_file, epsilon=200.0, period=86_400, **files)
    assert (node.status()["queue"], node.peers()) == (10, ["127.0.0.1:1"])
    assert len(node.nodes.holdings.rows) == 13
    assert (await ask(node, "/predict?x=9,1"))[1]["label"] == "right"
    assert (await ask(node, "/predict?x=1,9"))[1]["label"] == "left"
    was, now = (stored.loads((f / "perturbed").read_bytes()) for f in (FIXTURE / "state", state))
    np.testing.assert_equal(now["rows"], was["rows"])
    assert not {*now["digests"]} & {*was["digests"]}


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    hnp.arrays(st.sampled_from(["?", "u1", ">i4", "i8", "f2", "f8"]), hnp.array_shapes(min_side=0))
)
def test_arrays_survive_storage(array):
    loaded = stored.loads(stored.dumps({"nested": {"array": array.T}}))["nested"]["array"]
    np.testing.assert_array_equal(loaded, array.T)
    assert loaded.dtype == array.dtype.newbyteorder("<")
