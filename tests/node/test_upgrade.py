"""What earlier releases stored opens whole, and learning goes on from it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from peer import load_model
from peer.model import Model
from sampler.messages import Messages

FIXTURES = sorted(Path(__file__).parent.glob("version-*-learners/*"))
each_fixture = pytest.mark.parametrize("fixture", FIXTURES, ids=lambda f: "/".join(f.parts[-2:]))


def assert_answers(model, fixture):
    for line in (fixture / "answers.jsonl").read_text().splitlines():
        x, expected = json.loads(line).values()
        (answer,) = model.answers(model.config.schema.encode([x]))
        if "confidence" in expected and "votes" not in expected:  # It was the queue's share.
            expected["votes"] = expected.pop("confidence")
        for name, value in expected.items():
            assert answer[name] == (value if name == "label" else pytest.approx(value, rel=1e-6))


@each_fixture
def test_a_saved_model_gives_its_answers_and_can_be_saved_again(fixture, tmp_path):
    model = load_model(fixture / "model.json")
    assert_answers(model, fixture)
    model.save(tmp_path / "again.json")
    assert_answers(load_model(tmp_path / "again.json"), fixture)


@each_fixture
async def test_a_state_folder_keeps_its_answers_samples_and_peers(start, folder, tmp_path, fixture):
    state = shutil.copytree(fixture / "state", tmp_path / "state")
    files = {"config": fixture / "cluster.toml", "data": fixture / "rows.jsonl"}
    for _ in "migrated", "and opened again":
        # Its one peer is port 1 of this machine, and no tick comes to dial it.
        node = await start(state=state, key_file=folder / "cluster.key", period=86_400, **files)
        nodes = node.nodes
        assert (node.peers(), len(nodes.holdings.rows)) == (["127.0.0.1:1"], 50)
        assert_answers(Model(node.config, nodes.queue_of(0)), fixture)
        await node.__aexit__()

    def loss():
        rows = nodes.holdings.rows
        return nodes.learner.loss(nodes.learner.answer(nodes.queue_of(0), rows), rows)

    before, age = loss(), nodes.ages[0]
    for _ in range(40):
        for batch in nodes.tick(np.arange(1)):
            if fixture.name == "pegasos" and batch.kind == "model":
                nodes.deliver(Messages("model", batch.receivers, batch.senders, batch.body))
        assert loss() < 1.25 * before + 0.05
    assert nodes.ages[0] > age + 20
