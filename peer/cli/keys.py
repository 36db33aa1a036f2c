"""`gossiplearn keys`: the steps of a key rotation."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path

import click

from peer.cli.editing import config_option, replacing
from peer.cli.node import key_file_option
from peer.daemon.settings import key_file_of
from peer.data import new_key, read_keys, write_keys
from peer.errors import InputError
from sampler.sealing import fingerprint

_SPREAD = "Copy {path} to every node, and wait until `gossiplearn status` shows these keys on each."


@click.group("keys")
def command() -> None:
    """Change the cluster's key while it runs.

    Run add, promote and retire in turn, and copy the key file to every node after each. Nodes
    notice a changed file within a second.
    """


def _step(change: Callable[[list[bytes]], list[bytes]]) -> Callable[..., None]:
    """A subcommand that rewrites the key file if `change` changes the keys, and lists them."""

    @config_option
    @key_file_option
    @wraps(change)
    def run(config: str, key_file: str | None) -> None:
        path = key_file_of(Path(config), key_file)
        before = read_keys(path)
        keys = change(before)
        if keys != before:
            with replacing(path) as real:
                write_keys(real, keys)
        for place, key in enumerate(keys):
            click.echo(f"{fingerprint(key)}  {'opens' if place else 'seals and opens'}")
        if keys != before:
            click.echo(_SPREAD.format(path=path), err=True)

    return run


@command.command("list")
@_step
def list_keys(keys: list[bytes]) -> list[bytes]:
    """Show the keys' fingerprints."""
    return keys


@command.command()
@_step
def add(keys: list[bytes]) -> list[bytes]:
    """Step 1: make a new key, which nodes accept but do not use."""
    if len(keys) > 1:
        raise InputError("a rotation is under way: finish it with promote and retire")
    return [*keys, new_key()]


@command.command()
@_step
def promote(keys: list[bytes]) -> list[bytes]:
    """Step 2: seal with the other key, and still accept the old one."""
    if len(keys) == 1:
        raise InputError("there is no other key: run `gossiplearn keys add` first")
    return [keys[-1], *keys[:-1]]


@command.command()
@_step
def retire(keys: list[bytes]) -> list[bytes]:
    """Step 3: keep only the key that seals."""
    return keys[:1]
