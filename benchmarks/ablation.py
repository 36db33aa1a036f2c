"""What each number in `peer.tuning` costs at half and at twice its value: the worst of some cases.

Each trial is a process of its own, because some of the numbers are read on import.
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.figures import Contrast, Figure, main
from peer import tuning

CASES = {
    "SpamBase, 500 nodes, cycle 20": ("SpamBase", {}, {"nodes": 500}, 20),
    "SpamBase, 16 rows": ("SpamBase", {}, {"nodes": 16, "rows_per_node": 1}, 100),
    "pendigits by label": ("pendigits", {}, {"nodes": 16, "split": "by-label"}, 100),
    "SMS": ("SMS", {}, {"nodes": 16}, 50),
    "wine, regression": ("wine", {"learner": "regression"}, {"nodes": 8}, 50),
    "S1": ("S1", {"learner": "kmeans", "k": 15}, {"nodes": 12}, 50),
}


def losses(data: Path, changed: dict[str, float]) -> dict[str, float]:
    vars(tuning).update(changed)
    from benchmarks.datasets import dataset
    from benchmarks.learning import mean_curve

    return {
        case: mean_curve(dataset(data, name, **learner), [cycle], **dealing)[0]
        for case, (name, learner, dealing, cycle) in CASES.items()
    }


def run(data: Path) -> list[Figure]:
    numbers = {name: value for name, value in vars(tuning).items() if name.isupper()}
    trials = [(n, type(v)(v * factor)) for n, v in numbers.items() for factor in (0.5, 2)]
    changes = [{}, *({name: value} for name, value in trials)]
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(mp_context=spawn, max_tasks_per_child=1) as pool:
        usual, *others = pool.map(losses, [data] * len(changes), changes)
    figures = []
    for (name, value), found in zip(trials, others, strict=True):
        worst = max(CASES, key=lambda case, found=found: found[case] / usual[case])
        case, rival = f"{name} = {value:g}: {worst}", f"{numbers[name]:g}"
        figures.append(Contrast(case, "loss", found[worst], rival, usual[worst]))
    return figures


if __name__ == "__main__":
    main(run)
