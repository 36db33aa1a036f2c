"""/predict under wrk while the node gossips, and how each route's time grows with its job.

Needs wrk, and fastapi, uvicorn, httptools and onnxruntime for the rival.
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
import onnx
import orjson
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

from benchmarks.figures import Figure, main, tenfold
from benchmarks.live import Server, free_ports, live_cluster, python, wait_until
from benchmarks.processes import cpu_seconds
from peer import export_onnx, load_model
from peer.data import Dataset, load

CONNECTIONS, SECONDS, ROUNDS = 32, 2, 5
ONNX, SKLEARN = "FastAPI with ONNX Runtime", "FastAPI with scikit-learn"
BARE = "an aiohttp handler that only reads the body"
UNITS = "requests/s", "requests per CPU second"


@contextmanager
def rival(name: str, *arguments: object) -> Iterator[Server]:
    (port,) = free_ports(1)
    with python("-m", "benchmarks.serving_rivals", name, port, *arguments) as pid:
        server = Server(port, pid)
        wait_until(server.is_ready)
        yield server


def rates(server: Server, body: bytes, folder: Path, connections: int) -> tuple[float, float]:
    """In UNITS. The CPU time is the server's, and includes a node's gossip."""
    (folder / "body").write_bytes(body)
    (folder / "post.lua").write_text(
        'wrk.method, wrk.body = "POST", io.open("body"):read("*a")\n'
        'wrk.headers["Content-Type"] = "application/json"\n'
    )
    wrk = ["wrk", "-t1", f"-c{connections}", f"-d{SECONDS}s", "-spost.lua", f"{server.url}/predict"]
    before = cpu_seconds(server.pid)
    report = subprocess.run(wrk, cwd=folder, capture_output=True, text=True, check=True).stdout
    used = cpu_seconds(server.pid) - before
    assert "Non-2xx" not in report, report
    assert server.ask("/predict", body)[0] == 200  # It is answered after what wrk left behind.
    per_second = float(re.search(r"Requests/sec:\s*([\d.]+)", report)[1])
    return per_second, int(re.search(r"(\d+) requests in", report)[1]) / used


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
        [rates(each, body, folder, connections) for each in (node, *rivals.values())]
        for _ in range(ROUNDS)
    ]
    return [
        Figure(f"/predict, {case}", unit, ours, name, rate)
        for unit, (ours, *theirs) in zip(UNITS, np.median(rounds, axis=0).T, strict=True)
        for name, rate in zip(rivals, theirs, strict=True)
    ]


def exported(node: Server, folder: Path) -> Path:
    """The node's own queue in ONNX. One matrix as its input is quicker than one a column."""
    whole, path = folder / "columns.onnx", folder / "matrix.onnx"
    (folder / "model.json").write_bytes(node.ask("/model")[1])
    export_onnx(load_model(folder / "model.json"), whole)
    graph = onnx.load(whole).graph
    matrix = next(step.output[0] for step in graph.node if step.op_type == "Concat")
    onnx.utils.extract_model(whole, path, [matrix], [each.name for each in graph.output])
    return path


def numbers(path: Path, folder: Path, learner: str) -> list[Figure]:
    dataset, folder = load(path, learner=learner), folder / learner
    x = dataset.train.dense
    row, batch = {"x": x[0].tolist()}, {"rows": x[:1000].tolist()}
    with ExitStack() as stack:
        node = stack.enter_context(live_cluster(folder, dataset))
        usual = {ONNX: stack.enter_context(rival("fastapi", exported(node, folder)))}
        bare = {BARE: stack.enter_context(rival("bare"))}
        ours, theirs = (
            orjson.loads(each.ask("/predict", orjson.dumps(batch))[1])
            for each in (node, usual[ONNX])
        )
        labels = [answer["label"] for answer in ours["predictions"]]
        assert np.mean(np.equal(labels, theirs["labels"])) > 0.9  # The node has gone on learning.
        figures = race(f"{learner}, 1,000 rows of 57", batch, node, usual, folder)
        if learner == "svm":
            figures += race("svm, one row of 57", row, node, usual | bare, folder)
            figures += race("svm, one row, one connection", row, node, usual | bare, folder, 1)
    return figures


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
        return race("one text message", question, node, {SKLEARN: usual}, folder)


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
    return [tenfold(case, large[case], ms) for case, ms in usual.items()]


def run(data: Path) -> list[Figure]:
    """The usual size is 57 columns, and 1,000 rows in a batch."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return [
            *numbers(data / "spambase" / "spambase.data", folder, "svm"),
            *numbers(data / "spambase" / "spambase.data", folder, "mlp"),
            *text(data / "sms_spam" / "SMSSpamCollection", folder),
            *growth(folder),
        ]


if __name__ == "__main__":
    main(run)
