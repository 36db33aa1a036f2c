"""/predict under wrk while the node gossips, and how each route's time grows with its job.

Needs wrk, and fastapi, uvicorn and httptools for the rival.
"""

import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import joblib
import numpy as np
import orjson
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

from benchmarks.figures import Figure, main, tenfold
from benchmarks.live import Server, free_ports, live_cluster, python, wait_until
from peer.data import Dataset, load

CONNECTIONS, SECONDS, ROUNDS = 32, 2, 3
FASTAPI, BARE = "FastAPI with scikit-learn", "an aiohttp handler that only reads the body"


@contextmanager
def rival(name: str, *arguments: object) -> Iterator[Server]:
    server = Server(*free_ports(1))
    with python("-m", "benchmarks.serving_rivals", name, server.port, *arguments):
        wait_until(server.is_ready)
        yield server


def requests_per_second(server: Server, body: bytes, folder: Path, connections: int) -> float:
    (folder / "body").write_bytes(body)
    (folder / "post.lua").write_text(
        'wrk.method, wrk.body = "POST", io.open("body"):read("*a")\n'
        'wrk.headers["Content-Type"] = "application/json"\n'
    )
    wrk = ["wrk", "-t1", f"-c{connections}", f"-d{SECONDS}s", "-spost.lua", f"{server.url}/predict"]
    report = subprocess.run(wrk, cwd=folder, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in report, report
    return float(re.search(r"Requests/sec:\s*([\d.]+)", report)[1])


def race(
    case: str,
    question: object,
    node: Server,
    rivals: dict[str, Server],
    folder: Path,
    connections: int = CONNECTIONS,
) -> list[Figure]:
    """The servers take turns, so that a slow spell of the machine hits them alike."""
    body = orjson.dumps(question)
    rounds = [
        [requests_per_second(each, body, folder, connections) for each in (node, *rivals.values())]
        for _ in range(ROUNDS)
    ]
    ours, *theirs = np.median(rounds, axis=0)
    pairs = zip(rivals, theirs, strict=True)
    return [Figure(f"/predict, {case}", "requests/s", ours, name, rate) for name, rate in pairs]


def numbers(path: Path, folder: Path) -> list[Figure]:
    dataset = load(path)
    x = dataset.train.dense
    joblib.dump(RidgeClassifier().fit(x, dataset.train.y), folder / "numbers.joblib")
    with ExitStack() as stack:
        node = stack.enter_context(live_cluster(folder / "numbers", dataset))
        usual = {FASTAPI: stack.enter_context(rival("fastapi", folder / "numbers.joblib"))}
        bare = {BARE: stack.enter_context(rival("bare"))}
        row = {"x": x[0].tolist()}
        return [
            *race("one row of 57", row, node, usual | bare, folder),
            *race("one row of 57, one connection", row, node, usual, folder, connections=1),
            *race("1,000 rows of 57", {"rows": x[:1000].tolist()}, node, usual, folder),
        ]


def text(path: Path, folder: Path) -> list[Figure]:
    dataset = load(path, label="1")
    labels, texts = zip(
        *(line.split("\t", 1) for line in path.read_text().split("\n") if line), strict=True
    )
    model = make_pipeline(CountVectorizer(), RidgeClassifier())
    joblib.dump(model.fit(texts, np.array(labels) == "spam"), folder / "text.joblib")
    typical = sorted(texts, key=len)[len(texts) // 2]
    question = {"x": {dataset.config.schema.features[0].name: typical}}
    with (
        live_cluster(folder / "text", dataset) as node,
        rival("fastapi", folder / "text.joblib") as usual,
    ):
        return race("one text message", question, node, {FASTAPI: usual}, folder)


def milliseconds(server: Server, path: str, body: bytes | None = None) -> float:
    times = []
    for _ in range(7):
        began = time.perf_counter()
        status, answer = server.ask(path, body)
        times.append(1000 * (time.perf_counter() - began))
        assert status == 200, answer
    return statistics.median(times)


def generated(folder: Path, columns: int) -> Dataset:
    x = np.random.default_rng(0).normal(size=(500, columns))
    path = folder / f"{columns}.csv"
    np.savetxt(path, np.column_stack([x, x[:, 0] > 0]), "%.4g", ",")
    return load(path)


def route_times(folder: Path, times: int) -> dict[str, float]:
    """Each route's time with `times` the usual columns or, where rows are sent, the usual rows."""
    here = folder / f"growth-{times}"
    dataset = generated(folder, 57 * times)
    with live_cluster(here, dataset, first=[f"--test={here / 'test.jsonl'}"]) as node:
        paths = ["/model", "/status", "/metrics", "/history", "/columns", "/openapi.json", "/"]
        found = {f"{path}, columns": milliseconds(node, path) for path in paths}
        row = ",".join(map(str, dataset.train.dense[0]))
        found["GET /predict, columns"] = milliseconds(node, f"/predict?x={row}")
    dataset = generated(folder, 57)
    rows = np.resize(dataset.train.dense, (1000 * times, 57)).tolist()
    with live_cluster(here / "rows", dataset) as node:
        found["/predict, rows"] = milliseconds(node, "/predict", orjson.dumps({"rows": rows}))
        lines = b"\n".join(orjson.dumps({"x": x, "y": 1}) for x in rows)
        found["/samples, rows"] = milliseconds(node, "/samples", lines)
    return found


def growth(folder: Path) -> list[Figure]:
    usual, large = route_times(folder, 1), route_times(folder, 10)
    return [tenfold(case, "ms", large[case], ms) for case, ms in usual.items()]


def run(data: Path) -> list[Figure]:
    """The usual size is 57 columns, and 1,000 rows in a batch."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return [
            *numbers(data / "spambase" / "spambase.data", folder),
            *text(data / "sms_spam" / "SMSSpamCollection", folder),
            *growth(folder),
        ]


if __name__ == "__main__":
    main(run)
