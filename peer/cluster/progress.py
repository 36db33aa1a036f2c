"""What a local cluster tells the person who watches it."""

import shlex
import sys
from collections.abc import Sequence
from typing import Any

import click
import orjson

from peer.cluster.job import Job
from peer.cluster.launcher import Point
from peer.data import Dataset
from peer.data.cluster_files import example_x
from peer.gossip import advice
from sampler.addresses import Address

_LONGEST_ROW = 600  # In characters. A longer one goes into a file.
_BAR_WIDTH = 30


class Progress:
    """Lines on standard error. Only the curl line goes to standard output, unless told not to."""

    def __init__(self, dataset: Dataset, jobs: Sequence[Job], *, to_stderr: bool) -> None:
        self._dataset, self._jobs, self._to_stderr = dataset, jobs, to_stderr
        self._nodes = sum(len(job.holdings) for job in jobs)
        self._loss = dataset.config.make_learner().loss_name
        self._worst = 0.0
        self._quality: dict[str, Any] | None = None
        self._curl_line: str | None = None  # Until it is shown.
        self._passing = ""  # The latest line, unless it stays on the screen anyway.

    def starting(self) -> None:
        """Say what is about to run."""
        rows = sum(len(job.holdings.rows) for job in self._jobs)
        self._say(
            f"Starting {self._nodes:,} nodes in {len(self._jobs)} processes, with {rows:,} rows "
            f"among them. {len(self._dataset.test):,} other rows measure the {self._loss}."
        )

    def started(self, apis: Sequence[str], gossip: str) -> None:
        """Say where the cluster is."""
        api = Address.parse(apis[0])
        api = api._replace(host="127.0.0.1") if api.is_wildcard else api
        self._curl_line = self._curl(api)
        config = self._jobs[0].settings.config
        self._say(f"Status page: http://{api}/   Gossip: {gossip}   Config: {config}")
        self._say(f"\n{'cycle':>7}  {self._loss:>9}  {'voted':>9}")

    def show(self, point: Point) -> None:
        """Add a line for a point. Later ones pass by on a terminal, and only round ones stay."""
        cycle, line = point["cycle"], self._line(point)
        if cycle <= 100 or str(cycle).rstrip("0") in ("1", "2", "5"):
            self._say(line)
        else:
            self._passing = line
            if sys.stderr.isatty():
                click.echo(f"\r{line}\x1b[K", nl=False, err=True)
        last, self._quality = self._jobs[0].schedule.cycles, point["quality"]
        if point["settled"] and self._curl_line:
            stop = "" if last else "   (Ctrl-C stops the cluster)"
            self._say(f"\nAsk a node:{stop}")
            click.echo(f"  {self._curl_line}", err=self._to_stderr)
            self._curl_line = None
            self._say("")

    def finish(self) -> None:
        """Leave the last point on the screen, and say what the nodes make of their model."""
        if self._passing:
            self._say(self._passing)
        if self._quality:
            self._say(advice.on_quality(self._quality))

    def _say(self, text: str) -> None:
        wipe = "\r\x1b[K" if self._passing and sys.stderr.isatty() else ""
        click.echo(wipe + text, err=True)
        self._passing = ""

    def _line(self, point: Point) -> str:
        if not point["ready"]:
            return f"{point['cycle']:>7,}  no node has a model yet"
        loss, voted = point[self._loss], point[f"voted_{self._loss}"]
        self._worst = max(self._worst, loss)
        bar = "#" * round(_BAR_WIDTH * loss / (self._worst or 1))
        few = f"  ({point['ready']:,} ready)" if point["ready"] < self._nodes else ""
        form = ">9.3f" if self._loss == "error" else ">9.4g"
        return f"{point['cycle']:>7,}  {loss:{form}}  {voted:{form}}  {bar}{few}".rstrip()

    def _curl(self, api: Address) -> str:
        x = example_x(self._dataset)
        url, body = f"{api}/predict", orjson.dumps({"x": x}).decode()
        if len(body) > _LONGEST_ROW or not body.isprintable():
            path = self._jobs[0].settings.config.with_name("row.json")
            path.write_text(body, "utf-8")
            return shlex.join(["curl", "-d", f"@{path}", url])
        if isinstance(x, list) and all(type(value) is float for value in x):
            query = ",".join(repr(value).removesuffix(".0").replace("+", "") for value in x)
            return shlex.join(["curl", f"{url}?x={query}"])
        return shlex.join(["curl", "-d", body, url])
