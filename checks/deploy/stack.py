"""The committed compose file, run as a project of its own."""

import os
import re
import secrets
from typing import Any
from urllib.parse import urlencode

from checks.deploy.tools import TOOLS, ask, inspect, run, wait

API = "http://127.0.0.1:8000"
PROMETHEUS = "http://127.0.0.1:9090/api/v1"


class Stack:
    """Leaving the `with` block removes the project's containers, network and volumes."""

    def __init__(self) -> None:
        self.name = f"gossiplearn-check-{secrets.token_hex(3)}"
        self.settings: dict[str, str] = {}

    def __enter__(self) -> "Stack":
        return self

    def __exit__(self, *_: object) -> None:
        self.compose("down", "--volumes", "--timeout", "1")

    def compose(self, *arguments: str) -> str:
        env = {name: value for name, value in os.environ.items() if "GOSSIPLEARN" not in name}
        env |= {f"GOSSIPLEARN_{name}": value for name, value in self.settings.items()}
        # An empty file of settings keeps a developer's own .env out of it.
        options = ("--project-name", self.name, "--env-file", os.devnull)
        return run(TOOLS / "docker-compose", *options, *arguments, env=env)

    def containers(self, *services: str) -> list[str]:
        """The running ones, the first replica first."""
        found = inspect(*self.compose("ps", "--quiet", *services).split())
        found.sort(key=lambda c: int(c["Config"]["Labels"]["com.docker.compose.container-number"]))
        return [container["Id"] for container in found]

    def read(self, path: str) -> str:
        """A file of the shared volume."""
        return self.compose("exec", "-T", "api", "cat", path)

    def shares(self) -> list[str]:
        """The rows that each running replica was started on."""
        files = [_data_file(container) for container in self.containers("node")]
        assert len(set(files)) == len(files), f"Replicas share a file: {files}"
        return [self.read(file) for file in files]


def _data_file(container: str) -> str:
    """A container runs a script that picks its file, and only then the node."""
    return wait(
        lambda: re.search(r"--data\s+(\S+)", run("docker", "top", container)), "the node starts"
    )[1]


def query(expression: str) -> list[dict[str, Any]]:
    return ask(f"{PROMETHEUS}/query?{urlencode({'query': expression})}")["data"]["result"]


def by_host(expression: str) -> dict[str, float]:
    return {
        series["metric"]["instance"].removesuffix(":8000"): float(series["value"][1])
        for series in query(expression)
    }
