"""What local differential privacy costs in accuracy, against the same network without it."""

from pathlib import Path
from statistics import mean

from benchmarks.figures import Contrast, Figure, main
from peer.data import Dataset, load
from peer.data.privacy import with_bounds
from peer.simulation.experiment import Experiment

BUDGETS = (2, 4, 8, 16)
NODES, CYCLES, SEEDS = 100, 100, 3
FILES = {
    "banknote": "banknote/banknote_authentication.csv",
    "SpamBase": "spambase/spambase.data",
    "elec2": "elec2/elec.csv",
    "adult": "adult/adult-train.csv",
}


def error(dataset: Dataset, epsilon: float | None) -> float:
    """The voted error at the end, on test rows that are not perturbed."""
    runs = (Experiment(dataset, nodes=NODES, epsilon=epsilon, seed=seed) for seed in range(SEEDS))
    return mean(run.run([CYCLES]).curve[-1]["voted_error"] for run in runs)


def run(data: Path) -> list[Figure]:
    figures = []
    for name, file in FILES.items():
        dataset = with_bounds(load(data / file))
        plain = error(dataset, None)
        for epsilon in BUDGETS:
            case = f"{name}, {len(dataset.train):,} rows on {NODES} nodes, ε = {epsilon}"
            ours = error(dataset, epsilon)
            figures.append(Contrast(case, "error", ours, "no --epsilon", plain))
    return figures


if __name__ == "__main__":
    main(run)
