"""The checks that every built-in learner passes, for you to run on your own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from peer.gossip import Nodes, Options, make_nodes
from peer.models import GradientLearner, Predictor, learner_class, learner_name, make_learner
from peer.models.base import layout_of
from peer.rows import Holdings, Rows, Shape, Sparse, Task
from peer.simulation import measures
from peer.simulation.network import Network
from peer.simulation.scenario import Scenario
from sampler.messages import Messages


def check_learner(learner: str | type[Predictor]) -> None:
    """Run `CHECKS`, and raise the error of the first that fails, with its name in a note."""
    name = learner_name(learner)
    for check in CHECKS:
        try:
            check(name)
        except Exception as error:
            error.add_note(f"{name} fails the check {check.__name__}")
            raise


def has_the_gradient_of_its_scores(name: str) -> None:
    """Along a random direction in each parameter, `backward` agrees with finite differences."""
    learner, rng = _trained(name, _easy(1), 1, 0).learner, np.random.default_rng(0)
    if not isinstance(learner, GradientLearner) or learner.task is Task.CLUSTER:
        return
    at = learner.named(learner.first[None] + rng.normal(size=len(learner.first)) / 10)
    x, slopes = (rng.normal(size=(1, 5, width)) for width in (learner.inputs, learner.outputs))
    for key, gradient in learner.backward(at, x, slopes).items():
        way = rng.normal(size=at[key].shape)
        ahead, behind = (learner.forward(at | {key: at[key] + h * way}, x) for h in (1e-3, -1e-3))
        expected, found = np.sum((ahead - behind) * slopes) / 2e-3, np.sum(gradient * way)
        agree = abs(found - expected) <= 0.1 * np.linalg.norm(gradient) + 1e-3
        _expect(agree, f"backward gives a slope of {found:.3g} by {key!r}, forward {expected:.3g}")


def learns_with_many_rows_at_each_node(name: str) -> None:
    _expect_learnt(_trained(name, _easy(100), 4, 60), _easy(200, 1))


def learns_with_one_row_at_each_node(name: str) -> None:
    _expect_learnt(_trained(name, _easy(100), 100, 60), _easy(200, 1))


def learns_though_some_nodes_have_no_rows(name: str) -> None:
    _expect_learnt(_trained(name, _easy(100), 150, 60), _easy(200, 1))


def learns_at_a_node_alone(name: str) -> None:
    _expect_learnt(_trained(name, _easy(100), 1, 60), _easy(200, 1))


def tolerates_gaps(name: str) -> None:
    train, test = _easy(200), _easy(200, 1)
    train.dense[::5, 0] = test.dense[::5, 1] = np.nan
    _expect_learnt(_trained(name, train, 20, 60), test)


def answers_a_sparse_row_alike_in_any_batch(name: str) -> None:
    for width in (64, 2048):
        nodes, test = _trained(name, _words(60, width), 12, 15, width), _words(9, width, 1)
        whole, one = (nodes.learner.answer(nodes.queue_of(3), rows) for rows in (test, test[4:5]))
        for field, values in whole.items():
            _expect(np.isfinite(values).all(), f"{field} is not finite")
            np.testing.assert_allclose(values[4:5], one[field], rtol=1e-4, atol=1e-6)


def keeps_the_layouts_of_messages_and_queues(name: str) -> None:
    nodes = _trained(name, _easy(30), 30, 30)
    sent, queue = _models_sent(nodes).body, nodes.queue_of(0)
    _expect(layout_of(dict(sent)) == nodes.layouts["model"], "a message's layout moved")
    _expect(layout_of(queue) == nodes.learner.published_layout, "the queue's layout moved")
    _expect({len(array) for array in queue.values()} == {10}, "the queue is not full")
    before = {field: array.copy() for field, array in nodes.snapshot().items()}
    for array in sent.values():
        array[...] = 0
    np.testing.assert_equal(nodes.snapshot(), before, "a message shares memory with its sender")


def drops_a_model_with_nan_anywhere(name: str) -> None:
    nodes = _trained(name, _easy(30), 30, 20)
    sent, before = _models_sent(nodes), nodes.version
    for field, array in sent.body.items():
        if array.size:
            all_ones = np.frombuffer(b"\xff" * array.nbytes, array.dtype).reshape(array.shape)
            nodes.deliver(replace(sent, body={**sent.body, field: all_ones}))
            _expect(nodes.version == before, f"a model with NaN in {field} was taken")


def restores_its_queue_from_a_snapshot(name: str) -> None:
    old, new = _trained(name, _easy(30), 30, 20), _trained(name, _easy(30), 30, 0)
    new.restore(old.snapshot())
    np.testing.assert_equal(new.queue_of(7), old.queue_of(7))


CHECKS: list[Callable[[str], None]] = [
    has_the_gradient_of_its_scores,
    learns_with_many_rows_at_each_node,
    learns_with_one_row_at_each_node,
    learns_though_some_nodes_have_no_rows,
    learns_at_a_node_alone,
    tolerates_gaps,
    answers_a_sparse_row_alike_in_any_batch,
    keeps_the_layouts_of_messages_and_queues,
    drops_a_model_with_nan_anywhere,
    restores_its_queue_from_a_snapshot,
]
"""Each takes a learner's name."""


def _easy(count: int, seed: int = 0) -> Rows:
    """Two classes that even a learner with no scaling and no bias can part."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(count) % 2
    return Rows.of(rng.normal(size=(count, 3)) / 3 + (2 * y[:, None] - 1) * [1, -1, 0.5], y)


def _words(count: int, width: int, seed: int = 0) -> Rows:
    """Sixteen words a row, of which four are typical of the class."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(count) % 2
    indices = rng.integers(width, size=(count, 16), dtype=np.int32)
    indices[:, :4] = rng.integers(20, size=(count, 4)) + 20 * y[:, None]
    values = np.full(indices.size, 0.25, np.float32)
    sparse = Sparse(np.arange(count + 1) * 16, indices.ravel(), values)
    return Rows(np.zeros((count, 0)), sparse, y.astype(float))


def _trained(name: str, rows: Rows, count: int, cycles: int, width: int = 0) -> Nodes:
    shape = Shape(rows.dense.shape[1], width, 1 if learner_class(name).task is Task.REGRESS else 2)
    rng = np.random.default_rng(0)
    nodes = make_nodes(make_learner(name, shape), Holdings.evenly(rows, count), rng, Options())
    network = Network(nodes, Scenario(), rng)
    for _ in range(cycles):
        network.run_cycle()
    return nodes


def _models_sent(nodes: Nodes) -> Messages:
    return next(batch for batch in nodes.tick(np.arange(nodes.count)) if batch.kind == "model")


def _expect_learnt(nodes: Nodes, test: Rows) -> None:
    spread = np.nansum(np.square(test.dense - np.nanmean(test.dense, axis=0)))
    limit = {Task.CLASSIFY: 0.05, Task.REGRESS: 0.25, Task.CLUSTER: 0.3 * spread}[
        nodes.learner.task
    ]
    some = np.arange(nodes.count - 1, -1, -(nodes.count // 16 or 1))
    loss = measures.losses(nodes, some, test)[0]
    _expect(loss < limit, f"the {nodes.learner.loss_name} is {loss:.3g}, and not below {limit:.3g}")


def _expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)
