"""`gossiplearn study`: the 2011 paper's experiments."""

import re
from pathlib import Path

import click

from peer.cli.simulate import run_showing_progress
from peer.data import load
from peer.errors import InputError
from peer.simulation import plot, study
from peer.simulation.experiment import Experiment
from peer.simulation.scenario import SCENARIOS


@click.command("study")
@click.option(
    "--set",
    "sets",
    type=(str, str, str),
    multiple=True,
    required=True,
    metavar="NAME TRAIN TEST",
    help="A data set. Repeatable.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder for the curves and the plots.",
)
@click.option(
    "--cycles", type=click.IntRange(1), default=20_000, show_default=True, help="Without failures."
)
@click.option(
    "--failure-cycles",
    type=click.IntRange(1),
    default=1_000,
    show_default=True,
    help="With each kind of failure.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Of every run.")
def command(
    sets: tuple[tuple[str, str, str], ...],
    output: Path,
    cycles: int,
    failure_cycles: int,
    seed: int,
) -> None:
    """Reproduce the study of gossip Pegasos by Ormándi et al.

    Runs every failure scenario on every set, with one row a node. Prints the tables as Markdown,
    and writes NAME-SCENARIO.csv and NAME.png.
    """
    names = [name for name, _, _ in sets]
    if len(set(names)) < len(names) or not all(re.fullmatch(r"[\w-]+", name) for name in names):
        raise InputError("give each --set its own NAME, made of letters, digits, - and _")
    figures = {name: plot.new_figure(output / f"{name}.png", panels=3) for name in names}
    datasets = {name: load(train, test=test, learner="pegasos") for name, train, test in sets}
    output.mkdir(parents=True, exist_ok=True)
    failure_cycles = min(failure_cycles, cycles)

    studies = {}
    for name, dataset in datasets.items():
        curves = {}
        for scenario in SCENARIOS:
            last = cycles if scenario == "none" else failure_cycles
            result = run_showing_progress(
                Experiment(dataset, scenario=scenario, seed=seed),
                study.checkpoints(last, failure_cycles),
                f"{name}, {scenario}:",
            )
            with (output / f"{name}-{scenario}.csv").open("w", newline="") as file:
                result.write_csv(file)
            curves[scenario] = result.curve
        study.draw(figures[name], curves)
        figures[name].savefig(output / f"{name}.png")
        studies[name] = curves
    click.echo(study.tables(studies))
