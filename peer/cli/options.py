"""Options that several commands share, and the dataset that they describe."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

import click

from peer.cli.reading import reading_options, split_commas
from peer.data import Dataset, Reading, load
from peer.data.dealing import SPLITS
from peer.data.privacy import check_privacy, with_bounds
from peer.gossip import advice

Command = TypeVar("Command", bound=Callable[..., Any])


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _columns(name: str, help: str) -> Callable[[Any], Any]:
    return click.option(name, metavar="COL", multiple=True, help=f"{help} Repeatable.")


data_options = _together(
    click.option(
        "--label",
        metavar="COL",
        help="The column to predict, by name or by number from 1.  [default: the last]",
    ),
    _columns("--ignore", "A column to leave out."),
    _columns("--text", "A column to read as free text."),
    _columns("--category", "A column to read as categories, even if they are numbers."),
    _columns("--date", "A column to read as dates, such as 20240131."),
    click.option(
        "--classes",
        metavar="A,B",
        callback=split_commas,
        help="Labels that rows may have, beside those in DATA.",
    ),
    click.option("--test", metavar="FILE", help="Rows to measure the error on."),
    click.option(
        "--seed",
        type=click.IntRange(0, 2**63 - 1),
        default=0,
        metavar="N",
        show_default=True,
        help="Decides the random choices, such as which rows are held out.",
    ),
    reading_options,
)
"""Gives a command `test`, `seed`, and the fields of `Source` from `label` to `reading`."""


def _widths(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    try:
        return None if text is None else tuple(map(int, text.split(",")))
    except ValueError:
        raise click.BadParameter("give whole numbers, such as 64,32") from None


def _class_weight(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text in (None, "balanced"):
        return text
    pairs = (pair.rpartition("=") for pair in split_commas(context, option, text))
    try:
        return {label: float(weight) for label, _, weight in pairs}
    except ValueError:
        raise click.BadParameter("give balanced, or weights such as fraud=50,fine=1") from None


hidden_option = click.option(
    "--hidden",
    metavar="N,N",
    callback=_widths,
    help="The widths of mlp's hidden layers.  [default: 64]",
)

class_weight_option = click.option(
    "--class-weight",
    metavar="balanced|A=W,B=W",
    callback=_class_weight,
    help="Make the rows of rare classes count for more.",
)

learner_options = _together(
    click.option(
        "--learner",
        default="svm",
        metavar="NAME",
        show_default=True,
        help="svm, logistic, regression, mlp (a neural network), mlp-regression, kmeans, "
        "pegasos (the 2011 paper exactly), or your own as package.module:Class.",
    ),
    click.option("--k", type=click.IntRange(1), metavar="K", help="Clusters for kmeans to find."),
    hidden_option,
    click.option(
        "--merge",
        type=click.Choice(["none", "average"]),
        help="Whether a node averages an arriving model with its own.  [default: the learner's]",
    ),
    click.option(
        "--standardise/--no-standardise",
        default=None,
        help="Whether kmeans measures each column in its standard deviations.  "
        "[default: no, but init does where they differ tenfold]",
    ),
    class_weight_option,
)
"""Gives a command `learner`, `k`, `hidden`, `merge`, `standardise`, `class_weight`."""

deal_options = _together(
    click.option("--nodes", type=click.IntRange(1), metavar="N", help="Deal the rows to N nodes."),
    click.option(
        "--rows-per-node", type=click.IntRange(1), metavar="R", help="Deal each node R rows."
    ),
    click.option(
        "--split",
        metavar="HOW",
        default="random",
        show_default=True,
        help=f"{SPLITS}. by-label gives each node as few labels as possible, dirichlet uneven "
        "shares of each, and column a node for each value.",
    ),
)
"""Gives a command `nodes`, `rows_per_node` and `split`."""

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the result as one JSON object."
)

trusted_learner_option = click.option(
    "--learner",
    metavar="MODULE:CLASS",
    help="For a model of your own learner: the code that it may import.",
)

epsilon_option = click.option(
    "--epsilon",
    type=float,
    metavar="E",
    help="Perturb each row once for local differential privacy. Smaller is more private.",
)


def say(notes: Iterable[str]) -> None:
    """Tell the user, away from standard output."""
    for note in notes:
        click.echo(note, err=True)


def load_dataset(
    data: str | None, *, reading: Reading, epsilon: float | None = None, **options: Any
) -> Dataset:
    """Load DATA by the values of `data_options` and `learner_options`, saying what was inferred.

    With `epsilon` the config gets the bounds that `privatise` needs. The rows are left as they are.
    """
    standardise, weights = bool(options.pop("standardise", None)), options.pop("class_weight", None)
    dataset = load(data, **options, **vars(reading))
    dataset = replace(
        dataset, config=replace(dataset.config, standardise=standardise, class_weight=weights)
    )
    say(dataset.notes)
    say(filter(None, [advice.on_exposure(dataset.config.learner, dataset.config.make_learner())]))
    if epsilon is not None:
        dataset = with_bounds(dataset)
        check_privacy(dataset.config, epsilon)
        say(["--epsilon takes each column's range from this file. Real clusters need public ones."])
    return dataset
