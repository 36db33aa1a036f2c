"""`gossiplearn export`: a saved model as ONNX."""

from pathlib import Path

import click

from peer.cli.options import say
from peer.cli.reading import reading_options
from peer.data import Reading
from peer.data.vocabulary import tables_of
from peer.errors import InputError
from peer.export import as_onnx
from peer.files import write_private
from peer.model import load_model


@click.command("export")
@click.argument("model_path", metavar="MODEL")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    metavar="FILE.onnx",
    help="The file to write.",
)
@click.option(
    "--values", metavar="DATA", help="Rows that name the categories, which a model knows as hashes."
)
@reading_options
def command(model_path: str, output: Path, values: str | None, reading: Reading) -> None:
    """Write a saved model as ONNX.

    The file holds the scaling and the categories. It has an input for each column, under its name,
    and an output `label` or `value`.
    """
    if output.resolve() in [Path(name).resolve() for name in (model_path, values) if name]:
        raise InputError(f"{output} is an input: write to another file")
    model = load_model(model_path)
    parts = tables_of(values, model.config.schema, reading) if values else None
    content, warnings = as_onnx(model, parts)
    write_private(output, content)
    say([*warnings, f"Wrote {output}."])
