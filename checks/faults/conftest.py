from contextlib import ExitStack

import pytest

from benchmarks.processes import Fleet
from peer.data import load

PERIOD = 0.1


@pytest.fixture
def make_fleet(tmp_path):
    """Deals Iris into so many shares. No node may log a traceback."""
    with ExitStack() as stack:

        def make_fleet(shares, **options):
            options = {"period": PERIOD, "test": tmp_path / "test.jsonl"} | options
            return stack.enter_context(Fleet(tmp_path, load(), shares, **options))

        yield make_fleet
    for log in tmp_path.glob("*.log"):
        assert "Traceback" not in log.read_text()
