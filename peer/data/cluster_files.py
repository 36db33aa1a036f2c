"""The folder that `init` writes: cluster.toml, cluster.key and, if asked, each node's rows."""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from peer.config.keys import new_key, write_keys
from peer.data.dataset import Dataset, Originals
from peer.data.dealing import BY_COLUMN, deal_order
from peer.errors import InputError
from peer.rows import Array, Holdings, Rows, Sparse, Task
from peer.schema.columns import Column, Kind, entries_of
from peer.schema.dates import from_days
from peer.schema.numbers import PERCENT
from peer.schema.schema import Schema
from peer.schema.table import Cells, convert

MAX_NODE_FILES = 100_000

_BATCH = 10_000


def write_cluster(
    folder: str | Path,
    dataset: Dataset,
    nodes: int | None = None,
    rows_per_node: int | None = None,
    split: str = "random",
    seed: int = 0,
) -> int:
    """Write the folder, and return how many nodes got a file: none unless a deal is asked for.

    It overwrites nothing, since a lost key locks its owner out of a running cluster.
    """
    folder = Path(folder)
    dealt = nodes is not None or rows_per_node is not None or split.startswith(BY_COLUMN)
    for name in ["cluster.toml", "cluster.key", *["nodes", "test.jsonl"] * dealt]:
        if (folder / name).exists():
            raise InputError(f"{folder / name} already exists: remove it, or choose another folder")
    deal = deal_order(dataset, nodes, rows_per_node, split, seed) if dealt else None
    nodes = len(deal[1]) - 1 if deal else 0
    if nodes > MAX_NODE_FILES:
        raise InputError(f"{nodes:,} nodes are more than the limit of {MAX_NODE_FILES:,} files")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".init-") as draft:  # All or nothing.
        _write(Path(draft), dataset, deal)
        for path in list(Path(draft).iterdir()):
            path.rename(folder / path.name)
    return nodes


def _write(folder: Path, dataset: Dataset, deal: tuple[Array, Array] | None) -> None:
    if deal:
        order, bounds = deal
        assert dataset.originals, "only a dataset from `load` knows its rows as they were written"
        schema, (train, test) = dataset.config.schema, dataset.originals
        holdings = Holdings(dataset.train[order], bounds)
        lines = _lines(schema, holdings.rows, replace(train, rows=train.rows[order]))
        (folder / "nodes").mkdir(0o700)
        for node, size in enumerate(np.diff(holdings.bounds)):
            _write_rows(folder / "nodes" / f"{node}.jsonl", islice(lines, size))
        _write_rows(folder / "test.jsonl", _lines(schema, dataset.test, test))
    write_keys(folder / "cluster.key", [new_key()])
    (folder / "cluster.toml").write_text(dataset.config.dumps(), "utf-8")


def example_x(dataset: Dataset) -> Any:
    """The first test row's "x", as /predict takes it."""
    assert dataset.originals, "only a dataset from `load` knows its rows as they were written"
    test = dataset.originals[1]
    lines = _lines(dataset.config.schema, dataset.test[:1], replace(test, rows=test.rows[:1]))
    return orjson.loads(next(lines))["x"]


def _write_rows(path: Path, lines: Iterator[bytes]) -> None:
    path.touch(0o600)
    with path.open("wb") as file:
        file.writelines(lines)


def _lines(schema: Schema, rows: Rows, originals: Originals) -> Iterator[bytes]:
    """Each row as a line of JSON that encodes to the same row."""
    hashed = {column: _originals(column, parts) for column, parts in originals.cells.items()}
    for start in range(0, len(rows), _BATCH):
        batch = slice(start, start + _BATCH)
        values = {c: _numbers(c, rows.dense[batch, i]) for i, c in enumerate(schema.dense)}
        values |= {c: [cells[row] for row in originals.rows[batch]] for c, cells in hashed.items()}
        xs = zip(*(values[column] for column in schema.features), strict=True)
        for x, y in zip(xs, _numbers(schema.label, rows.y[batch]), strict=True):
            row: dict[str, Any] = {"x": x[0] if isinstance(x[0], dict) and len(x) == 1 else x}
            if schema.task is not Task.CLUSTER:
                row["y"] = schema.classes[int(y)] if schema.classes else y
            yield orjson.dumps(
                row, str, orjson.OPT_APPEND_NEWLINE | orjson.OPT_PASSTHROUGH_DATETIME
            )


def _numbers(column: Column, numbers: Array) -> list[Any]:
    if column.unit == PERCENT:  # Without the sign, a number would be in percent.
        mark = column.decimal or "."
        return [f"{n * 100:.15g}%".replace(".", mark) if n == n else None for n in numbers.tolist()]
    if column.kind in (Kind.NUMBER, Kind.LABEL):
        return numbers.tolist()  # orjson writes NaN as null.
    write = from_days if column.kind is Kind.DATE else bool
    return [None if math.isnan(number) else write(number) for number in numbers.tolist()]


def _originals(column: Column, parts: list[Cells]) -> list[Any]:
    found: list[Any] = []
    for cells in parts:
        if column.kind is Kind.SPARSE:
            found += _objects(entries_of(cells, column.zero_based))
        else:
            values, codes = convert(cells, lambda v: v.strip() if isinstance(v, str) else v)
            found += values if codes is None else [values[code] for code in codes.tolist()]
    return found


def _objects(entries: Sparse) -> list[dict[str, float]]:
    objects = []
    for start, end in pairwise(entries.bounds.tolist()):
        row: dict[str, float] = {}
        indices, values = entries.indices[start:end].tolist(), entries.values[start:end].tolist()
        for index, value in zip(map(str, indices), values, strict=True):
            row[index] = row.get(index, 0) + value
        objects.append(row)
    return objects
