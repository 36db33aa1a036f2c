"""A cluster whose classes and columns change."""

from dataclasses import replace

import numpy as np
import pytest

from peer.config import Config, new_key, write_keys
from peer.config.change import Change
from peer.errors import InputError
from peer.gossip import make_nodes
from peer.gossip.carrying import carry
from peer.rows import Holdings
from tests.networks import network_of, run
from tests.waiting import until

CENTRES = {"a": (0, 0), "b": (5, 0), "c": (5, 5)}
OLD = {"junk": "number", "x": "number", "shade": {"kind": "category"}}
NEW = {"z": "number", "note": "text", "shade": {"kind": "category"}, "x": "number"}


def config(columns, classes="ab", learner="logistic", **settings):
    settings |= {"k": 2} if learner == "kmeans" else {}
    settings |= {} if learner in ("kmeans", "regression") else {"classes": list(classes)}
    settings = {"name": "c", "learner": learner, "hash_width": 32, "columns": columns} | settings
    return Config.from_dict(settings)


def rows(columns, classes, count=120, seed=0):
    """Only z tells c from b."""
    rng = np.random.default_rng(seed)
    for label in rng.choice(list(classes), count).tolist():
        x, z = rng.normal(CENTRES[label]).tolist()
        known = {"x": x, "z": z, "junk": 1, "shade": label == "a" and rng.random() < 0.9}
        yield {"x": {name: known[name] for name in columns if name in known}, "y": label}


def encoded(config, samples):
    ys = [s["y"] if config.schema.classes else s["x"]["x"] for s in samples]
    read = config.schema.encode([s["x"] for s in samples], ys)
    return replace(read, y=np.nan_to_num(read.y))


@pytest.mark.parametrize("learner", ["svm", "logistic", "regression", "kmeans", "pegasos", "mlp"])
@pytest.mark.parametrize("classes", ["ba", "cab"])
def test_a_carried_model_answers_as_it_did_and_goes_on(learner, classes):
    columns = {name: OLD[name] for name in OLD if learner != "pegasos" or name != "junk"}
    old, new = config(columns, "ab", learner), config(NEW, classes, learner)
    change, before = Change(old, new), encoded(old, list(rows(columns, "ab")))
    nodes = run(network_of(before, learner, nodes=4, shape=old.shape), 20).nodes
    after = change.rows(before)
    carried = make_nodes(new.make_learner(), Holdings.evenly(after, 4), np.random.default_rng(0))
    carried.restore(carry(nodes.snapshot(), change))
    losses = [
        each.learner.loss(each.learner.answer(each.queue_of(0), held), held)
        for each, held in ((nodes, before), (carried, after))
    ]
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)
    assert np.array_equal(carried.ages, nodes.ages)


def test_a_carried_network_also_trains_on_from_the_same_scores():
    old, new = config(OLD, "ab", "mlp"), config(OLD | {"z": "number"}, "ab", "mlp")
    change, before = Change(old, new), encoded(old, list(rows(OLD, "ab")))
    state = run(network_of(before, "mlp", nodes=4, shape=old.shape), 20).nodes.snapshot()

    def scores(config, state, held):
        learner, working = config.make_learner(), ("weights", "mean", "scale")
        model = learner.publish(*(state[f"model.{name}"][:1] for name in working))
        return learner.scores(model, held)

    after = scores(new, carry(state, change), change.rows(before))
    np.testing.assert_allclose(after, scores(old, state, before), atol=1e-3)


def test_rows_are_carried_as_if_read_anew():
    def shade(*values):
        return {"kind": "category", "values": list(values)}

    old = config({"first": shade("p", "q"), "x": "number", "shade": shade("true", "false")})
    new = config({"z": "number", "shade": shade("true", "false"), "x": "number"}, "cba")
    samples = list(rows(["x", "shade"], "ab"))
    carried, read = Change(old, new).rows(encoded(old, samples)), encoded(new, samples)
    np.testing.assert_array_equal(carried.dense, read.dense)
    assert carried.sparse.indices.tolist() == read.sparse.indices.tolist()
    assert carried.y.tolist() == read.y.tolist()


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        (config(OLD, "ac"), "class"),
        (config(OLD, learner="svm"), "another learner"),
        (config(OLD | {"x": "text"}), "another kind"),
        (config(OLD, hash_width=64), "hash_width"),
        (config({"other": "number"}), "altogether"),
    ],
)
def test_a_change_that_would_lose_something_is_refused(new, cause):
    with pytest.raises(InputError, match=cause):
        Change(config(OLD), new)


async def test_a_change_is_rolled_out_site_by_site(start, ask, tmp_path):
    def write(site, columns, classes):
        (tmp_path / f"{site}.toml").write_text(config(columns, classes).dumps())

    async def begin(site, *peers):
        files = {"config": tmp_path / f"{site}.toml", "state": tmp_path / f"state{site}"}
        return await start(None, *peers, **files)

    def feed(node, samples):
        node.samples.add(encoded(node.config, list(samples)))

    async def label(node, x):
        return (await ask(node, "/predict", {"x": x}))[1].get("label")

    write_keys(tmp_path / "cluster.key", [new_key()])
    nodes = []
    for site in range(3):
        write(site, OLD, "ab")
        nodes.append(await begin(site, *nodes[:1]))
        feed(nodes[site], rows(OLD, "ab", 40, site))
    await until(lambda: min(node.nodes.ages[0] for node in nodes) > 20)
    await until(lambda: all(node.nodes.is_settled(0) for node in nodes))

    for site in range(3):
        if site == 1:  # This one is stopped meanwhile, and the others reload.
            await nodes[1].__aexit__()
        age = nodes[site].nodes.ages[0]
        write(site, NEW, "abc")
        if site == 1:
            nodes[1] = await begin(1)
        nodes[site].reload()
        assert nodes[site].nodes.ages[0] >= age
        assert len(nodes[site].nodes.holdings.rows) == 40
        assert (tmp_path / f"state{site}/state.before").exists()
        for node in nodes:
            assert [await label(node, {"x": x, "shade": not x}) for x in (0, 5)] == ["a", "b"]

    for site in (1, 2):
        feed(nodes[site], rows(NEW, "abc", 150, site))
    learner, test = nodes[0].nodes.learner, encoded(nodes[0].config, list(rows(NEW, "abc")))
    await until(lambda: learner.loss(learner.answer(nodes[0].nodes.queue_of(0), test), test) < 0.05)
