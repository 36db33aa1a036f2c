"""The study of Ormándi, Hegedűs and Jelasity (Euro-Par 2011), laid out for one data set."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from peer.simulation import plot
from peer.simulation.experiment import Point

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Curves = Mapping[str, list[Point]]
"""For each scenario."""

TABLE_CYCLES = (1_000, 20_000)
ROWS = {"central": "central_pegasos_error", "gossip": "error", "gossip, voted": "voted_error"}


def checkpoints(cycles: int, *others: int) -> list[int]:
    """1, 2, 5, 10, 20 and so on, as the paper's time axis is logarithmic."""
    steps = {step * 10**power for power in range(len(str(cycles))) for step in (1, 2, 5)}
    return sorted(cycle for cycle in {*steps, *others, cycles} if cycle <= cycles)


def tables(studies: Mapping[str, Curves]) -> str:
    """The paper's table of errors, and one of the failures' effects, as Markdown."""
    some = next(iter(studies.values()))
    last, last_with_faults = int(some["none"][-1]["cycle"]), int(some["all"][-1]["cycle"])

    def line(title: str, scenario: str, cycle: int, field: str) -> list[str]:
        points = (p for curves in studies.values() for p in curves[scenario] if p["cycle"] == cycle)
        return [title, *(f"{point[field]:.3f}" for point in points)]

    errors = [
        line(f"{title}, cycle {cycle:,}", "none", cycle, field)
        for cycle in sorted({min(cycle, last) for cycle in TABLE_CYCLES} | {last})
        for title, field in ROWS.items()
    ]
    failures = [
        line(f"{field.replace('_', ' ')}, {scenario}", scenario, last_with_faults, field)
        for field in ("error", "voted_error", "similarity")
        for scenario in some
    ]
    heads = {"Test error of Pegasos": errors, f"Cycle {last_with_faults:,}": failures}
    return "\n\n".join(_markdown([head, *studies], lines) for head, lines in heads.items())


def draw(figure: "Figure", curves: Curves) -> None:
    """Failures, voting and similarity, on a figure with three panels."""
    failures, voting, similarity = figure.axes
    central = {"central Pegasos": (curves["none"], "central_pegasos_error")}
    plot.draw(failures, "Test error", {s: (c, "error") for s, c in curves.items()} | central)
    kinds = {"single": "error", "voted": "voted_error"}
    pairs = {f"{s}, {k}": (curves[s], field) for s in ("none", "all") for k, field in kinds.items()}
    plot.draw(voting, "Voting", pairs)
    plot.draw(similarity, "Similarity of models", {s: (c, "similarity") for s, c in curves.items()})


def _markdown(head: list[str], lines: list[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(head) - 1)]
    return "\n".join(f"| {' | '.join(line)} |" for line in [head, rule, *lines])
