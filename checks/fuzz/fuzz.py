"""Fuzzes one target: `python -m checks.fuzz.fuzz TARGET FOLDER [LIBFUZZER OPTIONS]`.

The targets are wire, member, seal and state.

An input that fails is written to FOLDER. Once it is fixed, keep it in tests/node/findings.
With `-seed` and PYTHONHASHSEED, a run all but repeats.
"""

import asyncio
import logging
import random
import sys
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["sampler", "peer.daemon", "peer.gossip"]):
    from tests.node.targets import targets


def leave_nothing_to_chance(loop: asyncio.AbstractEventLoop) -> None:
    """The node's own draws and its timers would show as coverage, and steer the fuzzer."""
    default_rng = np.random.default_rng
    np.random.default_rng = lambda seed=0: default_rng(seed)
    random.seed(0)
    loop.time = lambda: 0.0


def main(name: str, folder: Path, *options: str) -> None:
    logging.disable()
    (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
    loop = asyncio.new_event_loop()
    leave_nothing_to_chance(loop)
    running = targets(folder)
    target = loop.run_until_complete(running.__aenter__())[name]
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)

    async def feed(data: bytes) -> None:
        target.feed(data)

    arguments = [sys.argv[0], str(corpus), f"-artifact_prefix={folder}/{name}-", "-reload=0"]
    atheris.Setup([*arguments, *options], lambda data: loop.run_until_complete(feed(data)))
    atheris.Fuzz()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])
