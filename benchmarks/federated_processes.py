"""The processes of `benchmarks.federated`: `python -m … ROLE FOLDER NAME PORT STEPS [ARGUMENTS]`.

Each imports only what it needs, and reads its rows from FOLDER as arrays. After each cycle or round
it notes its CPU time and its model there, to be scored when all have ended.
"""

import os
import pickle
import sys
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

SITES, BATCH_ROWS = 8, 50

# Or Flower reports to its maker.
os.environ |= {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1"}


class Trace:
    """The first note is made when all are connected. The time that notes take is left out."""

    def __init__(self, path: Path) -> None:
        self._path, self._noting = path, 0.0

    def note(self, get_model: Any = lambda: None) -> None:
        began, seconds = time.thread_time(), time.process_time() - self._noting
        with self._path.open("ab") as file:
            pickle.dump((seconds, get_model()), file)
        self._noting += time.thread_time() - began


def node(folder: Path, name: str, port: int, steps: int, period: str) -> None:
    """An ordinary node, which prints a line when it serves and starts once it has read one."""
    import asyncio

    from peer.daemon import process
    from peer.daemon.settings import Settings
    from peer.rows import Holdings, Rows

    trace, running, serving = Trace(folder / f"{name}.trace"), [], asyncio.Event()

    async def beside(node: Any) -> None:
        running.append(node.nodes)
        serving.set()

    async def gate(cycle: int) -> None:
        if cycle == 0:
            await serving.wait()  # The timer starts before the API does.
            print(flush=True)
            await asyncio.to_thread(input)
            await asyncio.sleep(float(period) * np.random.default_rng().random())  # Its own phase.
        if cycle <= steps:
            trace.note(lambda: {k: a[-1:] for k, a in running[0].queue_of(0).items()})
        if cycle == steps:
            print(flush=True)

    first = f"127.0.0.1:{port}"
    where = {"listen": first} if name == "0" else {"listen": "127.0.0.1:0", "join": first}
    settings = Settings(folder / "cluster.toml", api="127.0.0.1:0", period=float(period), **where)
    holdings = Holdings.evenly(Rows.of(**np.load(folder.parent / f"raw-{name}.npz")), 1)
    process.run(settings, "warning", beside, gate=gate, holdings=holdings)


def passes(layers: list[np.ndarray], x: np.ndarray) -> list[np.ndarray]:
    """Each layer's inputs, and last the scores. `layers` are matrices and biases in turn."""
    found = [x]
    for number in range(0, len(layers), 2):
        scores = found[-1] @ layers[number] + layers[number + 1]
        found.append(scores if number + 2 == len(layers) else np.maximum(scores, 0))
    return found


def descend(layers: list[np.ndarray], x: np.ndarray, y: np.ndarray, rate: float) -> None:
    """One step on the cross-entropy, in place."""
    *inputs, scores = passes(layers, x)
    slopes = np.exp(scores - scores.max(axis=1, keepdims=True))
    slopes /= slopes.sum(axis=1, keepdims=True)
    slopes[np.arange(len(y)), y] -= 1
    slopes *= rate / len(y)
    for number, below in reversed([*enumerate(inputs)]):
        matrix, bias = layers[2 * number : 2 * number + 2]
        earlier = slopes @ matrix.T * (below > 0) if number else None
        matrix -= below.T @ slopes
        bias -= slopes.sum(axis=0)
        slopes = earlier


def client(folder: Path, name: str, port: int, steps: int, rate: str, rows: str) -> None:
    """Minibatch descent in numpy, which starts and steps sooner than PyTorch at these sizes."""
    from flwr.client import NumPyClient, start_client

    trace, rng = Trace(folder / f"{name}.trace"), np.random.default_rng()
    x, y = np.load(folder.parent / f"standard-{name}.npz").values()

    class Site(NumPyClient):
        def fit(self, layers: Any, config: Any) -> Any:
            trace.note()
            order = rng.permutation(len(y))[: int(rows)]
            for start in range(0, len(order), BATCH_ROWS):
                batch = order[start : start + BATCH_ROWS]
                descend(layers, x[batch], y[batch], float(rate))
            return layers, len(y), {}

    start_client(server_address=f"127.0.0.1:{port}", client=Site().to_client(), insecure=True)


def server(folder: Path, name: str, port: int, steps: int, *widths: str) -> None:
    """Flower's FedAvg with every client in every round. It prints a line when it listens."""
    from flwr.common import ndarrays_to_parameters
    from flwr.server import ServerConfig, SimpleClientManager, start_server
    from flwr.server.strategy import FedAvg

    trace, clients = Trace(folder / f"{name}.trace"), SimpleClientManager()
    rng, first = np.random.default_rng(), []
    for inputs, units in pairwise(map(int, widths)):
        spread = np.sqrt(2 / inputs) if len(widths) > 2 else 0
        first += [rng.normal(0, spread, (inputs, units)), np.zeros(units)]

    def note(round_: int, layers: Any, config: Any) -> None:
        if round_ == 0:
            print(flush=True)
            clients.wait_for(SITES)
        trace.note(lambda: layers)

    strategy = FedAvg(
        fraction_evaluate=0,
        min_fit_clients=SITES,
        min_available_clients=SITES,
        evaluate_fn=note,
        initial_parameters=ndarrays_to_parameters([a.astype(np.float32) for a in first]),
    )
    start_server(
        server_address=f"127.0.0.1:{port}",
        config=ServerConfig(num_rounds=steps + 1),  # A client notes a round when the next begins.
        strategy=strategy,
        client_manager=clients,
    )


if __name__ == "__main__":
    role, folder, name, port, steps, *rest = sys.argv[1:]
    roles = {"node": node, "client": client, "server": server}
    roles[role](Path(folder), name, int(port), int(steps), *rest)
