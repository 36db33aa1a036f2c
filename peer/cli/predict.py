"""`gossiplearn predict`: score a file with a saved model."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

import click

from peer.cli.options import say, trusted_learner_option
from peer.cli.reading import reading_options
from peer.data import Reading, Schema, open_rows
from peer.errors import InputError
from peer.model import load_model
from peer.rows import Array


@click.command("predict")
@click.argument("model_path", metavar="MODEL")
@click.argument("data")
@click.option("--no-vote", is_flag=True, help="Ask the newest model alone, not the whole queue.")
@click.option(
    "--threshold", type=float, metavar="P", help="Name the second of two classes from this chance."
)
@click.option("--scores", is_flag=True, help="Add a classifier's scores, to rank the rows by.")
@trusted_learner_option
@click.option(
    "--keep", metavar="COL", multiple=True, help="Copy a column, such as an ID. Repeatable."
)
@reading_options
def command(
    model_path: str,
    data: str,
    no_vote: bool,
    threshold: float | None,
    scores: bool,
    learner: str | None,
    keep: tuple[str, ...],
    reading: Reading,
) -> None:
    """Score a file with a saved model.

    MODEL comes from a node's /model or from `stream --save`. DATA is a file, with or without the
    label column, or - for standard input. Prints CSV: a header, then a line for each row in order.
    """
    model = load_model(model_path, learner).with_threshold(threshold)
    schema, scored = model.config.schema, 0
    with open_rows(data, schema, labelled=False, reading=reading) as (decode, pieces):
        say(decode.format.notes)
        for piece in pieces:
            if not (rows := decode(piece)):
                continue
            answer = model.answer(rows, vote=not no_vote)
            columns = _columns(answer | ({"score": model.scores(rows)} if scores else {}), schema)
            if not scored:
                _write([[*map(_inert, keep), *columns]])
            kept = [map(_kept, cells) for cells in decode.cells(piece, keep)] if keep else []
            _write(zip(*kept, *columns.values(), strict=True))
            scored += len(rows)
    if not scored:
        raise InputError(f"{decode.format.name} has no rows")


def _columns(answer: dict[str, Array], schema: Schema) -> dict[str, Iterable[Any]]:
    columns: dict[str, Iterable[Any]] = {}
    for name, array in answer.items():
        if name == "label":
            labels = [_inert(label) for label in schema.class_names]
            columns[name] = map(labels.__getitem__, array.tolist())
        elif array.ndim > 1:
            prefix = "probability" if name == "probabilities" else name
            names = [f"{prefix}_{label}" for label in schema.class_names]
            columns.update(zip(names, array.T.tolist(), strict=True))
        else:
            columns[name] = array.tolist()
    return columns


def _kept(value: Any) -> str:
    return "" if value is None else _inert(str(value))


def _inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    formula = text.lstrip().startswith(("=", "+", "-", "@")) and len(text) > 1
    return f"'{text}" if formula and not re.fullmatch(r"[-+][\d.]+", text) else text


def _write(rows: Iterable[Sequence[Any]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    click.echo(text.getvalue().encode(), nl=False)
