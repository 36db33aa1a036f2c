from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peer.gossip import tally
from peer.gossip.census import CROWD, PATIENCE
from peer.rows import Shape
from peer.simulation.network import Network
from tests.networks import blobs, network_of, run

values = st.floats(-1e30, 1e30).filter(lambda v: v == 0 or abs(v) > 1e-15) | st.just(np.nan)


def moments(*parts):
    total = sum(tally.of(np.array(part)) for part in parts)
    return tally.moments(total.to_bytes(tally.size(len(parts[0][0])), "little"))


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(values, min_size=1, max_size=12))
def test_tallies_add_up_to_the_exact_mean_and_spread(column):
    (mean,), (spread,), _ = moments(*([[value]] for value in column))
    exact = [Fraction(value) for value in column if not np.isnan(value)] or [0]
    centre = sum(exact) / len(exact)
    variance = sum((value - centre) ** 2 for value in exact) / len(exact)
    assert mean == pytest.approx(float(centre), rel=1e-15, abs=1e-30)
    assert spread == pytest.approx(float(variance) ** 0.5, rel=1e-15, abs=1e-30)


def test_a_huge_offset_loses_no_spread():
    np.testing.assert_equal(
        moments([[1.7e9 - 0.25, 7]], [[1.7e9 + 0.25, 7]]), [[1.7e9, 7], [0.25, 0], [2, 2]]
    )


class Tapped(Network):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.walks = []

    def _deliver(self, batch):
        self.walks += [batch[i : i + 1] for i in range(len(batch)) if batch.kind == "census"]
        return super()._deliver(batch)


def test_a_walk_is_noise_on_its_way_and_comes_home_only_with_a_crowd():
    walks = run(network_of(blobs(16), kind=Tapped), 10).walks
    home = [walk for walk in walks if walk.receivers[0] == walk.body["peers"][0, 0]]
    assert home
    for walk in home:
        assert len(set(walk.body["peers"][0].tolist()) - {-1}) == 1 + CROWD
    assert all(tally.moments(walk.body["tally"].tobytes()) is None for walk in walks)


@pytest.mark.parametrize("count", [2, 3, CROWD])
def test_a_cluster_smaller_than_a_crowd_waits_for_more_and_then_makes_do(count):
    network = run(network_of(blobs(count)), PATIENCE)
    assert not network.nodes.started.any()
    run(network, 8)
    assert all(map(network.nodes.ready, range(count)))


def test_a_lone_row_is_never_made_a_model():
    assert not run(network_of(blobs(1), shape=Shape(6, 0, 2)), 50).nodes.ready(0)


@pytest.mark.parametrize("offset", [0, 1e6, 1.7e9])
def test_a_walk_that_met_a_wild_row_starts_no_model(offset):
    for seed in range(5):
        rows = blobs(16, seed=seed)
        rows.dense[:] += offset
        rows.dense[3] = 1e12
        nodes = run(network_of(rows, seed=seed), 15).nodes
        assert nodes.started.all()
        assert nodes.models["log_scale"].max() < np.log(1e5)


def test_the_only_value_in_a_column_of_gaps_gets_into_no_model():
    for seed in range(8):
        rows = blobs(16, seed=seed)
        rows.dense[:, 0] = np.where(np.arange(16) == 3, 73512.25, np.nan)
        nodes = run(network_of(rows, seed=seed), 10).nodes
        assert np.abs(nodes.models["mean"][:, 0] - 73512.25).min() > 1000
