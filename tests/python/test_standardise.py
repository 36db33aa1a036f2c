from dataclasses import replace

import numpy as np
from click.testing import CliRunner
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score

from peer import Model, load_model
from peer.cli import gossiplearn
from peer.data import Config, load
from peer.simulation.experiment import Experiment


def test_init_standardises_wine_and_its_cultivars_are_found(tmp_path):
    x, cultivars = load_wine(return_X_y=True)
    np.savetxt(data := tmp_path / "wine.csv", x, delimiter=",", fmt="%g")

    def init(folder, *more):
        call = ["init", str(data), "--learner", "kmeans", "--k", "3", "-o", str(folder), *more]
        return CliRunner().invoke(gossiplearn, call).stderr, Config.load(folder / "cluster.toml")

    said, config = init(tmp_path / "on")
    assert "Turned on --standardise" in said
    said, plain = init(tmp_path / "off", "--no-standardise")
    assert "Turned on" not in said and "standardise" not in plain.dumps()
    assert config.fingerprint != plain.fingerprint

    dataset = replace(load(data, test=data, learner="kmeans", k=3), config=config)
    scores = []
    for seed in range(5):
        experiment = Experiment(dataset, nodes=4, seed=seed)
        experiment.run([100])
        Model(config, experiment.nodes.queue_of(0)).save(saved := tmp_path / "model.json")
        scores.append(adjusted_rand_score(cultivars, load_model(saved).predict(x)))
    assert np.mean(scores) > 0.85
    assert min(scores) > 0.8
