"""What liars cost 100 sites at cycle 200, and what clipping costs a site that differs."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.datasets import dataset
from benchmarks.figures import Contrast, Figure, main
from benchmarks.liars import ATTACKS, STEERING, Attack, Poisoned
from peer import tuning
from peer.data import Dataset
from peer.rows import Holdings
from peer.simulation.experiment import Experiment

SITES, CYCLES = 100, 200


def error_under(found: Dataset, attack: Attack, liars: int) -> float:
    experiment = Experiment(found, nodes=SITES)
    experiment.network = Poisoned(experiment.nodes, attack, liars)
    experiment.observed = experiment.observed[liars:]
    return experiment.run([CYCLES]).curve[0]["error"]


def attacks(name: str, found: Dataset, liars: int) -> Iterator[Figure]:
    honest = error_under(found, {}, liars)
    for case, attack in (ATTACKS | STEERING).items():
        error = error_under(found, attack, liars)
        yield Contrast(f"{name}, {liars} liars: {case}", "error", error, "no liar", honest)


def lone_holder(found: Dataset, rows: int) -> Figure:
    """One site has so many rows of the last class, and nobody else has any."""
    train, last = found.train, found.train.y.max()
    picks = np.r_[np.flatnonzero(train.y == last)[:rows], np.flatnonzero(train.y < last)]
    bounds = np.r_[0, np.linspace(rows, len(picks), SITES).astype(int)]
    found, errors = replace(found, test=found.test[np.flatnonzero(found.test.y == last)]), []
    for radius in (tuning.RADIUS, 1e6):
        with patch.object(tuning, "RADIUS", radius):
            experiment = Experiment(found, nodes=SITES)
            experiment.nodes.holdings = Holdings(train[picks], bounds)
            errors.append(experiment.run([CYCLES]).curve[0]["error"])
    case = f"pendigits, a class that only one site has, with {rows} rows"
    return Contrast(case, "error in it", errors[0], "no clipping", errors[1])


def run(data: Path) -> list[Figure]:
    sets = {name: dataset(data, name) for name in ("SpamBase", "pendigits")}
    figures = [f for liars in (2, 10) for item in sets.items() for f in attacks(*item, liars)]
    return figures + [lone_holder(sets["pendigits"], rows) for rows in (75, 700)]


if __name__ == "__main__":
    main(run)
