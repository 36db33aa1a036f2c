"""`gossiplearn init`: write a cluster's config and key."""

import secrets
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from peer.cli.options import data_options, deal_options, learner_options, load_dataset, say
from peer.data import Dataset, write_cluster
from peer.schema.values import show

UNLIKE_SPREADS = 10
RARE = 0.1  # Of the commonest class's rows.


@click.command("init")
@click.argument("data", required=False)
@click.option(
    "-o",
    "--output",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    metavar="DIR",
    help="The folder to write to.  [default: this one]",
)
@click.option("--name", help="The cluster's name.  [default: the file's, and a random ending]")
@data_options
@learner_options
@deal_options
def command(
    data: str | None,
    folder: Path,
    name: str | None,
    nodes: int | None,
    rows_per_node: int | None,
    split: str,
    **options: Any,
) -> None:
    """Write a cluster's config and key.

    DIR/cluster.toml names the columns and classes of DATA, and has a hash of each common category.
    DATA is CSV, svmlight, JSON, Parquet or a workbook; without it, the bundled Iris flowers. With
    --nodes, the rows are also dealt to DIR/nodes/0.jsonl, 1.jsonl and so on, and a fifth of them,
    or those of --test, go to DIR/test.jsonl.
    """
    dataset = load_dataset(data, shared=True, **options)
    if options["learner"] == "kmeans" and options["standardise"] is None:
        dataset = _standardised_if_unlike(dataset)
    say(_on_rare_class(dataset))
    dataset.config.make_learner().check()  # Refuses now what every node would refuse.
    if name is None:  # Unique, so that a state folder of one cluster is not taken for another's.
        name = f"{dataset.config.name[:57]}-{secrets.token_hex(3)}"
    dataset = replace(dataset, config=replace(dataset.config, name=name))
    dealt = write_cluster(folder, dataset, nodes, rows_per_node, split, options["seed"])
    config = folder / "cluster.toml"
    say([f"Wrote {config}, and {folder / 'cluster.key'}, which is secret."])
    if dealt:
        train, test = len(dataset.train), len(dataset.test)
        rows = train if rows_per_node is None else dealt * rows_per_node
        say(
            [f"Dealt {rows:,} of {train:,} training rows to {dealt:,} files in {folder / 'nodes'}."]
        )
        say([f"Wrote {test:,} test rows to {folder / 'test.jsonl'}."])
    rows_file = str(folder / "nodes" / "0.jsonl") if dealt else "FILE"
    start = ["gossiplearn", "node", "--config", str(config), "--data", rows_file]
    say([f"Start a node with: {shlex.join(start)}"])


def _standardised_if_unlike(dataset: Dataset) -> Dataset:
    columns = zip(dataset.config.schema.dense, dataset.train.dense.T, strict=True)
    present = ((column.name, x[~np.isnan(x)]) for column, x in columns)
    spreads = sorted((x.std(), name) for name, x in present if len(x) and np.ptp(x))
    if not spreads or spreads[-1][0] < UNLIKE_SPREADS * spreads[0][0]:
        return dataset
    (least, narrow), (most, wide) = spreads[0], spreads[-1]
    note = (
        f"Turned on --standardise: {show(wide)} spreads {most / least:,.0f} times as far as "
        f"{show(narrow)}, and would drown it. --no-standardise keeps the data's own units."
    )
    say([note])
    return replace(dataset, config=replace(dataset.config, standardise=True))


def _on_rare_class(dataset: Dataset) -> list[str]:
    config = dataset.config
    if not config.schema.classes or config.class_weight or config.learner == "pegasos":
        return []
    labels, counts = np.unique(dataset.train.y.astype(int), return_counts=True)
    if counts.min() >= RARE * counts.max():
        return []
    label, share = config.schema.classes[labels[counts.argmin()]], counts.min() / counts.sum()
    return [
        f"Only {share:.2%} of the rows are {show(label)}, so a model may seldom say so. "
        "If finding them matters, add --class-weight balanced."
    ]
