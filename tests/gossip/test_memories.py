"""What a node has seen for long does not blind it to what comes next."""

import numpy as np

from peer import tuning
from peer.training import radius
from peer.training.scaling import Scaling
from tests.networks import blobs, network_of, run


def scaling(mean, scale):
    return Scaling(np.full((1, 1), mean), np.float32([[scale]]), np.ones((1, 1), np.float32))


def test_a_scaling_follows_a_drift_however_many_surveys_came_before():
    own, no_news = scaling(0.0, 1), np.zeros((1, 1), bool)
    for mean in np.repeat([0.0, 1.0], [30 * tuning.HALVING, 3 * tuning.HALVING]):
        own.learn(scaling(mean, 1), no_news)
    assert own.mean > 0.9


def test_clipping_returns_after_a_long_run_of_models_that_are_endlessly_far():
    own = run(network_of(blobs(16)), 20).nodes.models[np.arange(1)]
    far, medians = own[np.arange(1)], np.ones((1, 3), np.float32)
    own.scaling.scale[:], far.scaling.mean[:] = 1e-30, 1e30
    with np.errstate(over="ignore", invalid="ignore"):
        for other in [far] * 500 + [own] * 100:
            radius.within(medians, own.compare(other)[1])
    assert (radius.within(medians, np.full((1, 3), 100, np.float32)) < 0.1).all()
