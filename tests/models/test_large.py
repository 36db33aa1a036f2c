"""Models with so many weights that they travel in bytes, and have a shorter queue."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from peer.rows import Shape
from peer.simulation.network import model_bytes
from peer.training import packing
from tests.networks import documents, loss, network_of, run


@settings(derandomize=True, database=None, deadline=None, max_examples=20)
@given(st.integers(0, 300), st.integers(-20, 20))
def test_a_long_vector_keeps_seven_bits_of_each_blocks_largest(more, magnitude):
    vectors = np.random.default_rng(more).standard_normal((2, packing.LONG + more), np.float32)
    vectors[:, :1024] *= 1000
    vectors[:, 1024:2048] = 0
    vectors *= np.float32(10.0**magnitude)
    missed = packing.unpack("x", packing.pack("x", vectors), vectors.shape[1]) - vectors
    for part in slice(1024), slice(1024, 2048), slice(2048, None):
        assert np.abs(missed[:, part]).max() <= np.abs(vectors[:, part]).max() / 250


def test_it_learns_from_messages_of_about_a_byte_a_weight():
    network = network_of(documents(400), nodes=4, shape=Shape(0, packing.LONG, 2))
    assert loss(run(network, 30), documents(500, seed=1)) < 0.02
    assert model_bytes(network.nodes) < 1.03 * packing.LONG


def test_its_queue_is_shorter_unless_a_stored_one_was_not():
    nodes = network_of(documents(8), nodes=1, shape=Shape(0, 2**21, 2)).nodes
    state = nodes.snapshot()
    assert state["queue.weights"].shape[1] == 1
    stored = {n: a.repeat(3, axis=1) if n.startswith("queue.") else a for n, a in state.items()}
    nodes.restore(stored | {"pushed": np.array([7])})
    assert len(nodes.queue_of(0)["weights"]) == 3
