"""`gossiplearn reset`: make a cluster start learning afresh."""

import re
import tomllib
from dataclasses import replace
from pathlib import Path

import click

from peer.cli.editing import config_option, replacing
from peer.data import Config
from peer.files import read_text, write_private

_SETTING = re.compile(r"""^([ \t]*["']?generation["']?[ \t]*=[ \t]*)[\w+-]+""", re.MULTILINE)


@click.command("reset")
@config_option
def command(config: str) -> None:
    """Make the cluster start learning afresh.

    This raises `generation` in the config. A node that finds a higher one in its own copy drops its
    models, keeps its rows and peers, and ignores the models of other generations.
    """
    path = Path(config)
    old = Config.load(path)
    generation = replace(old, generation=old.generation + 1).generation  # Which checks its range.
    text = read_text(path)
    if "generation" in tomllib.loads(text):  # Edited in place, to keep the owner's comments.
        text = _SETTING.sub(rf"\g<1>{generation}", text, count=1)
    else:
        text = f"generation = {generation}\n{text}"
    with replacing(path) as real:
        write_private(real, text.encode())
    click.echo(f"The generation is now {generation}. Copy {path} to every node.", err=True)
