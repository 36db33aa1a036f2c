"""A slow learner's gradients are taken on a thread."""

import threading

import numpy as np

from peer.gossip import Options, make_nodes
from peer.models.linear import Logistic
from peer.rows import Holdings, Shape
from sampler.messages import Messages
from tests.networks import blobs, network_of, run


def test_ticks_go_on_while_a_gradient_is_held_up():
    gate, finished = threading.Event(), threading.Semaphore(0)

    class Slow(Logistic):
        is_slow = True

        def gradient(self, *arguments):
            assert threading.current_thread() is not threading.main_thread()
            assert gate.wait(60)
            finished.release()
            return super().gradient(*arguments)

    holdings, rng = Holdings.evenly(blobs(50), 1), np.random.default_rng(0)
    nodes = make_nodes(Slow(Shape(6, 0, 2)), holdings, rng, Options(threaded=True))
    for _ in range(20):
        nodes.tick(np.arange(1))
    assert nodes.started[0] and nodes.ages[0] == 0
    gate.set()
    for age in range(1, 4):
        assert finished.acquire(timeout=60)
        while nodes.ages[0] < age:
            nodes.tick(np.arange(1))
    assert nodes.ready(0)


def test_a_share_counts_the_rows_that_its_gradient_was_taken_on():
    class Slow(Logistic):
        is_slow = True

    trained = run(network_of(blobs(100), "logistic", nodes=1), 20).nodes
    holdings, rng = Holdings.evenly(blobs(1), 1), np.random.default_rng(0)
    too_many_to_learn_alone = Options(min_batch=101, threaded=True)
    nodes = make_nodes(Slow(Shape(6, 0, 2)), holdings, rng, too_many_to_learn_alone)
    nodes.restore(trained.snapshot())
    call = {name: np.zeros((1, *f.shape), f.dtype) for name, f in nodes.layouts["call"].items()}
    call["peers"][:], shares = 2, []
    while not shares:
        nodes.deliver(Messages("call", np.array([1]), np.array([0]), call))
        shares = [batch for batch in nodes.tick(np.arange(1)) if batch.kind == "gradient-share"]
        nodes.holdings = trained.holdings
    assert shares[0].body["rows"] == 1


def test_a_lone_node_whose_steps_take_many_periods_serves_its_recent_weights():
    nodes, everybody = network_of(blobs(200), "logistic", nodes=1).nodes, np.arange(1)
    for period in range(300):
        nodes._has_gradient = lambda asked, due=period % 15 == 0: nodes.started[asked] & due
        nodes.tick(everybody)
    served, working = nodes.queue_of(0)["weights"][-1].ravel(), nodes.directions(everybody)[0]
    assert np.linalg.norm(served - working) < 0.2 * np.linalg.norm(working)
