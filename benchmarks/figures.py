"""One measured figure beside its rival's, and the table that they make."""

import argparse
import os
import shlex
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Figure:
    """Ours and, if there is one, a rival's or a baseline's, in one unit and from one run."""

    case: str
    unit: str
    ours: float
    rival: str = ""
    theirs: float = 0.0
    more_is_better: bool = True

    @property
    def advantage(self) -> float:
        """How many times better ours is: below 1 it is worse."""
        good, bad = (self.ours, self.theirs) if self.more_is_better else (self.theirs, self.ours)
        return good / bad if bad else float("inf")


class Contrast(Figure):
    """Ours beside ours under other conditions. That is no race, so no advantage is printed."""


class Growth(Figure):
    """A cost at ten times the usual size, as a multiple of the usual cost. It has no rival."""


def given_rival(name: str) -> tuple[str, float]:
    """A rival that is no package: the last word that the command in RIVAL_<NAME> prints, if set."""
    if not (command := os.environ.get(f"RIVAL_{name.upper()}")):
        return "", 0.0
    printed = subprocess.run(shlex.split(command), stdout=subprocess.PIPE, check=True).stdout
    return name, float(printed.split()[-1])


def tenfold(case: str, large: float, usual: float) -> Figure:
    """From the costs at ten times the usual size and at that size."""
    return Growth(case, "times", large / usual)


def number(value: float) -> str:
    """Three significant digits, or all of the whole ones."""
    if value == float("inf"):
        return "not reached"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e10 else f"{value:.3g}"


def table(figures: Iterable[Figure]) -> str:
    """The figures as Markdown."""
    lines = ["| Case | Unit | Ours | Against | Theirs | Advantage |", "|---|---|--:|---|--:|--:|"]
    lines += [f"| {f.case} | {f.unit} | {number(f.ours)} | {_against(f)} |" for f in figures]
    return "\n".join(lines)


def _against(figure: Figure) -> str:
    if not figure.rival:
        return "| |"
    advantage = "" if isinstance(figure, Contrast) else f" {figure.advantage:.2f}×"
    return f"{figure.rival} | {number(figure.theirs)} |{advantage}"


def report(figures: list[Figure]) -> str:
    """The table, and one sentence for all checks of growth."""
    growths = sorted((f for f in figures if isinstance(f, Growth)), key=lambda f: -f.ours)
    others = [f for f in figures if not isinstance(f, Growth)]
    parts = [table(others)] if others else []
    if growths:
        worst = "; ".join(f"{f.ours:.1f} times for {f.case}" for f in growths[:5])
        parts.append(f"Of {len(growths)} cases at ten times their size, the costliest are {worst}.")
    return "\n\n".join(parts)


def main(run: Callable[[Path], list[Figure]]) -> None:
    """Run one benchmark from the command line."""
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path, help="the data folder: see docs/benchmarks.md")
    print(report(run(parser.parse_args().data)))
