"""Brings the models in a state file of version 1 up to date. All else in it is unchanged."""

import numpy as np

from peer import tuning
from peer.gossip.queues import LENGTH
from peer.model import upgraded
from peer.models import GradientLearner, Models, Predictor
from peer.models.kmeans import KMeans
from peer.training.quality import Quality


def from_version_1(old: Models, learner: Predictor) -> Models:
    """Queues stay as they are, and each node goes on from the newest model in its own."""
    if not isinstance(learner, GradientLearner):
        return {name: array for name, array in old.items() if name not in ("secret", "heard")}
    queue = {name[6:]: array for name, array in old.items() if name.startswith("queue.")}
    pushed = old["pushed"]
    newest = {
        name: ring[np.arange(len(ring)), (pushed - 1) % LENGTH] for name, ring in queue.items()
    }
    weights = np.tile(learner.first, (len(pushed), 1))
    named, dense = learner.named(weights), learner.shape.dense
    if isinstance(learner, KMeans):
        centroids, radius = newest["centroids"], np.exp(old["model.log_radius"][:, :dense])
        mean = centroids[:, :, :dense].mean(axis=1)
        scale = np.hypot(centroids[:, :, :dense].std(axis=1), radius)
        named["places"][:] = centroids[:, np.arange(named["places"].shape[1]) % learner.outputs]
        learner.rebase(weights, mean, scale)
    else:
        mean, scale = newest["mean"], newest["scale"]
        named["weights"][:] = newest["weights"]
        named["weights"][:, :, dense + 1 :] /= tuning.SPARSE_GAIN
    return {
        "started": pushed > 0,
        "pushed": pushed,
        **{f"queue.{name}": ring for name, ring in upgraded(queue, learner).items()},
        "model.age": old["model.age"] * (pushed > 0),
        "model.weights": weights,
        "model.tallies": np.zeros((len(pushed), Quality(learner).width), np.float32),
        "settled": pushed > 0,
        "model.mean": mean,
        "model.scale": scale.astype(np.float32),
        "model.surveys": (scale > 0) * np.float32(tuning.YOUTH),
    }
