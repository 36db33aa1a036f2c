"""Node processes that can be killed, paused, restarted and measured. Linux only."""

import json
import subprocess
import sys
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from benchmarks.live import Server, free_ports, wait_until
from peer.data import Dataset, write_cluster

COMMAND = (sys.executable, "-m", "peer")


def cpu_seconds(pid: int) -> float:
    """Of all its threads that still run."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def megabytes(pid: int, field: str = "VmRSS") -> float:
    """Its resident memory, or with "VmHWM" the most that it has had."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def children(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for path in lists for child in path.read_text().split()]


def is_running(pid: int) -> bool:
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


class NodeProcess:
    """`gossiplearn node` on loopback ports that stay the same across restarts."""

    process: subprocess.Popen[bytes]

    def __init__(self, log: Path, ports: list[int], options: dict[str, Any]) -> None:
        self.log = log
        self.api, self.port = Server(ports[0]), ports[1]
        self.address = f"127.0.0.1:{self.port}"
        self.options = {"api": f"127.0.0.1:{ports[0]}", "listen": self.address, **options}

    def start(self, **popen: Any) -> "NodeProcess":
        given = {name: value for name, value in self.options.items() if value is not None}
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*COMMAND, "node", *flags], stdin=subprocess.DEVNULL, stderr=log, **popen
            )
        return self

    def is_serving(self) -> bool:
        assert self.process.poll() is None, self.log.read_text()
        with suppress(OSError):
            return self.api.ask("/healthz")[0] == 200
        return False

    def get(self, path: str = "/status") -> Any:
        status, body = self.api.ask(path)
        assert status == 200, body
        return json.loads(body)

    def pass_cycles(self, count: int) -> None:
        status = self.get()
        seconds = 60 + 3 * count * status["period"]
        wait_until(lambda: self.get()["cycles"] >= status["cycles"] + count, seconds)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    @property
    def descriptors(self) -> int:
        return len(list(Path(f"/proc/{self.process.pid}/fd").iterdir()))


class Fleet(AbstractContextManager["Fleet"]):
    """A dataset dealt into shares. Each node joins through the first, and ends with the block."""

    def __init__(
        self, folder: Path, dataset: Dataset, shares: int, rows: int | None = None, **options: Any
    ) -> None:
        write_cluster(folder, dataset, shares, rows)
        self.folder = folder
        self.nodes: list[NodeProcess] = []
        self._shares = shares
        self._options = {"config": folder / "cluster.toml", **options}
        self._ports = free_ports(2 * shares + 8)

    def __exit__(self, *exc_info: object) -> None:
        for node in self.nodes:
            node.kill()

    def add(self, popen: dict[str, Any] | None = None, **options: Any) -> NodeProcess:
        """Start a node on the next share, or with no rows once the shares have run out."""
        number = len(self.nodes)
        defaults = {
            "data": self.folder / "nodes" / f"{number}.jsonl" if number < self._shares else None,
            "join": self.nodes[0].address if number else None,
        }
        ports = [self._ports.pop(), self._ports.pop()]
        node = NodeProcess(self.folder / f"{number}.log", ports, defaults | self._options | options)
        self.nodes.append(node.start(**popen or {}))
        return node

    def start(self) -> list[NodeProcess]:
        """Start a node on each share that has none, and wait until all of them can predict."""
        while len(self.nodes) < self._shares:
            self.add()
        wait_until(lambda: all(node.is_serving() and node.api.is_ready() for node in self.nodes))
        return list(self.nodes)
