"""`gossiplearn simulate`: the daemon's nodes on a virtual network."""

import os
import sys
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import click
import orjson

from peer.cli import options as shared
from peer.display import Lines
from peer.errors import InputError
from peer.gossip import advice
from peer.simulation import plot
from peer.simulation.experiment import (
    SPREAD,
    Experiment,
    Point,
    Result,
    evenly,
    mean_of,
    seeds_from,
)
from peer.simulation.scenario import SCENARIOS, Scenario

OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)
HEADINGS = {"central_pegasos_error": "central Pegasos", "connectivity": "overlay"}


@click.command("simulate")
@click.argument("data")
@shared.data_options
@shared.learner_options
@shared.deal_options
@click.option(
    "--cycles",
    type=click.IntRange(1),
    default=100,
    metavar="N",
    show_default=True,
    help="In a cycle, each online node sends one model.",
)
@click.option(
    "--eval-every",
    type=click.IntRange(1),
    metavar="N",
    help="Measure every N cycles, and after the last.  [default: 20 times in all]",
)
@click.option(
    "--scenario",
    type=click.Choice(list(SCENARIOS)),
    default="none",
    show_default=True,
    help="The paper's faults. The next five options adjust them.",
)
@click.option("--drop", type=float, metavar="P", help="The chance of losing a message.")
@click.option(
    "--delay", type=(float, float), metavar="MIN MAX", help="The cycles that a message takes."
)
@click.option("--online", type=float, metavar="SHARE", help="The share of nodes online.")
@click.option("--session", type=float, metavar="CYCLES", help="The median time online.")
@click.option(
    "--partition",
    type=(int, int),
    metavar="FROM UNTIL",
    help="Cut the network in halves between these cycles.",
)
@click.option(
    "--topology",
    metavar="GRAPH",
    help="A fixed graph: ring, regular:K, or a file with two node numbers a line.  "
    "[default: NewsCast]",
)
@click.option(
    "--seeds",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="Run N seeds, from --seed on, and give the mean and the standard deviation.",
)
@click.option(
    "--baselines",
    is_flag=True,
    help="Also measure the same model trained centrally, at each site alone, and by FedAvg.",
)
@shared.epsilon_option
@click.option("--csv", "csv_path", type=OUTPUT, help="Write the curve as CSV.")
@click.option("--plot", "plot_path", type=OUTPUT, help="Draw the curve, as .png, .svg or .pdf.")
@shared.json_option
def command(
    data: str,
    cycles: int,
    eval_every: int | None,
    scenario: str,
    seeds: int,
    csv_path: Path | None,
    plot_path: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Simulate a network of nodes, by default one for each training row.

    Without --test, a fifth of DATA is held out to measure the error. The same seed gives the same
    curve.
    """
    faults = {field.name: options.pop(field.name) for field in fields(Scenario)}
    faults = {name: value for name, value in faults.items() if value is not None}
    names = "nodes", "rows_per_node", "split", "topology", "baselines"
    design = {name: options.pop(name) for name in names}
    chosen = replace(SCENARIOS[scenario], **faults)
    for path in filter(None, (csv_path, plot_path)):
        _check_output(path, inputs=(data, options["test"], design["topology"]))
    figure = plot_path and plot.new_figure(plot_path, panels=2)

    dataset = shared.load_dataset(data, **options)
    results = []
    for seed in seeds_from(options["seed"], seeds):
        experiment = Experiment(
            dataset, scenario=chosen, epsilon=options["epsilon"], seed=seed, **design
        )
        title = f"seed {seed}:" * (seeds > 1)
        results.append(run_showing_progress(experiment, evenly(cycles, eval_every), title))
    loss, result = experiment.nodes.learner.loss_name, mean_of(results)
    if stuck := advice.on_waiting(experiment.nodes, dataset.config.min_batch):
        shared.say([stuck])

    if as_json:
        click.echo(orjson.dumps(result.to_dict()))
    else:
        click.echo(Lines(map(_line, result.curve)).text())
        click.echo(
            f"{result.nodes:,} nodes, {result.train_rows:,} training rows, {result.test_rows:,} "
            f"test rows, {result.node_cycles_per_second:,} node-cycles a second"
            + f". Means ± standard deviations of {seeds} seeds."
            * (seeds > 1)
        )
        if result.quality:
            click.echo(advice.on_quality(result.quality))
    if waiting := sum(not experiment.nodes.ready(node) for node in experiment.observed.tolist()):
        shared.say(
            [
                f"{waiting} of the {len(experiment.observed)} measured nodes had no model yet, "
                f"and count with the {loss} of a blank one. Give them more --cycles or more rows."
            ]
        )
    if csv_path:
        with csv_path.open("w", newline="") as file:
            result.write_csv(file)
    if plot_path and figure:
        plot.draw_run(figure, result.curve, loss)
        figure.savefig(plot_path)


def _check_output(path: Path, inputs: tuple[str | None, ...]) -> None:
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: its folder is missing or closed to you")
    if path.resolve() in [Path(name).resolve() for name in inputs if name]:
        raise InputError(f"{path} is an input: write to another file")


def run_showing_progress(experiment: Experiment, checkpoints: list[int], title: str = "") -> Result:
    """With a bar on standard error, if that is a terminal."""
    loss = experiment.nodes.learner.loss_name
    with click.progressbar(
        length=checkpoints[-1], hidden=not sys.stderr.isatty(), show_pos=True, file=sys.stderr
    ) as bar:

        def show(curve: list[Point]) -> None:
            bar.label = f"{title} {loss} {curve[-1][loss]:.4g}" if curve else title
            bar.update(1)

        return experiment.run(checkpoints, show)


def _line(point: Point) -> dict[str, str]:
    return {
        HEADINGS.get(name, name.replace("_", " ")): "±".join(
            _cell(point[each]) for each in (name, name + SPREAD) if each in point
        )
        for name in point
        if not name.endswith(SPREAD)
    }


def _cell(value: float) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.4f}" if abs(value) < 1000 else f"{value:.3e}"
