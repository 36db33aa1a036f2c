"""Dealing training rows out to nodes."""

import math

import numpy as np

from peer.data.dataset import Dataset, stratified_choice
from peer.errors import InputError
from peer.rows import Array, Holdings, Task, bounds_of
from peer.schema.columns import Kind
from peer.schema.hashing import category_hash
from peer.schema.table import convert_to_array
from peer.schema.values import fold, show

SPLITS = "random, by-label, dirichlet:ALPHA or column:NAME"
BY_COLUMN = "column:"
_BANDS = 10  # Of a target that is a value, which stand in for classes.


def deal(
    dataset: Dataset,
    nodes: int | None = None,
    rows_per_node: int | None = None,
    split: str | Array = "random",
    seed: int = 0,
) -> Holdings:
    """Who holds which rows: all of them, unless `rows_per_node` asks for fewer.

    With neither number there is a node for each row.
    """
    order, bounds = deal_order(dataset, nodes, rows_per_node, split, seed)
    return Holdings(dataset.train[order], bounds)


def deal_order(
    dataset: Dataset, nodes: int | None, rows_per_node: int | None, split: str | Array, seed: int
) -> tuple[Array, Array]:
    """The numbers of the rows that are dealt, node after node, and where each node's begin."""
    rows, task = dataset.train, dataset.config.schema.task
    sized = (nodes, rows_per_node) != (None, None)
    if not isinstance(split, str):  # Each training row's node, by its number.
        return _grouped(np.arange(len(rows)), split)
    if split.startswith(BY_COLUMN):
        if sized:
            raise InputError(
                "--split column:NAME makes a node for each value: "
                "leave out --nodes and --rows-per-node"
            )
        return _grouped(np.arange(len(rows)), _sites(dataset, split.removeprefix(BY_COLUMN)))
    kind, _, alpha = split.partition(":")
    if split not in ("random", "by-label") and kind != "dirichlet":
        raise InputError(f"the split must be {SPLITS}, not {show(split)}")
    if split != "random" and task is Task.CLUSTER:
        raise InputError(f"--split {kind} needs labels, and this learner uses none")
    if kind == "dirichlet" and not sized:
        raise InputError("--split dirichlet needs a number of sites: give --nodes")
    if any(number is not None and number < 1 for number in (nodes, rows_per_node)):
        raise InputError("the numbers of nodes and of rows per node must be at least 1")
    nodes = nodes or max(len(rows) // (rows_per_node or 1), 1)
    count = len(rows) if rows_per_node is None else nodes * rows_per_node
    if count > len(rows):
        raise InputError(
            f"{nodes:,} node(s) with {rows_per_node:,} rows each need {count:,} training rows, "
            f"but there are {len(rows):,}"
        )
    rng = np.random.default_rng([seed, 1])  # Not the stream that chose the test rows.
    order = rng.permutation(stratified_choice(rows.y, count, task, rng))
    if kind == "dirichlet":
        return _grouped(order, _dirichlet(rows.y[order], task, nodes, _alpha(alpha), rng), nodes)
    if split == "by-label":
        order = order[np.argsort(rows.y[order], kind="stable")]
    return order, np.arange(nodes + 1) * count // nodes


def _grouped(order: Array, owners: Array, nodes: int = 0) -> tuple[Array, Array]:
    return order[np.argsort(owners, kind="stable")], bounds_of(np.bincount(owners, minlength=nodes))


def _alpha(text: str) -> float:
    try:
        alpha = float(text)
    except ValueError:
        alpha = math.nan
    if not 1e-3 <= alpha <= 1e6:
        raise InputError("--split dirichlet needs an α from 0.001 to 1e6, as in dirichlet:0.5")
    return alpha


def _dirichlet(y: Array, task: Task, nodes: int, alpha: float, rng: np.random.Generator) -> Array:
    """Each row's node. Each class is shared out in proportions drawn from Dirichlet(α)."""
    if task is Task.REGRESS:
        y = np.searchsorted(np.quantile(y, np.arange(1, _BANDS) / _BANDS), y)
    owners = np.empty(len(y), np.int64)
    for label in np.unique(y):
        members = np.flatnonzero(y == label)
        owners[members] = rng.choice(nodes, len(members), p=rng.dirichlet(np.full(nodes, alpha)))
    owners[:nodes] = np.arange(min(nodes, len(y)))  # So that no site is left with nothing.
    return owners


def _sites(dataset: Dataset, name: str) -> Array:
    """Each training row's node, by its value in a column. Gaps have a node of their own."""
    schema, rows = dataset.config.schema, dataset.train
    column = next((c for c in schema.columns if fold(c.name) == fold(name)), None)
    if column is None:
        raise InputError(f"--split: there is no column {show(name)}")
    if column in schema.dense:
        values = rows.dense[:, schema.dense.index(column)]
    elif column.kind is Kind.LABEL and schema.task is not Task.CLUSTER:
        values = rows.y
    elif column.kind is Kind.CATEGORY and dataset.originals:
        originals = dataset.originals[0]
        parts = (column.respelt(cells) for cells in originals.cells[column])
        hashes = [convert_to_array(cells, category_hash) for cells in parts]
        values = np.concatenate(hashes)[originals.rows]
    else:
        raise InputError(
            f"--split: the column {show(name)} has the kind {column.kind.value}. "
            "To split by it, pass it to --category"
        )
    return np.unique(values, return_inverse=True)[1]
