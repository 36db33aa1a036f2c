"""The wire decoder and the state loader under a coverage-guided fuzzer."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

FUZZ_SECONDS = int(os.environ.get("FUZZ_SECONDS", 30))


@pytest.mark.parametrize("target", ["wire", "state"])
def test_no_input_crashes_a_node(target, tmp_path):
    limits = [f"-max_total_time={FUZZ_SECONDS}", "-timeout=20", "-rss_limit_mb=1000"]
    command = [sys.executable, "-m", "checks.fuzz.fuzz", target, tmp_path, *limits]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    assert int(re.search(r"Done (\d+) runs", result.stderr)[1]) > 1000
