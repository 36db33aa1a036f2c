"""Fuzzes one target: `python -m checks.fuzz.fuzz wire|state FOLDER [LIBFUZZER OPTIONS]`.

An input that fails is written to FOLDER. Once it is fixed, keep it in tests/node/findings.
"""

import asyncio
import logging
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["sampler", "peer.daemon", "peer.gossip"]):
    from tests.node.targets import targets


def main(name: str, folder: Path, *options: str) -> None:
    logging.disable()
    (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
    loop = asyncio.new_event_loop()
    running = targets(folder)
    target = loop.run_until_complete(running.__aenter__())[name]
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)

    async def feed(data: bytes) -> None:
        target.feed(data)

    arguments = [sys.argv[0], str(corpus), f"-artifact_prefix={folder}/{name}-", *options]
    atheris.Setup(arguments, lambda data: loop.run_until_complete(feed(data)))
    atheris.Fuzz()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])
