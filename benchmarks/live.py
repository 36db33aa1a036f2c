"""Real node processes on loopback, for the benchmarks and checks that put load on the API."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from peer.data import Dataset, write_cluster

# The kernel gives ports from 32,768 on to outgoing connections, and to whatever binds port 0.
_PORT_BLOCKS = range(10_240, 32_768, 64)
_JSON = {"Content-Type": "application/json"}
_claims: list[socket.socket] = []


@dataclass(frozen=True)
class Server:
    """Something that answers HTTP on a loopback port."""

    port: int
    pid: int = 0

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def ask(self, path: str, body: bytes | None = None) -> tuple[int, bytes]:
        """The status and the body of the response to a GET, or with a body to a POST."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request("GET" if body is None else "POST", path, body, _JSON)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def is_ready(self) -> bool:
        try:
            return self.ask("/readyz")[0] == 200
        except OSError:
            return False

    def peak_bytes(self) -> int:
        """The most memory that its process has had."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series with this name and these labels."""
        families = text_string_to_metric_families(self.ask("/metrics")[1].decode())
        samples = [s for family in families for s in family.samples if s.name == name]
        assert samples, f"there is no metric {name}"
        return sum(s.value for s in samples if labels.items() <= s.labels.items())


def free_ports(count: int) -> list[int]:
    """Consecutive ports that stay free until they are bound, and between restarts.

    A process claims a block of ports by listening on its first for as long as it lives.
    """
    assert count < _PORT_BLOCKS.step
    for first in _PORT_BLOCKS:
        ports = [first + 1 + step for step in range(count)]
        with suppress(OSError):
            _claims.append(socket.create_server(("127.0.0.1", first)))
            for port in ports:
                socket.create_server(("127.0.0.1", port)).close()
            return ports
    raise OSError(f"no {count} consecutive ports are free")


def wait_until(condition: Callable[[], object], seconds: float = 180) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {condition}")
        time.sleep(0.05)


@contextmanager
def python(*arguments: object) -> Iterator[int]:
    """Run this interpreter in the background while the block lasts, and give its pid."""
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


@contextmanager
def live_cluster(
    folder: Path, dataset: Dataset, nodes: int = 2, period: float = 0.1, first: Sequence[str] = ()
) -> Iterator[Server]:
    """Deal the rows to node processes, and give the first, with its `first` options, once ready."""
    write_cluster(folder, dataset, nodes)
    ports = free_ports(2 * nodes)
    with ExitStack() as stack:
        pids = []
        for node in range(nodes):
            options = {
                "config": folder / "cluster.toml",
                "data": folder / "nodes" / f"{node}.jsonl",
                "api": f"127.0.0.1:{ports[node]}",
                "listen": f"127.0.0.1:{ports[nodes + node]}",
                "join": f"127.0.0.1:{ports[nodes]}",
                "period": period,
                "log-level": "warning",
            }
            flags = [f"--{name}={value}" for name, value in options.items()]
            flags += () if node else first
            pids.append(stack.enter_context(python("-m", "peer", "node", *flags)))
        server = Server(ports[0], pids[0])
        wait_until(server.is_ready)
        yield server
