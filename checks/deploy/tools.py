"""Running programs, asking servers, and waiting for either."""

import json
import os
import subprocess
import time
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
# Where setup.sh installs Compose and Kubernetes.
TOOLS = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache", "gossiplearn/deploy-tools/bin")
IMAGE = "gossiplearn:local"
SETOSA = "/predict?x=5.1,3.5,1.4,0.2"
VIRGINICA = "/predict?x=7.7,3.0,6.1,2.3"

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def run(*command: str | Path, env: dict[str, str] | None = None) -> str:
    """The output of a command that must succeed."""
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, f"{command}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout


def inspect(*containers: str) -> list[dict[str, Any]]:
    return json.loads(run("docker", "inspect", *containers))


def address(container: str) -> str:
    (network,) = inspect(container)[0]["NetworkSettings"]["Networks"].values()
    return network["IPAddress"]


def ask(url: str, body: bytes | None = None, token: str | None = None) -> Any:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with _direct.open(urllib.request.Request(url, body, headers), timeout=10) as reply:
        return json.load(reply)


def wait(condition: Callable[[], Any], what: str, seconds: float = 300) -> Any:
    """The first true value of `condition`. A server that is not up yet counts as false."""
    deadline = time.monotonic() + seconds
    last: object = None
    while time.monotonic() < deadline:
        try:
            if last := condition():
                return last
        except (OSError, HTTPException) as error:
            last = error
        time.sleep(1)
    raise AssertionError(f"Waited {seconds} s until {what}; the last answer was {last!r}")


def wait_for_answers(*hosts: str) -> None:
    """Two species, because a model that has learned nothing gets one of them right."""

    def labels(path: str) -> set[str]:
        return {ask(f"http://{host}:8000{path}")["label"] for host in hosts}

    wait(
        lambda: labels(SETOSA) == {"setosa"} and labels(VIRGINICA) == {"virginica"},
        f"{hosts} tell setosa from virginica",
    )
