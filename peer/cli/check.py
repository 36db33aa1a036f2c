"""`gossiplearn check`: see how a site's file would be read, before a node is started on it."""

from pathlib import Path

import click
import orjson

from peer.cli.options import json_option, say
from peer.cli.reading import reading_options
from peer.config import Config, read_keys
from peer.data import Reading
from peer.data.checking import ColumnReport, check
from peer.errors import InputError
from peer.schema.labels import listing
from peer.schema.values import show


@click.command("check")
@click.argument("data")
@click.option("--config", "config_path", metavar="FILE", required=True, help="A cluster.toml.")
@reading_options
@json_option
def command(data: str, config_path: str, reading: Reading, as_json: bool) -> None:
    """Check a file against a cluster's config.

    Says how each column of DATA would be read, and lists everything that would stop a node. The
    exit status is 2 if anything would. Nothing is sent anywhere.
    """
    config = Config.load(config_path)
    config.make_learner().check()
    report = check(data, config.schema, reading)
    try:
        read_keys(Path(config_path).with_name("cluster.key"))
    except InputError as error:
        say([f"Warning: a node will need --key-file, or the key beside the config: {error}."])
    if as_json:
        columns = [vars(c) | {"problems": list(c.problems.values())} for c in report.columns]
        found = vars(report) | {"columns": columns, "fingerprint": config.fingerprint.hex()}
        click.echo(orjson.dumps(found))
    else:
        width = max((len(show(column.name)) for column in report.columns), default=0)
        for column in report.columns:
            click.echo(f"{show(column.name):{width}}  {column.kind:8}  {_details(column)}")
        if report.unused:
            click.echo(f"Not used: {listing(report.unused)}.")
        click.echo(f"{report.rows:,} rows. The config's fingerprint is {config.fingerprint.hex()}.")
    if report.problems:
        heading = f"{len(report.problems)} problem(s) would stop a node:"
        raise InputError("\n  ".join([heading, *report.problems]))
    say(["Nothing in the file would stop a node."])


def _details(column: ColumnReport) -> str:
    if column.source is None:
        return "not in the file"
    details = [f"from {show(column.source)}", *column.reading]
    if column.gaps:
        details.append(f"{column.gaps:,} gap(s)")
    if column.unlisted:
        values = listing([value for value, _ in column.unlisted.most_common()], 5)
        details.append(f"{column.unlisted.total():,} row(s) with unknown values: {values}")
    return ", ".join(details)
