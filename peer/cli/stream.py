"""`gossiplearn stream`: windowed learning over a file or a pipe, alone or under mpiexec."""

import atexit
import gc
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import click
import orjson

from peer.cli.options import data_options, json_option, say
from peer.data import Config, Feed, Source, open_feed, open_rows
from peer.errors import InputError
from peer.files import STDIN
from peer.models import LEARNERS
from peer.rows import Task
from peer.stream.scoring import HeldOut
from peer.stream.settings import ALPHA, COST, Settings
from peer.stream.shares import Opener, open_share
from peer.stream.stopping import signals_end_input
from peer.stream.team import launched_team
from peer.stream.trainer import StreamModel, Trainer

# Seconds between reports of progress: on a terminal, and as lines of a log.
REDRAW_SECONDS, LOG_SECONDS = 0.25, 5.0


@click.command("stream")
@click.argument("data")
@data_options
@click.option("--learner", type=click.Choice(LEARNERS), help="What to learn.  [default: svm]")
@click.option("--k", type=click.IntRange(1), metavar="K", help="Clusters for kmeans to find.")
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
@json_option
def command(data: str, test: str | None, save: str | None, as_json: bool, **options: Any) -> None:
    """Learn from DATA, a file or - for standard input, window by window in constant memory.

    Under mpiexec the ranks split the stream and all-reduce the model. With {rank} in DATA, each
    reads a file of its own. Ctrl-C ends standard input, and the model is still saved.

    \b
      gossiplearn stream train.csv --test test.csv --save model.json
      mpiexec -n 4 gossiplearn stream points.csv --learner kmeans --k 1000
    """
    _collect_garbage_seldom()
    with launched_team() as team, ExitStack() as stack:
        leads = team.rank == 0
        if not leads:
            test = save = None
        settings, opener = team.together(lambda: _plan(**options))
        team.together(lambda: _check_paths(data, test, save))
        if data == STDIN:
            stack.enter_context(signals_end_input())
        config, notes, share = open_share(data, opener, team, stack)
        say(notes if leads else [])
        held_out = team.together(lambda: HeldOut(test, config) if test else None)
        model = _train(Trainer(config, share, settings, team), save, leads)
    if save:
        model.save(save)
    if leads:
        _report(model, held_out, as_json)


def _collect_garbage_seldom() -> None:
    """numba and Polars load a great many lasting objects.

    Searching those for garbage as they come, and again at exit, would be a third of the start-up.
    """
    gc.set_threshold(250_000)
    atexit.register(gc.freeze)


def _plan(
    learner: str | None, k: int | None, config: str | None, **options: Any
) -> tuple[Settings, Opener]:
    """How to learn, and how to open an input."""
    columns = {name: options.pop(name) for name in ("label", "ignore", "text", "category")}
    if config is None:
        settings = Settings(learner or "svm", **options)
        return settings, lambda path: open_feed(Source(path, **columns), settings.saved_learner, k)
    if learner or k or any(columns.values()):
        raise InputError("--config sets the columns and the learner: leave out their options")
    known = Config.load(config)
    settings = Settings(known.learner, **options)
    return settings, partial(_open_known, replace(known, learner=settings.saved_learner))


@contextmanager
def _open_known(config: Config, path: str) -> Iterator[Feed]:
    with open_rows(path, config.schema) as (decode, pieces):
        yield Feed(config, [], decode, pieces)


def _check_paths(data: str, test: str | None, save: str | None) -> None:
    """Find out now what would otherwise fail after the whole stream has been read."""
    if data == test == STDIN:
        raise InputError("DATA and --test cannot both be standard input")
    if save is None:
        return
    target = Path(save)
    if target.is_dir() or not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
        raise InputError(f"--save {save}: name a file in a folder that exists and can be written")
    if target.resolve() in [Path(path).resolve() for path in (data, test) if path]:
        raise InputError(f"--save {save} would overwrite the data: name another file")


def _train(trainer: Trainer, save: str | None, leads: bool) -> StreamModel:
    """Run to the end. What was learnt before a bad row is kept, but not under the name asked."""
    try:
        with _Progress(leads) as progress:
            for rows in trainer.run():
                progress.show(rows)
    except InputError as error:
        model = trainer.salvage()
        if model and save:
            model.save(f"{save}.partial")
            kept = f"The model of {model.report.rows:,} earlier rows is in {save}.partial"
            raise InputError(f"{error}\n{kept}") from None
        raise
    return trainer.finish()


class _Progress:
    """A line that is redrawn on a terminal, and otherwise repeated now and then."""

    def __init__(self, wanted: bool) -> None:
        self._wanted, self._terminal = wanted, sys.stderr.isatty()
        self._began = self._shown = time.monotonic()

    def __enter__(self) -> "_Progress":
        return self

    def show(self, rows: int) -> None:
        now = time.monotonic()
        if self._wanted and now - self._shown > (REDRAW_SECONDS if self._terminal else LOG_SECONDS):
            self._shown = now
            line = f"{rows:,} rows, {rows / (now - self._began):,.0f} a second"
            click.echo(
                f"\r{line}\x1b[K" if self._terminal else line, err=True, nl=not self._terminal
            )

    def __exit__(self, *_: object) -> None:
        if self._terminal and self._shown > self._began:
            click.echo("\r\x1b[K", err=True, nl=False)


def _report(model: StreamModel, held_out: HeldOut | None, as_json: bool) -> None:
    report, task = asdict(model.report), model.config.schema.task
    loss = report.pop("loss")
    measured = "stream" if task is Task.CLUSTER else "test-then-train"
    if held_out:
        loss, measured = held_out.loss(model), "test"
    if as_json:
        click.echo(orjson.dumps(report | {task.value: loss, "measured": measured}))
        return
    click.echo(
        "{rows:,} rows in {windows:,} windows on {ranks} rank(s), "
        "{rows_per_second:,.0f} rows a second".format(**report)
    )
    click.echo(f"{measured.capitalize()} {task.value}: {loss:.4g}")
