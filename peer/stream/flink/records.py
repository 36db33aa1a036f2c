"""The operator for a DataStream of the user's own."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from operator import itemgetter
from pathlib import Path
from typing import Any

from pyflink.datastream import DataStream

from peer.config import Config
from peer.data import parse_rows
from peer.errors import InputError
from peer.rows import Rows
from peer.schema import Schema
from peer.stream.flink.dataflow import Joined, Plan, train
from peer.stream.job import SAVE_SECONDS
from peer.stream.settings import Settings
from peer.stream.trainer import StreamModel


def learn(
    records: DataStream,
    config: Config | str | Path,
    *,
    parallelism: int = 1,
    every: float = SAVE_SECONDS,
    **options: Any,
) -> DataStream:
    """A stream of models: one about `every` seconds after new rows, and the last at the end.

    A record is text or bytes with one or more lines of {"x": …, "y": …}, or a pair (X, y) of some
    rows and their labels, or X alone for k-means. A bad one fails the job. `config` is a
    cluster.toml, and `options` are the other fields of `Settings`.
    """
    config = config if isinstance(config, Config) else Config.load(config)
    settings = Settings(config.learner, **options)
    plan = Plan(settings.saved_config(config), settings, parallelism, every)
    turns = count()
    dealt = records.map(lambda record: (next(turns) % parallelism, record))
    return (
        train(dealt, itemgetter(0), partial(_rows, config.schema), plan)
        .flat_map(_models)
        .set_parallelism(1)
    )


def _rows(schema: Schema, dealt: tuple[int, Any]) -> Rows:
    _, record = dealt
    if isinstance(record, str):
        record = record.encode()
    if isinstance(record, bytes | bytearray):
        return parse_rows(schema, bytes(record).splitlines())
    x, y = record if isinstance(record, tuple) else (record, [None] * len(record))
    return schema.encode(*(each.tolist() if hasattr(each, "tolist") else each for each in (x, y)))


def _models(joined: Joined) -> Iterator[StreamModel]:
    if joined.error:
        raise InputError(joined.error)
    if joined.model:
        yield joined.model
