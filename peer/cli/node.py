"""`gossiplearn node`: the daemon."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from peer.cli.reading import reading_options
from peer.daemon import process
from peer.daemon.settings import DEFAULT_API, DEFAULT_LISTEN, Settings


def option(name: str, metavar: str, help: str, **more: Any) -> Callable[[Any], Any]:
    """Every option is an environment variable too: --token-file is GOSSIPLEARN_TOKEN_FILE."""
    variable = "GOSSIPLEARN_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, metavar=metavar, help=help, envvar=variable, **more)


key_file_option = option("--key-file", "FILE", "[default: cluster.key beside the config]")


@click.command("node", context_settings={"show_default": True})
@option("--config", "FILE", "The cluster.toml that `init` wrote.", required=True)
@key_file_option
@option("--identity", "FILE", "This member's private key, if the config lists members.")
@option("--data", "FILE", "This node's rows.")
@option("--sample", "JSON", 'This node\'s one row: {"x": [5.1, 3.5], "y": "setosa"}.')
@option("--test", "FILE", "Rows on which to measure the error, for the metrics.")
@option("--join", "HOST:PORT", "A member's gossip address or name. Repeatable.", multiple=True)
@option("--listen", "HOST:PORT", "For gossip. none only dials out.", default=DEFAULT_LISTEN)
@option("--advertise", "HOST:PORT", "Where others reach it.  [default: this machine's address]")
@option("--period", "SECONDS", "The time between two models sent.", default=1.0)
@option("--api", "HOST:PORT", "Where to serve predictions and metrics.", default=DEFAULT_API)
@option("--token", "TEXT", "The bearer token for /samples and /model.")
@option("--token-file", "FILE", "The same, from a file.")
@option("--state", "DIR", "Keep the model, peers and samples here, across restarts.")
@option("--nodes", "N", "Host N nodes behind the one port, and deal them the rows.", default=1)
@option("--window", "L", "Train on the latest L rows.  [default: as fit in 4 MiB]", type=int)
@option("--slide", "S", "Move the window by S samples at a time.", default=1)
@option("--epsilon", "E", "Perturb each row once, for privacy. Needs --state.", type=float)
@option(
    "--log-level",
    "LEVEL",
    "debug, info, warning or error.",
    default="info",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
)
@partial(reading_options, environment=True)
def command(log_level: str, **options: Any) -> None:
    """Run a node: gossip, learn and serve predictions.

    With neither --data nor --sample it relays and serves. More rows can come through
    POST /samples, or as JSON Lines on standard input.

    Every option is an environment variable too: --join is GOSSIPLEARN_JOIN.
    """
    process.run(Settings(**options), log_level)
