"""Running a simulation from a Python program."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from peer.arguments import check_counts, check_names, check_numbers
from peer.data import Config, Dataset, is_frame, load, load_frame
from peer.data.arrays import as_arrays, columns_of, distinct, encode, schema_of
from peer.data.dataset import TEST_SHARE, Originals, stratified_choice
from peer.data.options import DATA_OPTIONS, as_lists
from peer.data.privacy import check_privacy, with_bounds
from peer.display import Lines, new_figure
from peer.errors import InputError, RunError
from peer.gossip import advice
from peer.model import Model
from peer.models import Predictor, learner_class, learner_name
from peer.rows import Array, Rows, Task
from peer.simulation import plot
from peer.simulation.experiment import Experiment, Result, evenly, mean_of, seeds_from
from peer.simulation.scenario import SCENARIOS, Scenario

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FAULTS = [about.name for about in fields(Scenario)]
SETTINGS = ["merge", "hidden", "standardise", "class_weight", "min_batch"]
"""The keys of cluster.toml that a call may give, beside `learner` and `k`."""


@dataclass(frozen=True, repr=False, kw_only=True)
class Simulation(Result):
    """What a run measured, and what it learnt."""

    config: Config
    notes: list[str]
    """What the command would have said: how the columns were read, and any warning."""
    learnt: Model | None

    @property
    def model(self) -> Model:
        """The queue of the first measured node that has one."""
        if self.learnt is None:
            raise RunError(
                " ".join(["No node has a model: give more cycles or rows.", *self.notes])
            )
        return self.learnt

    def to_dict(self) -> dict[str, Any]:
        return Result(*(getattr(self, about.name) for about in fields(Result))).to_dict()

    def plot(self) -> "Figure":
        """The learning curve and the state of the network."""
        figure = new_figure(10, 3.8)
        figure.subplots(1, 2)
        plot.draw_run(figure, self.curve, self.config.make_learner().loss_name)
        return figure

    def __repr__(self) -> str:
        return f"{self._heading()}\n{Lines(self.curve)}"

    def _repr_html_(self) -> str:
        notes = Lines({self._heading(): note} for note in self.notes or [""])
        return notes._repr_html_() + Lines(self.curve)._repr_html_()

    def _heading(self) -> str:
        return (
            f"{self.config.learner} on {self.nodes:,} nodes, with {self.train_rows:,} training "
            f"rows and {self.test_rows:,} test rows"
        )


def simulate(
    X: Any,
    y: Any = None,
    X_test: Any = None,
    y_test: Any = None,
    *,
    learner: str | type[Predictor] = "svm",
    k: int | None = None,
    nodes: int | None = None,
    rows_per_node: int | None = None,
    split: str | ArrayLike = "random",
    scenario: Scenario | str = "none",
    cycles: int = 100,
    eval_every: int | None = None,
    epsilon: float | None = None,
    topology: str | Path | None = None,
    baselines: bool = False,
    seed: int = 0,
    seeds: int = 1,
    **options: Any,
) -> Simulation:
    """What `gossiplearn simulate` does, on a data frame, a file, an array or a SciPy matrix.

    A frame is read as a file is, and its labels are `y` or the column `label`. Without `X_test` a
    fifth of the rows is held out. `options` are the command's others, with _ for -.
    """
    named = [*signature(simulate).parameters][:-1]
    check_names("simulate", options, [*named, *FAULTS, *SETTINGS, *DATA_OPTIONS])
    check_counts(1, k=k, nodes=nodes, rows_per_node=rows_per_node)
    check_counts(1, cycles=cycles or 0, eval_every=eval_every, min_batch=options.get("min_batch"))
    check_counts(0, seed=seed, seeds=seeds)
    check_numbers(epsilon=epsilon)
    chosen = scenario_of(scenario, **{n: options.pop(n) for n in FAULTS if n in options})
    if not isinstance(split, str) and (nodes or rows_per_node):
        raise InputError("this split names each row's node: leave out nodes and rows_per_node")
    checkpoints, name = evenly(cycles, eval_every), learner_name(learner)
    dataset = dataset_of(X, y, X_test, y_test, name, k, seed, **options)
    if epsilon is not None:
        dataset = with_bounds(dataset)
        check_privacy(dataset.config, epsilon)

    def run(seed: int) -> Simulation:
        experiment = Experiment(
            dataset,
            nodes=nodes,
            rows_per_node=rows_per_node,
            split=split if isinstance(split, str) else _owners(split, dataset, X_test is None),
            scenario=chosen,
            epsilon=epsilon,
            topology=topology,
            baselines=baselines,
            seed=seed,
        )
        result, config = experiment.run(checkpoints), dataset.config
        warnings = (
            advice.on_exposure(name, experiment.nodes.learner),
            advice.on_waiting(experiment.nodes, config.min_batch),
        )
        notes, model = [*dataset.notes, *filter(None, warnings)], model_of(experiment, config)
        return Simulation(**vars(result), config=config, notes=notes, learnt=model)

    return cast(Simulation, mean_of([*map(run, seeds_from(seed, seeds))]))


def _owners(sites: Any, dataset: Dataset, held_out: bool) -> Array:
    """The number of each training row's node, from a site's name for each row of X."""
    assert dataset.originals
    sites, rows = np.asarray(sites).astype(str), len(dataset.train) + held_out * len(dataset.test)
    if sites.shape != (rows,):
        raise InputError(f"split must be a name, or a site for each of {rows:,} rows")
    return np.unique(sites[dataset.originals[0].rows], return_inverse=True)[1]


def model_of(experiment: Experiment, config: Config) -> Model | None:
    """The queue of the first measured node that has one."""
    ready = filter(experiment.nodes.ready, experiment.observed.tolist())
    return next((Model(config, experiment.nodes.queue_of(node)) for node in ready), None)


def scenario_of(scenario: Scenario | str, **faults: Any) -> Scenario:
    """A scenario or its name, with some of its faults changed."""
    if not isinstance(scenario, Scenario):
        if str(scenario) not in SCENARIOS:
            raise InputError(f"there is no scenario {scenario!r}: use {', '.join(SCENARIOS)}")
        scenario = SCENARIOS[scenario]
    try:
        return replace(scenario, **faults)
    except (TypeError, IndexError):
        raise InputError(
            f"drop, online and session are numbers, and delay and partition pairs, not {faults}"
        ) from None


def dataset_of(
    X: Any, y: Any, X_test: Any, y_test: Any, learner: str, k: int | None, seed: int, **options: Any
) -> Dataset:
    """The rows and their config, by the `SETTINGS` and `DATA_OPTIONS` among the options."""
    settings = {name: options.pop(name) for name in SETTINGS if name in options}
    task, reading = learner_class(learner).task, as_lists(options)
    if X_test is None and y_test is not None:
        raise InputError("y_test needs X_test")
    if isinstance(X, str | PathLike):
        if y is not None:
            raise InputError("a file has its labels in a column: leave out y, or name it as label")
        dataset = load(str(X), test=X_test, learner=learner, k=k, seed=seed, **reading)
    elif is_frame(X):
        if y is None and task is not Task.CLUSTER and "label" not in options:
            raise InputError("this learner needs labels: give y, or name their column as label")
        test = None if X_test is None else (X_test, y_test)
        dataset = load_frame(X, y, test=test, learner=learner, k=k, seed=seed, **reading)
    elif unused := options.keys() - {"classes"}:
        raise InputError(f"{min(unused)} is for a data frame or a file, and X is neither")
    else:
        dataset = _of_numbers(
            (X, y), (X_test, y_test), learner, k, seed, options.get("classes", ())
        )
    return replace(dataset, config=replace(dataset.config, **settings))


def _of_numbers(
    train: Any, test: Any, learner: str, k: int | None, seed: int, classes: Sequence[Any]
) -> Dataset:
    parts = [as_arrays(part) for part in (train, test) if part[0] is not None]
    if not parts or min(x.shape[0] for x, _ in parts) < 3 - len(parts):
        raise InputError("X and X_test each need a row at least, or X two if there is no X_test")
    columns, task = columns_of(parts[0][0]), learner_class(learner).task
    if columns_of(parts[-1][0]) != columns:
        raise InputError("X_test must have X's columns, in their order, and be sparse only if X is")
    labels = [*distinct(parts[0][1]), *classes] if task is Task.CLASSIFY else []
    config = Config("simulation", schema_of(columns, task, labels), learner, k)
    rows, *given = (Rows.join([*encode([part], config.schema)]) for part in parts)
    if given:
        kept, held, test = np.arange(len(rows)), np.arange(len(given[0])), given[0]
    else:
        count, rng = max(round(len(rows) * TEST_SHARE), 1), np.random.default_rng(seed)
        held = np.sort(stratified_choice(rows.y, count, task, rng))
        kept = np.delete(np.arange(len(rows)), held)
        rows, test = rows[kept], rows[held]
    return Dataset(config, rows, test, originals=(Originals({}, kept), Originals({}, held)))
