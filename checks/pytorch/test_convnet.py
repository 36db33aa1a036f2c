"""The example's network on scikit-learn's 8 × 8 digits, in the Python that setup.sh made."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

ROOT = Path(__file__).parents[2]

NODES = """
import asyncio
from peer import Node, Settings, load_model
from peer.data import load, write_cluster
from peer.model import Model

async def main():
    dataset = load("digits.csv", learner="convnet:build")
    write_cluster(".", dataset, 1)
    here = {"listen": "127.0.0.1:0", "api": "127.0.0.1:0", "period": 0.15, "state": "state"}
    settings = Settings("cluster.toml", data="nodes/0.jsonl", **here)
    async with Node(settings) as node:
        while node.nodes.ages[0] < 30:
            await asyncio.sleep(0.05)
    async with Node(settings) as node:
        Model(node.config, node.nodes.queue_of(0)).save("model.json")
    answer = load_model("model.json", "convnet:build").answer(dataset.test)
    print((answer["label"] != dataset.test.y).mean())

asyncio.run(main())
"""


@pytest.fixture
def python(tmp_path):
    x, y = load_digits(return_X_y=True)
    np.savetxt(tmp_path / "digits.csv", np.column_stack([x, y])[:600], "%d", ",")
    environment = os.environ | {"PYTHONPATH": f"{ROOT / 'examples'}:{ROOT}", "OMP_NUM_THREADS": "1"}

    def run(*arguments):
        command = [ROOT / ".venv-torch/bin/python", *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def test_sites_learn_it_together(python):
    design = "--learner=convnet:build", "--nodes=4", "--split=dirichlet:0.5", "--cycles=30"
    result = python("-m", "peer", "simulate", "digits.csv", *design, "--eval-every=30", "--json")
    assert result["curve"][-1]["error"] < 0.15


def test_a_node_trains_it_and_its_state_and_saved_model_answer(python):
    assert python("-c", NODES) < 0.15
