"""`gossiplearn explain`: a model's weights, or the reasons for its answers."""

from pathlib import Path
from typing import Any

import click
import orjson

from peer import explanation
from peer.cli.options import json_option, say, trusted_learner_option
from peer.cli.reading import reading_options
from peer.data import Kind, Reading
from peer.data.vocabulary import tables_of
from peer.display import Lines, as_text
from peer.errors import InputError
from peer.model import Model, load_model


@click.command("explain")
@click.argument("model_path", metavar="MODEL")
@click.argument("data", required=False)
@click.option(
    "--top",
    type=click.IntRange(0),
    metavar="N",
    help=f"The N largest, or 0 for all.  [default: all weights, {explanation.DEFAULT_TOP} reasons]",
)
@click.option("--values", metavar="FILE", help="Rows that name the weights' categories and words.")
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Draw the weights, as .png, .svg or .pdf.",
)
@trusted_learner_option
@json_option
@reading_options
def command(
    model_path: str,
    data: str | None,
    top: int | None,
    values: str | None,
    plot: Path | None,
    learner: str | None,
    as_json: bool,
    reading: Reading,
) -> None:
    """Show a model's weights, or the reasons for each row.

    Without DATA, prints a linear model's weights in the data's own units. With DATA, prints each
    row's answer and the values that moved its score most.
    """
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"cannot plot to {plot}: end the name in .png, .svg or .pdf")
    model = load_model(model_path, learner)
    schema = model.config.schema
    if data is None:
        weights = explanation.weights_named_by(
            model, tables_of(values, schema, reading) if values else []
        )
        if plot:
            weights.plot(top or 20).savefig(plot)
        _show_weights(model, Lines(weights[: top or None]), as_json, bool(values))
        return
    if values or plot:
        raise InputError("--values and --plot are for the weights: leave out DATA")
    top = explanation.DEFAULT_TOP if top is None else top or None
    answers = explanation.explained(model, tables_of(data, schema, reading), top)
    if as_json:
        click.echo(orjson.dumps({"predictions": list(answers)}))
    else:
        for number, answer in enumerate(answers, 1):
            click.echo(_in_words(number, answer))


def _show_weights(model: Model, weights: Lines, as_json: bool, named: bool) -> None:
    click.echo(orjson.dumps({"weights": weights}) if as_json else weights.text())
    kinds = {column.kind for column in model.config.schema.features}
    if not named and kinds & {Kind.CATEGORY, Kind.TEXT}:
        say(["A model knows categories and words only as hashes. --values FILE names them."])


def _in_words(number: int, answer: dict[str, Any]) -> str:
    why = answer["explanation"]
    kind = next(name for name in ("label", "value", "cluster") if name in answer)
    towards = f" for {as_text(why['class'])}" if "class" in why else ""
    parts = [
        (r["effect"], f"{as_text(r['column'])}: {as_text(r['value'])}") for r in why["reasons"]
    ]
    parts += [(why["rest"], "(the rest)"), (why["base"], "(base)")]
    head = f"Row {number}: {kind} {as_text(answer[kind])}, score {why['score']:.5g}{towards}"
    return "\n".join([head, *(f"  {effect:+11.5g}  {name}" for effect, name in parts)])
