"""Nodes in this process, talking over real sockets."""

import asyncio
import shutil

import pytest
from click.testing import CliRunner

from peer.cli import gossiplearn
from peer.data import read_keys
from sampler.sealing import fingerprint
from tests.manual import example
from tests.waiting import until


def error(node, rows):
    learner = node.nodes.learner
    return learner.loss(learner.answer(node.nodes.queue_of(0), rows), rows)


async def refusals(node, reason):
    text = (await node.metrics.render()).decode()
    return float(text.partition(f'gossiplearn_refused_total{{reason="{reason}"}} ')[2].split()[0])


def run(*arguments):
    result = CliRunner().invoke(gossiplearn, list(map(str, arguments)))
    assert result.exit_code == 0, result.output


async def learn(*nodes, steps=10):
    goals = [node.nodes.ages[0] + steps for node in nodes]
    await until(lambda: all(n.nodes.ages[0] >= goal for n, goal in zip(nodes, goals, strict=True)))


@pytest.fixture
def apart(folder, tmp_path):
    """Another machine's copy of the cluster's files."""
    return shutil.copytree(folder, tmp_path / "apart")


async def test_a_cluster_learns_and_outlives_its_first_node(start, ask, iris):
    first = await start(0)
    second, third = await start(1, first), await start(2, first)
    await until(lambda: len(second.peers()) == len(third.peers()) == 2)
    await first.__aexit__()
    await learn(second, third, steps=50)
    await until(lambda: max(error(second, iris.test), error(third, iris.test)) <= 0.1)
    await until(lambda: third.nodes.is_settled(0))
    assert (await ask(third, "/predict?x=5.1,3.5,1.4,0.2"))[1]["label"] == "setosa"


async def test_a_newcomer_with_no_rows_predicts_well_within_ten_cycles(start, iris):
    first = await start(0, period=0.03)
    await learn(await start(1, first, period=0.03), steps=30)
    newcomer = await start(None, first, period=0.1)
    await until(lambda: newcomer.nodes.ready(0) and error(newcomer, iris.test) <= 0.2)
    assert newcomer.service.timer.cycles <= 10


async def test_many_nodes_share_a_port(start, iris):
    first = await start(0, nodes=40)
    second = await start(1, first, nodes=40)
    await until(lambda: all(map(second.nodes.ready, range(40))) and error(second, iris.test) <= 0.1)
    assert len(second.nodes.holdings[7]) == 1
    await until(lambda: any(p.startswith(f"{first.service.address}/") for p in second.peers()))


async def test_the_key_is_rotated_without_one_refusal(start, folder, apart):
    first = await start(0)
    second = await start(1, first, config=apart / "cluster.toml")
    old = first.status()["keys"]
    for step in ("add", "promote", "retire"):
        run("keys", step, "--config", folder / "cluster.toml")
        keys = [fingerprint(key) for key in read_keys(folder / "cluster.key")]
        await until(lambda keys=keys: first.status()["keys"] == keys)
        await learn(first, second, steps=3)
        shutil.copy(folder / "cluster.key", apart)
        await until(lambda keys=keys: second.status()["keys"] == keys)
        await learn(first, second, steps=3)
    assert len(keys) == 1
    assert keys != old
    assert await refusals(first, "key") == await refusals(second, "key") == 0


async def test_a_reset_starts_afresh_and_keeps_old_models_out(start, folder, apart):
    first = await start(0)
    second = await start(1, first, config=apart / "cluster.toml")
    await until(lambda: min(first.nodes.ages[0], second.nodes.ages[0]) > 40)
    run("reset", "--config", folder / "cluster.toml")
    await until(lambda: first.config.generation == 1)
    cycles = second.service.timer.cycles
    await until(lambda: second.service.timer.cycles > cycles + 10)
    assert first.nodes.ages[0] < 30 < second.nodes.ages[0]
    assert (second.config.generation, first.peers()) == (0, [str(second.service.address)])
    assert await refusals(first, "generation") > 0
    shutil.copy(folder / "cluster.toml", apart)
    await until(lambda: second.config.generation == 1)
    await learn(first, second)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("cluster.key", lambda text: text[:9]),
        ("cluster.toml", lambda text: text + "["),
        ("cluster.toml", lambda text: text.replace("setosa", "rose")),
    ],
)
async def test_a_bad_file_changes_nothing_in_a_running_node(start, folder, caplog, name, change):
    first = await start(0)
    second = await start(1, first)
    (folder / name).write_text(change((folder / name).read_text()))
    await until(lambda: "goes on as it was" in caplog.text)
    await learn(first, second)
    assert first.healthy


async def test_health_follows_the_timer(start, ask):
    node = await start(0)
    assert (await ask(node, "/healthz"))[0] == 200
    node.nodes.tick = lambda nodes: 1 / 0
    with pytest.raises(ZeroDivisionError):
        await node.wait()
    assert (await ask(node, "/healthz"))[0] == 503


async def test_the_protocol_pages_example_greets_a_node(start, folder):
    first = await start(0, period=60)
    second = await start(1, first, period=60)
    await until(first.peers)
    names = {}
    exec(example("protocol.md", "An example"), names)
    status, [key] = first.status(), read_keys(folder / "cluster.key")
    identity = status["cluster"], bytes.fromhex(status["schema"])
    own = "127.0.0.1:1"  # A closed port, in case the node calls back.
    found = await asyncio.to_thread(names["greet"], status["address"], own, key, *identity)
    assert found == [status["address"], str(second.service.address)]
    assert own in first.peers()
