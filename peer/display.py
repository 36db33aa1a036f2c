"""Tables that show well in a terminal and in a notebook, and figures to draw on."""

from html import escape
from typing import TYPE_CHECKING, Any

from peer.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN = 40


class Lines(list[dict[str, Any]]):
    """A table as a list of dicts with the same keys, which `pandas.DataFrame` takes as it is."""

    def __repr__(self) -> str:
        return self.text(_SHOWN)

    def text(self, most: int | None = None) -> str:
        """The first so many lines, or all, in columns."""
        cells = self._cells(most or len(self))
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "\n".join("  ".join(map(str.rjust, line, widths)) for line in cells)

    def _repr_html_(self) -> str:
        lines = (
            "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in line)
            for number, line in enumerate(self._cells(_SHOWN))
            for tag in ["td" if number else "th"]
        )
        return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"

    def _cells(self, most: int) -> list[list[str]]:
        if not self:
            return []
        cells = [[*self[0]], *([*map(as_text, line.values())] for line in self[:most])]
        if len(self) > most:
            cells.append([f"{len(self) - most:,} more", *[""] * (len(self[0]) - 1)])
        return cells


def as_text(value: Any) -> str:
    """A cell for people to read, with no control characters."""
    text = "" if value is None else f"{value:.5g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)


def new_figure(width: float, height: float) -> "Figure":
    """In inches. matplotlib is an extra, so it loads only here."""
    try:
        from peer.figure import ShownFigure
    except ImportError:
        raise InputError("plots need matplotlib: pip install 'gossiplearn[plot]'") from None
    return ShownFigure(figsize=(width, height), dpi=110, layout="constrained")
