"""The one kind of figure that results draw on. Importing this loads matplotlib."""

from io import BytesIO

from matplotlib.figure import Figure


class ShownFigure(Figure):
    """A notebook shows it as a cell's value, whether or not pyplot has been set up."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := BytesIO(), format="png")
        return image.getvalue()
