"""Flink's settings for the command's job, embedded or on a cluster."""

import logging
import os
import shutil
import sys
import threading
from pathlib import Path

import grpc
import pyflink
from pyflink.datastream import StreamExecutionEnvironment
from pyflink.java_gateway import get_gateway

from peer.errors import RunError
from peer.stream.flink.cluster import HEARTBEAT_TIMEOUT_SECONDS, Cluster

# A subtask stores its state, and can join a checkpoint, after each bundle of pieces. Storing
# costs about as much as one large piece. A share of few pieces still makes so many bundles.
LONGEST_BUNDLE, FEWEST_BUNDLES = 8, 16

_LEAST_CHECKPOINT_SECONDS = 0.1

# This JVM only passes numbers and models on, so it is tuned to start cheaply.
_JVM_ARGS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def new_environment(
    cluster: Cluster | None, checkpoints: Path | None, seconds: float, pieces: int
) -> StreamExecutionEnvironment:
    """For so many pieces a subtask. It goes on from the folder's latest checkpoint, if any."""
    if not (shutil.which("java") or "JAVA_HOME" in os.environ):
        raise RunError("running on Flink needs Java 11, 17 or 21: install it, or set JAVA_HOME")
    os.environ.setdefault("JVM_ARGS", _JVM_ARGS)
    _hush_workers()
    options = {
        "parallelism.default": "1",
        "python.executable": sys.executable,
        "python.fn-execution.bundle.size": str(
            min(max(pieces // FEWEST_BUNDLES, 1), LONGEST_BUNDLE)
        ),
        **(_remote(cluster) if cluster else _EMBEDDED),
        **(_checkpointing(seconds) if checkpoints else {}),
        **(_retained(checkpoints) if checkpoints else {}),
    }
    flink = get_gateway().jvm.org.apache.flink
    configuration = flink.configuration.Configuration.fromMap(options)
    # Unlike `get_execution_environment`, the constructor heeds execution.target.
    environment = flink.streaming.api.environment.StreamExecutionEnvironment(configuration)
    return StreamExecutionEnvironment(environment)


def renumber_sink(earlier_runs: int) -> None:
    """Keep this run's collecting sink from restoring what an earlier one had sent to its client.

    Flink names that sink's state by its number among the transformations, and offers no other way.
    """
    for _ in range(earlier_runs):
        get_gateway().jvm.org.apache.flink.api.dag.Transformation.getNewNodeId()


def _hush_workers() -> None:
    """Embedded workers are threads of this process, and report each job's end as a failure."""
    logging.getLogger("apache_beam").setLevel(logging.CRITICAL)
    usual = threading.excepthook

    def report(fault: threading.ExceptHookArgs) -> None:
        if not isinstance(fault.exc_value, grpc.RpcError):
            usual(fault)

    threading.excepthook = report


def latest_checkpoint(folder: Path) -> Path | None:
    """Flink writes a checkpoint's _metadata last, and numbers on from the one that it restored."""
    complete = (file.parent for file in folder.glob("*/chk-*/_metadata"))
    return max(complete, key=lambda each: int(each.name.removeprefix("chk-")), default=None)


_EMBEDDED = {
    "execution.target": "local",
    "execution.attached": "true",
    "restart-strategy.type": "none",  # No part of one process fails alone.
    "rest.bind-port": "0",
    **{f"{part}.bind-host": "localhost" for part in ("jobmanager", "taskmanager")},
    "rest.bind-address": "localhost",
}


def _remote(cluster: Cluster) -> dict[str, str]:
    (jar,) = Path(pyflink.__file__).with_name("opt").glob("flink-python-*.jar")
    return {
        "execution.target": "remote",
        "rest.address": cluster.host,
        "rest.port": str(cluster.port),
        "pipeline.jars": jar.as_uri(),
        "execution.attached": "true",
        "execution.shutdown-on-attached-exit": "true",
        "client.heartbeat.timeout": f"{HEARTBEAT_TIMEOUT_SECONDS} s",
        "restart-strategy.type": "failure-rate",
        "restart-strategy.failure-rate.max-failures-per-interval": "10",
        "restart-strategy.failure-rate.failure-rate-interval": "15 min",
        "restart-strategy.failure-rate.delay": "3 s",
    }


def _checkpointing(seconds: float) -> dict[str, str]:
    pause = f"{int(1000 * max(seconds, _LEAST_CHECKPOINT_SECONDS))} ms"
    return {
        "execution.checkpointing.interval": pause,
        "execution.checkpointing.min-pause": pause,
        # All the pieces' numbers fit into the network's buffers, so barriers must overtake them.
        "execution.checkpointing.unaligned.enabled": "true",
    }


def _retained(folder: Path) -> dict[str, str]:
    options = {
        "execution.checkpointing.dir": f"file://{folder}",
        "execution.checkpointing.externalized-checkpoint-retention": "RETAIN_ON_CANCELLATION",
    }
    if latest := latest_checkpoint(folder):
        options["execution.state-recovery.path"] = f"file://{latest}"
        options["execution.state-recovery.claim-mode"] = "CLAIM"
        options["execution.state-recovery.ignore-unclaimed-state"] = "true"  # The earlier sink's.
    return options
