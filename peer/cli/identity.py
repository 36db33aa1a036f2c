"""`gossiplearn identity`: a member's own key."""

from pathlib import Path

import click

from peer.config import new_key
from peer.config.members import identity_text, read_identity
from peer.files import write_private
from sampler.members import public_key_of, spell


@click.command("identity")
@click.option(
    "-o",
    "--output",
    "path",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="The file for the private key. One that exists is kept.",
)
def command(path: Path) -> None:
    """Make a member's private key, and print its public key.

    List the public key under [members] in cluster.toml, and give FILE to `node --identity`.
    FILE never leaves this site.
    """
    if path.exists():
        key, note = read_identity(path), f"{path} exists, and is kept. Its public key is:"
    else:
        key, note = new_key(), f"Wrote {path}, which is secret. Its public key is:"
        write_private(path, identity_text(key).encode())
    click.echo(note, err=True)
    click.echo(spell(public_key_of(key)))
