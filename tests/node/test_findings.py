"""Inputs on which the fuzzer in checks/fuzz once broke a node. A name starts with its target."""

from pathlib import Path

import pytest

from tests.node.targets import targets

FINDINGS = sorted((Path(__file__).parent / "findings").iterdir())


@pytest.mark.parametrize("path", FINDINGS, ids=lambda path: path.stem)
async def test_it_is_refused(path, tmp_path):
    async with targets(tmp_path) as by_name:
        target = by_name[path.name.partition("-")[0]]
        assert all(target.feed(seed) for seed in target.seeds())
        assert not target.feed(path.read_bytes())
