"""`gossiplearn cluster`: real nodes on this machine."""

import asyncio
import logging
import os
import signal
import tempfile
from collections import deque
from contextlib import aclosing, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
import orjson

from peer.cli import options as shared
from peer.cluster.job import Job, Schedule
from peer.cluster.launcher import Launcher, Point
from peer.cluster.progress import Progress
from peer.daemon.settings import (
    API_PORT,
    DEFAULT_API,
    MAX_NODES,
    Settings,
    address_option,
    check_period,
)
from peer.daemon.system import check_platform
from peer.data import Dataset, deal, write_cluster
from peer.data.dealing import BY_COLUMN
from peer.errors import InputError
from peer.rows import Holdings

DEFAULT_NODES = 18
# Up to this many nodes get a process each. More share a few, since a process takes 65 MB.
MAX_OWN_PROCESSES = 32
MAX_PROCESSES = 200
MAX_POINTS = 10_000  # Of a run that goes on for days, the curve keeps the latest.


@click.command("cluster")
@click.argument("data", required=False)
@shared.data_options
@shared.learner_options
@shared.deal_options
@click.option(
    "--processes",
    type=click.IntRange(1, MAX_PROCESSES),
    metavar="P",
    help=f"Share the nodes among P processes.  [default: one a node, up to {MAX_OWN_PROCESSES}]",
)
@click.option(
    "--cycles", type=click.IntRange(1), metavar="N", help="Stop then.  [default: on Ctrl-C]"
)
@click.option(
    "--eval-every",
    type=click.IntRange(1),
    metavar="N",
    help="Measure the error every N cycles.  [default: 10, and each of the first ten]",
)
@click.option(
    "--period",
    default=0.1,
    metavar="SECONDS",
    show_default=True,
    help="The length of a cycle, if the machine keeps up.",
)
@click.option(
    "--api",
    default=DEFAULT_API,
    metavar="HOST:PORT",
    show_default=True,
    help="The first process's API. The others take the ports after it.",
)
@shared.epsilon_option
@shared.json_option
def command(
    data: str | None,
    nodes: int | None,
    rows_per_node: int | None,
    split: str,
    processes: int | None,
    cycles: int | None,
    eval_every: int | None,
    period: float,
    api: str,
    as_json: bool,
    **options: Any,
) -> None:
    """Run real nodes on this machine, and watch them learn.

    A fifth of DATA is held out to measure the error, and the rest is dealt to 18 nodes, or to
    --nodes. Without DATA, each of 18 processes holds one Iris flower.
    """
    check_platform()
    check_period(period)
    dataset = shared.load_dataset(data, **options)
    if nodes is None and rows_per_node is None and not split.startswith(BY_COLUMN):
        nodes, rows_per_node = min(DEFAULT_NODES, len(dataset.train)), None if data else 1
    if (nodes or 0) > MAX_NODES:
        raise InputError(f"--nodes {nodes:,} is more than the limit of {MAX_NODES:,}: use simulate")
    holdings = deal(dataset, nodes, rows_per_node, split, options["seed"])
    if len(holdings) > MAX_NODES:
        raise InputError(
            f"{len(holdings):,} nodes are over the limit of {MAX_NODES:,}: use simulate"
        )
    shares = _shares(holdings, processes)
    apis = _apis(api, len(shares))
    schedule = Schedule(cycles, eval_every)

    logging.basicConfig(format="%(message)s")
    with tempfile.TemporaryDirectory(prefix="gossiplearn-") as name:
        folder = Path(name)
        write_cluster(folder, dataset)
        common = {"listen": "127.0.0.1:0", "period": period, "epsilon": options["epsilon"]}
        jobs = [
            Job(
                Settings(folder / "cluster.toml", nodes=len(share), api=address, **common),
                share,
                dataset.test,
                schedule,
                len(share) / len(holdings),
            )
            for share, address in zip(shares, apis, strict=True)
        ]
        progress = Progress(dataset, jobs, to_stderr=as_json)
        curve = asyncio.run(_run(jobs, progress))
    if as_json:
        click.echo(orjson.dumps(_result(dataset, jobs, curve)))


def _shares(holdings: Holdings, processes: int | None) -> list[Holdings]:
    nodes, bounds = len(holdings), holdings.bounds
    if processes is None:
        processes = nodes if nodes <= MAX_OWN_PROCESSES else min(max(os.cpu_count() or 1, 4), 8)
    if processes > nodes:
        raise InputError(f"--processes {processes} is more than the {nodes:,} nodes")
    cuts = [part * nodes // processes for part in range(processes + 1)]
    return [
        Holdings(
            holdings.rows[bounds[first] : bounds[end]], bounds[first : end + 1] - bounds[first]
        )
        for first, end in pairwise(cuts)
    ]


def _apis(api: str, count: int) -> list[str]:
    first = address_option("--api", api, API_PORT)
    if first.port + count > 2**16:
        raise InputError(f"--api {first} leaves no room for {count} ports")
    return [str(first._replace(port=first.port and first.port + step)) for step in range(count)]


async def _run(jobs: list[Job], progress: Progress) -> list[Point]:
    """The curve, up to the last cycle or to a signal."""
    curve: deque[Point] = deque(maxlen=MAX_POINTS)
    task = asyncio.current_task()
    assert task
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # A second signal must not cut the stopping short.
        asyncio.get_running_loop().add_signal_handler(
            number, lambda: task.cancelling() or task.cancel()
        )
    progress.starting()
    with suppress(asyncio.CancelledError):
        async with Launcher(jobs) as launcher, aclosing(launcher.points()) as points:
            progress.started(launcher.apis, launcher.addresses[0])
            async for point in points:
                curve.append(point)
                progress.show(point)
    progress.finish()
    return list(curve)


def _result(dataset: Dataset, jobs: list[Job], curve: list[Point]) -> dict[str, Any]:
    """A loss is null at a cycle when no node had a model yet."""
    loss = dataset.config.make_learner().loss_name
    unknown = {loss: None, f"voted_{loss}": None}
    curve = [{"cycle": point["cycle"]} | unknown | point for point in curve]
    qualities = [point.pop("quality") for point in curve]
    last = curve[-1] if curve else {"cycle": 0} | unknown
    return {
        "nodes": sum(len(job.holdings) for job in jobs),
        "processes": len(jobs),
        "cycles": last["cycle"],
        **{name: last[name] for name in unknown},
        "quality": qualities[-1] if curve else None,
        "curve": curve,
    }
