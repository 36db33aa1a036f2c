"""Drawing learning curves. matplotlib is an extra, so it loads only here."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from peer.errors import InputError
from peer.simulation.experiment import SPREAD, Point

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Lines = Mapping[str, tuple[list[Point], str]]
"""For each label in the legend, a curve and the field of it to draw."""


def new_figure(path: Path, panels: int) -> "Figure":
    """Called before a run, so that no work is lost to a missing library or a wrong file name."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise InputError("plots need matplotlib: pip install 'gossiplearn[plot]'") from None
    figure = Figure(figsize=(5 * panels, 3.8), dpi=110, layout="constrained")
    if path.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise InputError(f"cannot plot to {path}: end the name in .png, .svg or .pdf")
    figure.subplots(1, panels)
    return figure


def draw(axes: "Axes", title: str, lines: Lines) -> None:
    """One panel, with a band of one deviation over seeds. Long runs get a logarithmic time axis."""
    for label, (curve, field) in lines.items():
        cycles, values = (np.array([p[name] for p in curve]) for name in ("cycle", field))
        (line,) = axes.plot(cycles, values, ".-", ms=3, label=label)
        if field + SPREAD in curve[0]:
            spread = np.array([p[field + SPREAD] for p in curve])
            low, high = values - spread, values + spread
            axes.fill_between(cycles, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        if curve[-1]["cycle"] >= 500:
            axes.set_xscale("log")
    axes.set(title=title, xlabel="cycle")
    axes.set_ylim(bottom=min(axes.get_ylim()[0], 0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)


def draw_run(figure: "Figure", curve: list[Point], loss: str) -> None:
    """The loss and the state of the network, on a figure with two panels."""
    losses = {
        "current model": loss,
        "vote of the queue": f"voted_{loss}",
        "central Pegasos": "central_pegasos_error",
        "central": f"central_{loss}",
        "each site alone": f"alone_{loss}",
        "FedAvg": f"fedavg_{loss}",
    }
    shares = {"similarity of models": "similarity", "overlay connectivity": "connectivity"}
    panels = {f"Test {loss}": losses, "Network": shares}
    for axes, (title, fields) in zip(figure.axes, panels.items(), strict=True):
        draw(axes, title, {label: (curve, f) for label, f in fields.items() if f in curve[0]})
