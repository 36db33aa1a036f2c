"""The checks that every learner passes, including the two that docs/own-learner.md shows."""

import re
import sys
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

from peer.errors import InputError
from peer.models import LEARNERS, learner_class
from peer.rows import Rows, Shape, Task
from tests.networks import blobs, documents, loss, network_of, run

PAGE = Path(__file__).parents[2] / "docs" / "own-learner.md"


@pytest.fixture(
    params=[*(n for n in LEARNERS if n != "mlp-regression"), "own:Network", "own:Perceptron"]
)
def name(request, monkeypatch):
    module = ModuleType("own")
    for code in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        exec(code, module.__dict__)
    monkeypatch.setitem(sys.modules, "own", module)
    return request.param


def easy(count, seed):
    """Two classes that even a learner with no scaling and no bias can part."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(count) % 2
    return Rows.of(rng.normal(size=(count, 3)) / 3 + (2 * y[:, None] - 1) * [1, -1, 0.5], y)


def assert_learnt(network, test):
    task = network.nodes.learner.task
    spread = np.nansum(np.square(test.dense - np.nanmean(test.dense, axis=0)))
    limit = {Task.CLASSIFY: 0.05, Task.REGRESS: 0.25, Task.CLUSTER: 0.3 * spread}[task]
    assert loss(network, test) < limit


@pytest.mark.parametrize("nodes", [4, 100, 150], ids=["many rows", "one row", "some none"])
def test_it_learns(name, nodes):
    assert_learnt(run(network_of(easy(100, 0), name, nodes=nodes), 60), easy(200, 1))


def test_a_node_alone_learns_its_own_rows(name):
    network = network_of(easy(100, 0), name, nodes=1)
    assert_learnt(run(network, 60), easy(200, 1))


def test_gaps_are_tolerated(name):
    train, test = easy(200, 0), easy(200, 1)
    train.dense[::5, 0] = test.dense[::5, 1] = np.nan
    assert_learnt(run(network_of(train, name, nodes=20), 60), test)


@pytest.mark.parametrize("width", [64, 2048])
def test_sparse_rows_give_finite_answers_that_do_not_depend_on_the_batch(name, width):
    train, test = documents(60, width), documents(9, width, seed=1)
    shape = Shape(0, width, 1 if name == "regression" else 2)
    nodes = run(network_of(train, name, nodes=12, shape=shape), 15).nodes
    whole = nodes.learner.answer(nodes.queue_of(3), test)
    one = nodes.learner.answer(nodes.queue_of(3), test[4:5])
    for field, values in whole.items():
        assert np.isfinite(values).all()
        np.testing.assert_allclose(values[4:5], one[field], rtol=1e-4, atol=1e-6)


def test_messages_and_queues_keep_their_layouts(name):
    nodes = run(network_of(easy(30, 0), name), 30).nodes
    (sent, *_) = [batch for batch in nodes.tick(np.arange(30)) if batch.kind == "model"]
    assert {n: (a.dtype, a.shape[1:]) for n, a in sent.body.items()} == nodes.layouts["model"]
    assert not any(
        np.shares_memory(a, b) for a in sent.body.values() for b in nodes._state().values()
    )
    queue = nodes.queue_of(0)
    assert {n: (a.dtype, a.shape[1:]) for n, a in queue.items()} == nodes.learner.published_layout
    assert {len(array) for array in queue.values()} == {10}


def test_a_model_with_nan_anywhere_is_dropped(name):
    nodes = run(network_of(easy(30, 0), name), 20).nodes
    (sent, *_) = [batch for batch in nodes.tick(np.arange(30)) if batch.kind == "model"]
    before = nodes.version
    for field, array in sent.body.items():
        all_ones = np.frombuffer(b"\xff" * array.nbytes, array.dtype).reshape(array.shape)
        if array.size:
            nodes.deliver(replace(sent, body={**sent.body, field: all_ones}))
    assert nodes.version == before


def test_a_snapshot_restores_the_same_answers(name):
    old, new = run(network_of(easy(30, 0), name), 20).nodes, network_of(easy(30, 0), name).nodes
    new.restore(old.snapshot())
    np.testing.assert_equal(new.queue_of(7), old.queue_of(7))
    with pytest.raises(ValueError, match="another learner, shape or number"):
        network_of(easy(31, 0), name).nodes.restore(old.snapshot())


def test_probabilities_sum_to_one_and_agree_with_the_label():
    for classes in (2, 4):
        nodes = run(network_of(blobs(200, classes=classes), "logistic"), 15).nodes
        answer = nodes.learner.answer(nodes.queue_of(0), blobs(500, classes=classes, seed=1))
        np.testing.assert_allclose(answer["probabilities"].sum(axis=1), 1)
        assert (answer["probabilities"].argmax(axis=1) == answer["label"]).all()


@pytest.mark.parametrize("wrong", ["swm", "no.such:Learner", "os:getcwd", "../x:Y"])
def test_an_unknown_learner_is_named(wrong):
    with pytest.raises(InputError, match=re.escape(wrong)):
        learner_class(wrong)
