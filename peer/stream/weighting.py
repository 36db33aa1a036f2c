"""Class weights, as a factor on each row's gradient."""

import numpy as np

from peer.rows import Array


def factors(weights: str | tuple[float, ...], stream: Array, rows: Array) -> Array:
    """For each class, what makes some rows count as the whole stream's would with its weights.

    `stream` and `rows` are counts by class. The factors have a mean of 1 over the rows, so steps
    keep their usual size.
    """
    mass = (rows > 0) * (stream * np.array(weights) if isinstance(weights, tuple) else 1)
    return np.divide(mass * rows.sum(), mass.sum() * rows, out=np.zeros(len(rows)), where=mass > 0)
