"""`gossiplearn stream --engine flink`. A record is the number of a piece, which a subtask reads."""

import os
import shutil
import time
import uuid
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from py4j.protocol import Py4JError
from pyflink.common import Types, WatermarkStrategy
from pyflink.datastream import DataStream
from pyflink.datastream.connectors.number_seq import NumberSequenceSource
from pyflink.util.exceptions import JavaException

from peer.data import Feed
from peer.errors import InputError, RunError
from peer.files import name_of
from peer.rows import Rows
from peer.stream.ahead import Ahead
from peer.stream.checkpoint import Checkpoint, files_of, identity_of
from peer.stream.flink.cluster import HEARTBEAT_TIMEOUT_SECONDS, Cluster
from peer.stream.flink.dataflow import Joined, Plan, train
from peer.stream.flink.environment import latest_checkpoint, new_environment, renumber_sink
from peer.stream.job import Job, Watcher
from peer.stream.pipes import is_pipe
from peer.stream.stopping import Stop
from peer.stream.trainer import StreamModel

_OPEN_PORTS = (
    "Flink's Python workers listen on every network interface, without a password. "
    "Run them behind a firewall or in a network namespace."
)


def run(
    job: Job, parallelism: int, jobmanager: str | None, stop: Stop, watcher: Watcher
) -> StreamModel:
    """Learn from a file until it ends or a stop is asked for."""
    path = str(job.source.path)
    if "{rank}" in path or is_pipe(path):
        raise InputError(
            f"Flink's subtasks all read DATA, and read it again after a failure, so it must be a "
            f"file or a folder, not {name_of(path)}: for other sources, see peer.stream.flink.learn"
        )
    # While embedded workers run, Flink changes this process's working directory.
    job = replace(job, save=job.save and str(Path(job.save).absolute()))
    cluster = Cluster(jobmanager) if jobmanager else None
    if cluster and not job.checkpoint:
        # A JobManager's memory holds only small checkpoints. TaskManagers all see DATA's folder.
        beside = Path(path).absolute().parent
        parent = beside if os.access(beside, os.W_OK) else None
        with TemporaryDirectory(
            prefix=".gossiplearn-", dir=parent, ignore_cleanup_errors=True
        ) as own:
            return run(replace(job, checkpoint=own), parallelism, jobmanager, stop, watcher)
    with job.open(path) as feed:
        plan = Plan(feed.config, job.settings, parallelism, job.save_every)
        if cluster:
            cluster.require_slots(parallelism)
        for note in [*feed.notes, _OPEN_PORTS]:
            watcher.note(note)
        watcher.opened(feed.config)
        reader, pieces = _Reader(job, feed), _count(feed.pieces)
    if not pieces:
        raise InputError("the stream has no rows")
    name, folder, earlier_runs = _claim(job, parallelism, cluster)
    if folder and latest_checkpoint(folder):
        watcher.note(f"Going on from the checkpoint in {job.checkpoint}.")
    try:
        environment = new_environment(cluster, folder, job.save_every, pieces // parallelism)
        renumber_sink(earlier_runs)
        source = NumberSequenceSource(0, pieces - 1)
        numbers = environment.from_source(
            source, WatermarkStrategy.no_watermarks(), "pieces", Types.LONG()
        ).uid("gossiplearn-pieces")
        joined = train(numbers, lambda number: number % parallelism, reader, plan)
        with closing(_results(joined, name, cluster)) as results:
            last = _follow(job, results, stop, watcher)
    except (Py4JError, JavaException) as error:
        raise RunError(f"the Flink job failed: {_cause(error)}") from None
    if last and last.error:
        raise job.with_partial(InputError(last.error), last.model)
    if not stop.asked:
        if folder:
            shutil.rmtree(folder, ignore_errors=True)
        if not last or last.ended < min(pieces, parallelism):
            raise RunError("the Flink job ended without its last model: run the command again")
    if not (last and last.model):
        raise InputError("the stream has too few rows for a model")
    if job.save:
        last.model.save(job.save)
    return last.model


class _Reader:
    """Gives a subtask the rows of a piece. It is asked for ever later ones."""

    def __init__(self, job: Job, feed: Feed) -> None:
        self._path = Path(job.source.path).absolute()
        self._job, self._decode = replace(job, config=feed.config), feed.decode
        self._expected = self._sizes()
        self._pieces: Iterator[Any] | None = None
        self._passed = 0

    def __call__(self, number: int) -> Rows:
        self._pieces = self._pieces or self._open()
        piece = next(islice(self._pieces, number - self._passed, None))
        self._passed = number + 1
        return self._decode(piece)

    def _sizes(self) -> list[int]:
        return [file.stat().st_size for file in files_of(str(self._path))]

    def _open(self) -> Iterator[Any]:
        if self._sizes() != self._expected:
            raise InputError(f"every TaskManager must see the same file at {self._path}")
        with self._job.open(str(self._path)) as feed:
            yield from feed.pieces


def _count(pieces: Iterator[Any]) -> int:
    """One that cannot be read is the last, so that the rows before it are still learnt."""
    count = 0
    try:
        for _ in pieces:
            count += 1
    except InputError:
        count += 1
    return count


def _claim(job: Job, parallelism: int, cluster: Cluster | None) -> tuple[str, Path | None, int]:
    """The job's name, its folder of checkpoints, and how many runs, now ended, have used that."""
    name = f"gossiplearn stream {uuid.uuid4().hex[:12]}"
    if not job.checkpoint:
        return name, None, 0
    identity = {"--engine": "flink", "--parallelism": parallelism} | job.identity()
    identity["the content of DATA"] = identity_of(str(job.source.path))
    checkpoint = Checkpoint(job.checkpoint, identity)
    earlier = checkpoint.read() or []
    if earlier and cluster:
        cluster.cancel(earlier[-1])
    checkpoint.write([*earlier, name])
    return name, checkpoint.folder.absolute() / "flink", len(earlier)


def _results(joined: DataStream, name: str, cluster: Cluster | None) -> Generator[Joined | None]:
    """Run the job, with None for each pause. Closing this cancels the job."""
    with ExitStack() as stack:
        collected = joined.execute_and_collect(name)
        results = Ahead(collected, 1)
        stack.callback(results.close)
        stack.callback(_cancel, collected)
        beaten = 0.0
        for result in results:
            if cluster and time.monotonic() - beaten > HEARTBEAT_TIMEOUT_SECONDS / 10:
                beaten = time.monotonic()
                with suppress(RunError):  # If the JobManager stays away, Flink's client says so.
                    cluster.heartbeat(name)
            yield result


def _cancel(collected: Any) -> None:
    with suppress(Py4JError, JavaException):  # The job or the JVM has ended already.
        collected.close()


def _follow(
    job: Job, results: Iterator[Joined | None], stop: Stop, watcher: Watcher
) -> Joined | None:
    """The last result. A stop saves the latest model at once, and waits for one more."""
    last, stopping = None, False
    try:
        for result in results:
            last = result or last
            if result and result.model:
                watcher.learnt(result.model.report.rows)
            if result and (result.error or (stopping and result.model)):
                break
            if stop.asked and not stopping:
                stopping = True
                if last and last.model and job.save:
                    last.model.save(job.save)
    except (Py4JError, JavaException):
        if not (stop.asked and last):  # The signal may have ended the JVM too.
            raise
    return last


def _cause(error: Exception) -> str:
    """The innermost cause in a Java stack trace, without the frames."""
    innermost = str(error).rpartition("Caused by: ")[2].rpartition("\n: ")[2]
    return innermost.partition("\n\tat ")[0].strip()
