"""Dealing training rows out to nodes."""

import numpy as np

from peer.data.dataset import Dataset, stratified_choice
from peer.errors import InputError
from peer.rows import Array, Holdings, Task

SPLITS = ("random", "by-label")


def deal(
    dataset: Dataset,
    nodes: int | None = None,
    rows_per_node: int | None = None,
    split: str = "random",
    seed: int = 0,
) -> Holdings:
    """Who holds which rows: all of them, evenly, unless `rows_per_node` asks for fewer.

    With neither number there is a node for each row.
    """
    order, nodes = deal_order(dataset, nodes, rows_per_node, split, seed)
    return Holdings.evenly(dataset.train[order], nodes)


def deal_order(
    dataset: Dataset, nodes: int | None, rows_per_node: int | None, split: str, seed: int
) -> tuple[Array, int]:
    """The numbers of the rows that are dealt, node after node, and the number of nodes."""
    rows, task = dataset.train, dataset.config.schema.task
    if split not in SPLITS:
        raise InputError(f"the split must be {' or '.join(SPLITS)}")
    if split == "by-label" and task is Task.CLUSTER:
        raise InputError("--split by-label needs labels, and this learner uses none")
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
    if split == "by-label":
        order = order[np.argsort(rows.y[order], kind="stable")]
    return order, nodes
