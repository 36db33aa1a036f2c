"""What a linear classifier does differently in a network of few rows.

A few rows can be fitted by chance, and there are too few masks at any one time to cancel out. So
the model is penalised more, and takes its mean over a longer time. All of this fades as the rows
come to outnumber the weights.
"""

import numpy as np

from peer.models.base import Models
from peer.rows import Array

# Masks pile up where no row pulls them back: the penalty for that is SPARE (weights / rows)², less
# where a node's rows hide each other. That for chance is CHANCE / (outputs × rows)².
SPARE, CHANCE, MOST_PENALTY = 0.005, 30.0, 0.15
# Weights are counted in units of 1 / (1 + this times the penalty for masks). That shortens all
# steps, the past ones too, which were taken before the size of the network was known.
SLOWING = 60.0
# With so many rows, what a node serves forgets half as quickly as in a large network.
HALF_HASTE_ROWS = 50.0
# A model has heard of about twice as many rows with each update, so every network looks small at
# first. Until this age, it is given the benefit of the doubt.
COUNTING_AGE = 14

FIELDS = ("unit", "haste")


def blank(count: int) -> Models:
    """As in a large network. These fields stay with the node."""
    return {name: np.ones(count, np.float32) for name in FIELDS}


def update(models: Models, total_rows: Array, outputs: int, inputs: int) -> Array:
    """Set the fields for this many rows in the network, and return the extra penalty."""
    total_rows = total_rows + np.exp2(COUNTING_AGE - models["age"])
    rarity = 1 / (total_rows * total_rows)
    for_masks = SPARE * (outputs * inputs) ** 2 * rarity / np.maximum(models["rows"], 1)
    np.divide(1, 1 + SLOWING * np.minimum(for_masks, MOST_PENALTY), out=models["unit"])
    np.divide(total_rows, total_rows + HALF_HASTE_ROWS, out=models["haste"])
    return np.minimum(for_masks + CHANCE / outputs**2 * rarity, MOST_PENALTY)
