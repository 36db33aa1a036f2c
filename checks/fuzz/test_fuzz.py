"""The wire decoder and the state loader under a coverage-guided fuzzer.

The seed is fixed, so that a failure follows from a change. FUZZ_SEED=0 draws another.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

FUZZ_SEED = os.environ.get("FUZZ_SEED", "1")


@pytest.mark.parametrize(
    ("target", "runs"),
    [("wire", 60_000), ("member", 30_000), ("seal", 20_000), ("state", 40_000)],
)
def test_no_input_crashes_a_node(target, runs, tmp_path):
    options = [f"-seed={FUZZ_SEED}", f"-runs={runs}", "-timeout=60", "-rss_limit_mb=1000"]
    result = subprocess.run(
        [sys.executable, "-m", "checks.fuzz.fuzz", target, tmp_path, *options],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": "0"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    assert f"Done {runs} runs" in result.stderr
