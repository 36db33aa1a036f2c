"""Requests generated from a node's own description, sent to that node. Needs schemathesis."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.live import live_cluster
from peer.data import load

# Left out is the check that whatever the description forbids is refused: a node also takes
# numbers as text, names in any case and labels in other spellings.
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "unsupported_method",
]


@pytest.mark.parametrize("learner", ["svm", "logistic", "regression", "kmeans"])
def test_every_response_is_as_described(learner, mixed, tmp_path, capfd):
    k = 3 if learner == "kmeans" else None
    dataset = load() if learner == "svm" else mixed(learner=learner, k=k)
    with live_cluster(tmp_path / "cluster", dataset) as node:
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{node.url}/openapi.json",
        ]
        options = [f"--checks={','.join(CHECKS)}", "--max-examples=100", "--seed=1", "--no-color"]
        options += ["--suppress-health-check=too_slow", "--request-timeout=60"]
        result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        assert node.metric("gossiplearn_samples_total") > 0
        assert node.ask("/healthz")[0] == 200
    # No traceback and no warning of numpy's. The fuzzer's rows do earn these two.
    earned = "samples are gone", "disagrees with this site's rows"
    log = capfd.readouterr().err.splitlines()
    assert [line for line in log if not any(words in line for words in earned)] == []
