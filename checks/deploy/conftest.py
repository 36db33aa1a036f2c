"""Checks of the Dockerfile, the compose file and deploy/. Run setup.sh first."""

import secrets
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from checks.deploy.stack import Stack
from checks.deploy.tools import IMAGE, address, run


@pytest.fixture(scope="session")
def image() -> str:
    Stack().compose("build")
    return IMAGE


@pytest.fixture
def dealt(tmp_path: Path) -> Path:
    """A folder from `gossiplearn init`, with Iris dealt among 18 nodes."""
    run(sys.executable, "-m", "peer", "init", "-o", tmp_path / "dealt", "--nodes", "18")
    return tmp_path / "dealt"


@pytest.fixture
def start_host(image: str) -> Iterator[Callable[..., str]]:
    """Starts a read-only container on a private network, and returns its address."""
    network = f"gossiplearn-check-{secrets.token_hex(3)}"
    started: list[str] = []

    def start(options: list[str], arguments: list[str]) -> str:
        confined = ("--read-only", "--cap-drop=ALL", "--no-healthcheck", f"--network={network}")
        started.append(run("docker", "create", *confined, *options, image, *arguments).strip())
        run("docker", "start", started[-1])
        return address(started[-1])

    run("docker", "network", "create", network)
    yield start
    for container in started:
        run("docker", "rm", "--force", "--volumes", container)
    run("docker", "network", "rm", network)
