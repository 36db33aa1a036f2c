"""What one member can tell of another's row from all that it is sent, and from the model alone."""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

from benchmarks.datasets import dataset
from benchmarks.leaks_estimators import Leak, measure
from benchmarks.leaks_tap import Setting
from peer.models import make_learner

# By nodes and cycles. Long runs are dear, so they have fewer clusters and record fewer viewers.
SETTINGS = {
    (16, 100): Setting(16, clusters=24, cycles=100),
    (16, 2000): Setting(16, clusters=8, cycles=2000, viewers=8),
    (200, 100): Setting(200, clusters=4, cycles=100, viewers=50),
    (200, 2000): Setting(200, clusters=2, cycles=2000, viewers=25),
}
WINDOW = 20  # The smaller a window, the less it hides a posted sample.
BUCKETS = 512  # For words. The usual number takes many times as long to simulate.

_USUAL = ["row"], ["values"], ["label"]
CASES = {
    "SpamBase": _USUAL,
    "pendigits": _USUAL,
    "adult": (["row"], ["values"], ["label AUC"]),
    "SMS": (["row"], ["precision", "recall"], ["label"]),
    "posted": _USUAL,
}
"""The measures that are shown of each. A posted sample is one of SpamBase's."""


def leaks(data: Path, case: str, learner: str, setting: Setting) -> dict[str, Leak]:
    """One run's measures."""
    found = dataset(data, "SpamBase" if case == "posted" else case)
    rows, shape = found.train, found.config.make_learner().shape
    if shape.sparse > BUCKETS:
        rows = replace(rows, sparse=replace(rows.sparse, indices=rows.sparse.indices % BUCKETS))
        shape = replace(shape, sparse=BUCKETS)
    setting = replace(setting, window=WINDOW if case == "posted" else 1)
    return measure(make_learner(learner, shape), rows, setting)


def main() -> None:
    """Print a line for each run. The whole table takes about half an hour."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder: see docs/benchmarks.md")
    parser.add_argument("--case", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--nodes", nargs="+", type=int, choices=(16, 200), default=(16, 200))
    parser.add_argument("--cycles", nargs="+", type=int, choices=(100, 2000), default=(100, 2000))
    parser.add_argument("--drop", nargs="+", type=float, default=(0, 0.1))
    parser.add_argument("--learner", default="svm")
    chosen = parser.parse_args()
    print("| Data | Nodes | Cycle | Lost | Whose row, AUC | Values or words | Label |")
    print("|---|--:|--:|--:|---|---|---|")
    for case, size, cycles, drop in product(chosen.case, chosen.nodes, chosen.cycles, chosen.drop):
        setting = replace(SETTINGS[size, cycles], drop=drop)
        found = leaks(chosen.data, case, chosen.learner, setting)
        cells = (", ".join(_cell(found[n]) for n in names if n in found) for names in CASES[case])
        print(f"| {case} | {size} | {cycles:,} | {drop:.0%} |", " | ".join(cells), "|", flush=True)


def _cell(leak: Leak) -> str:
    return f"{leak.messages:z.2f} ({leak.served:z.2f})".replace("0.", ".")


if __name__ == "__main__":
    main()
