"""`gossiplearn stream`: windowed learning over a file or a pipe, alone or under mpiexec."""

import atexit
import gc
import os
import sys
import time
from dataclasses import fields
from typing import Any

import click
import orjson

from peer.cli.options import class_weight_option, data_options, hidden_option, json_option
from peer.data import Config, Source
from peer.errors import InputError
from peer.models import LEARNERS
from peer.rows import Task
from peer.stream import local
from peer.stream.job import SAVE_SECONDS, Job
from peer.stream.pipes import reachable
from peer.stream.scoring import HeldOut
from peer.stream.settings import ALPHA, COST, Settings
from peer.stream.stopping import stop_on_signals
from peer.stream.team import launched_team
from peer.stream.trainer import StreamModel

# Seconds between reports of progress: on a terminal, and as lines of a log.
REDRAW_SECONDS, LOG_SECONDS = 0.25, 5.0

MEASURED = {
    "test": "on the rows of --test",
    "test-then-train": "on rows not yet learnt: each is predicted before it is learnt from",
    "stream": "on the training rows",
}
FIGURES = {
    "majority_error": "Error of always naming the largest class",
    "mean_rmse": "RMSE of always giving the mean",
    "recall": "Recall",
    "log_loss": "Log loss",
    "auc": "AUC",
}


