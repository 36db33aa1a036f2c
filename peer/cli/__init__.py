"""The `gossiplearn` command. Each subcommand is the `command` of the module with its name."""

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from peer.errors import InputError, RunError
from peer.version import __version__

COMMANDS = (
    *("cluster", "init", "check", "node", "status", "identity", "keys", "reset"),
    *("predict", "explain", "export", "stream", "simulate", "study"),
)


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Imports only the subcommand that was called, which keeps a node small and quick to start."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"peer.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise _BadInput(str(error)) from error
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has had enough.
        except (RunError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def gossiplearn() -> None:
    """Machine learning with no server: models travel between peers, rows stay home.

    Start with `gossiplearn cluster`, which runs 18 nodes with one Iris flower each.
    """


def _print_any_text() -> None:
    """Files and pipes get UTF-8, like all JSON and CSV. Windows' code pages lack most letters."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def main() -> None:
    """Run the command line."""
    # OpenBLAS starts a thread per core when numpy loads, in every node and rank on a machine.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _print_any_text()
    # On Windows click would expand even quoted arguments, and turn the class "$$" into "$".
    gossiplearn(prog_name="gossiplearn", windows_expand_args=False)
