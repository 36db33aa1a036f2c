"""Draws docs/curves.png: learning against the paper's algorithm, under faults, and across sites."""

import sys
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.datasets import dataset
from peer.simulation.experiment import Experiment

CYCLES = [*range(4, 30, 2), *range(30, 201, 10)]
LEARNERS = {
    "svm": {},
    "Pegasos, merging": {"learner": "pegasos", "merge": "average"},
    "Pegasos": {"learner": "pegasos"},
}
SITES = {"": "gossip", "fedavg_": "FedAvg", "central_": "central", "alone_": "each site alone"}


def main(data: Path) -> None:
    figure = Figure((12, 3.4), layout="constrained")
    calm, faulty, sites = panels = figure.subplots(1, 3)
    for label, options in LEARNERS.items():
        found = dataset(data, "SpamBase, authors' split", **options)
        for panel, scenario in (calm, "none"), (faulty, "all"):
            curve = Experiment(found, scenario=scenario).run(CYCLES).curve
            panel.plot(CYCLES, [point["error"] for point in curve], label=label)
    found = dataset(data, "pendigits", learner="mlp")
    curve = Experiment(found, nodes=16, split="dirichlet:0.5", baselines=True).run(CYCLES).curve
    for prefix, label in SITES.items():
        sites.plot(CYCLES, [point[f"{prefix}error"] for point in curve], label=label)
    titles = "SpamBase, 4,140 nodes", "With drops, delays and churn", "pendigits, mlp on 16 sites"
    for panel, title, top in zip(panels, titles, (0.5, 0.5, 0.3), strict=True):
        panel.set(title=title, xlabel="cycle", ylabel="test error", ylim=(0, top))
        panel.legend(frameon=False)
    figure.savefig(Path(__file__).parents[1] / "docs/curves.png", dpi=90)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