@click.command("stream")
@click.argument("data")
@data_options
@click.option(
    "--learner",
    metavar="NAME",
    help=f"{', '.join(LEARNERS)}, or your own as package.module:Class.  [default: svm]",
)
@click.option("--k", type=click.IntRange(1), metavar="K", help="Clusters for kmeans to find.")
@hidden_option
@class_weight_option
@click.option(
    "--config",
    metavar="FILE",
    help="Take the columns, classes and learner from a cluster.toml instead of inferring them.",
)
@click.option(
    "--window", default=Settings.window, metavar="L", show_default=True, help="Rows in a window."
)
@click.option(
    "--slide", type=int, metavar="S", help="Rows from one window to the next.  [default: L]"
)
@click.option("--passes", default=1, metavar="T", show_default=True, help="Passes over a window.")
@click.option(
    "--sync-every",
    default=1,
    metavar="N",
    show_default=True,
    help="Under mpiexec, all-reduce after every N windows.",
)
@click.option("--exact", is_flag=True, help="Use the published SVM or k-means update alone.")
@click.option("--alpha", type=float, help=f"The exact SVM's step α.  [default: {ALPHA}]")
@click.option("--cost", type=float, help=f"The exact SVM's C.  [default: {COST:g}]")
@click.option("--save", metavar="FILE", help="Write the model, for `gossiplearn predict`.")
@click.option(
    "--checkpoint",
    metavar="DIR",
    help="Keep the run's state here, so that the same command goes on where it stopped.",
)
@click.option(
    "--save-every",
    type=click.FloatRange(0, 86_400),
    default=SAVE_SECONDS,
    metavar="SECONDS",
    show_default=True,
    help="How often to write the checkpoint, and the model of a pipe.",
)
@click.option(
    "--engine",
    type=click.Choice(["local", "flink"]),
    default="local",
    show_default=True,
    help="Learn in this process or the ranks of mpiexec, or on Apache Flink.",
)
@click.option("--parallelism", type=int, metavar="K", help="Flink's subtasks.  [default: 1]")
@click.option(
    "--jobmanager",
    metavar="HOST:PORT",
    help="The REST address of a Flink cluster.  [default: an embedded one]",
)
@json_option
def command(
    data: str,
    engine: str,
    parallelism: int | None,
    jobmanager: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Learn from DATA, a file or - for standard input, window by window in constant memory.

    Under mpiexec the ranks split the stream and all-reduce the model. With {rank} in DATA, each
    reads a file of its own. Ctrl-C ends the run, and the model so far is still saved.

    \b
      gossiplearn stream train.csv --test test.csv --save model.json
      mpiexec -n 4 gossiplearn stream points.csv --learner kmeans --k 1000
    """
    _collect_garbage_seldom()
    data = reachable(data)
    with stop_on_signals() as stop, launched_team() as team:
        leads = team.rank == 0
        if not leads:
            options |= {"test": None, "save": None}
        job = team.together(lambda: _plan(data, **options))
        team.together(job.check_paths)
        if engine == "flink" and team.size > 1:
            raise InputError("Flink starts its own subtasks: give --parallelism, not mpiexec")
        if engine != "flink" and (parallelism, jobmanager) != (None, None):
            raise InputError("--parallelism and --jobmanager go with --engine flink")
        with _Console(job, speaks=leads) as console:
            if engine == "flink":
                from peer.stream import flink

                subtasks = 1 if parallelism is None else parallelism
                model = flink.run(job, subtasks, jobmanager, stop, console)
            else:
                model = local.run(job, team, stop, console)
    if leads:
        _report(model, console.held_out, stop.asked, as_json)


def _collect_garbage_seldom() -> None:
    """numba and Polars load a great many lasting objects.

    Searching those for garbage as they come, and again at exit, would be a third of the start-up.
    """
    gc.set_threshold(250_000)
    atexit.register(gc.freeze)


def _plan(data: str, learner: str | None, k: int | None, config: str | None, **options: Any) -> Job:
    """Sort the options into those for reading, for learning and for the job as a whole."""
    learning = {
        each.name: options.pop(each.name) for each in fields(Settings) if each.name in options
    }
    reading = {each.name: options.pop(each.name) for each in fields(Source) if each.name in options}
    source = Source(data, **reading)
    if config is None:
        return Job(source, Settings(learner or "svm", **learning), k, **options)
    if learner or k or learning["hidden"] or source.named or source.classes:
        raise InputError("--config sets the columns and the learner: leave out their options")
    known = Config.load(config)
    settings = Settings(known.learner, **learning)
    return Job(source, settings, known.k, settings.saved_config(known), **options)


class _Console:
    """Shows notes and progress: a line that is redrawn on a terminal, or repeated now and then."""

    held_out: HeldOut | None = None

    def __init__(self, job: Job, speaks: bool) -> None:
        self._job, self._speaks = job, speaks
        self._terminal = sys.stderr is not None and sys.stderr.isatty()
        self._shown, self._drawn = time.monotonic(), False
        self._first: tuple[float, int] | None = None

    def __enter__(self) -> "_Console":
        return self

    def opened(self, config: Config) -> None:
        test, reading = self._job.test, self._job.source.reading
        reading = reading if self._job.config else reading.for_test
        self.held_out = HeldOut(test, config, reading) if test else None

    def note(self, text: str) -> None:
        if self._speaks:
            self._erase()
            _tell(f"{text}\n")

    def learnt(self, rows: int) -> None:
        now = time.monotonic()
        began, earlier = self._first = self._first or (now, rows)
        pause = REDRAW_SECONDS if self._terminal else LOG_SECONDS
        if self._speaks and now - max(self._shown, began) > pause:
            self._shown, self._drawn = now, self._terminal
            line = f"{rows:,} rows, {(rows - earlier) / (now - began):,.0f} a second"
            _tell(f"\r{line}\x1b[K" if self._terminal else f"{line}\n")

    def _erase(self) -> None:
        if self._drawn:
            _tell("\r\x1b[K")
        self._drawn = False

    def __exit__(self, *_: object) -> None:
        self._erase()


def _tell(text: str) -> None:
    """Write to standard error. The run goes on if nobody reads that any more."""
    try:
        click.echo(text, err=True, nl=False)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def _report(model: StreamModel, held_out: HeldOut | None, stopped: bool, as_json: bool) -> None:
    report, schema = model.report, model.config.schema
    if report.warning:
        _tell(f"{report.warning}\n")
    if stopped:
        _tell(f"Stopped by a signal: the model is of the first {report.rows:,} rows.\n")
    measured = "stream" if schema.task is Task.CLUSTER else "test-then-train"
    quality = dict(report.quality)
    if held_out:
        quality, measured = held_out.quality(model), "test"
    if "recall" in quality:
        quality["recall"] = dict(zip(schema.class_names, quality["recall"], strict=True))
    counts = {
        name: getattr(report, name) for name in ("rows", "windows", "ranks", "rows_per_second")
    }
    if as_json:
        click.echo(orjson.dumps(counts | quality | {"measured": measured, "stopped": stopped}))
        return
    click.echo(
        "{rows:,} rows in {windows:,} windows on {ranks} rank(s), "
        "{rows_per_second:,.0f} rows a second".format(**counts)
    )
    loss = schema.task.value
    click.echo(f"{measured.capitalize()} {loss}: {quality.pop(loss):.4g} ({MEASURED[measured]})")
    for name, value in quality.items():
        parts = value.items() if isinstance(value, dict) else [("", value)]
        if shown := [f"{key} {part:.4g}".strip() for key, part in parts if part is not None]:
            click.echo(f"  {FIGURES[name]}: {', '.join(shown)}")
