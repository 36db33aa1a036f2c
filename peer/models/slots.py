"""The table of slots in a k-means model, and how rows pull at it.

A slot is one line: its place, its share of the rows, and its part of the inertia. Share and cost
average 1 over the slots. Places are measured from the model's "origin", so that 32 bits do for a
column like 1.7e9 ± 1. The "radius" is the usual distance of a row from its slot, in each dense
column and in the hashed block as a whole. It is the unit of every bound and of all noise.
"""

import hashlib
from functools import cache

import numpy as np

from peer.models.base import Models
from peer.models.batch import Batch
from peer.models.scaling import WILD
from peer.rows import Array

PLACE, SHARE, COST = slice(-2), -2, -1

# The furthest that a row pulls, in radii. At 5, the tails that make most inertia learn slowly.
CLIP = 10
# The most that one row says of a radius or a cost, in squared radii.
MAX_MISFIT = 9
# A row with a gap is as near to a slot that is wrong in that column as to a right one, and would
# keep it alive. So it counts a slot with e times the share as this many squared radii nearer.
# At 12, whole clusters starve.
GAP_BIAS = 1


@cache
def pattern(lines: int, columns: int) -> Array:
    """Numbers between 0 and 1 that look random, and are the same on every node."""
    digest = hashlib.shake_128(b"gossiplearn k-means").digest(2 * lines * columns)
    return (np.frombuffer(digest, "<u2").reshape(lines, columns) + 0.5) / 65536


def first(spread: Array, size: int, sparse: int) -> Array:
    """Tables whose places have these spreads, and owe nothing else to any row."""
    count, dense = spread.shape
    cube = pattern(size, dense + sparse).copy()
    # In a plane, chance leaves holes that take tens of periods to fill. A golden lattice has none.
    lattice = np.outer(np.arange(size) + 0.5, [1 / size, (np.sqrt(5) - 1) / 2]) % 1
    cube[:, : min(dense, 2)] = lattice[:, :dense]
    table = np.ones((count, size, dense + sparse + 2), np.float32)
    table[:, :, PLACE] = (cube - 0.5) * np.sqrt(12)
    table[:, :, :dense] *= spread[:, None]
    table[:, :, dense:SHARE] /= 10 * np.sqrt(max(sparse, 1))
    return table


def meet(models: Models, batch: Batch) -> None:
    """Set "pull", "misfit" and "entry" to their means over each model's rows.

    A row pulls its nearest slot towards itself by CLIP radii at most, and not at all if it is wild.
    """
    table, pull, sparse = models["slots"], models["pull"], batch.rows.sparse
    dense = batch.rows.dense.shape[1]
    model = batch.repeat(np.arange(len(table)))
    radius = np.exp(models["log_radius"], dtype=float)[model]
    reach = np.vecdot(radius, radius)
    x = batch.rows.dense - models["origin"][model]
    wild = np.abs(x) > WILD * np.sqrt(reach)[:, None]
    present = ~(np.isnan(x) | wild)
    x = np.where(present, x, 0)

    places, hashed = table[:, :, :dense].astype(float), table[:, :, dense:SHARE]
    squares = _products(np.square(places), present, batch) - 2 * _products(places, x, batch)
    if not present.all():
        favour = np.log(np.maximum(models["served"][:, :, SHARE], 0.01))[model]
        squares -= (GAP_BIAS * reach * ~present.all(axis=1))[:, None] * favour
    if hashed.size:
        length = sparse.row_sums(np.square(sparse.values, dtype=float))
        apart = np.vecdot(hashed, hashed, dtype=float)[model] + length[:, None]
        apart -= 2 * batch.scores(hashed, x[:, :0])
        squares += apart
    slot = squares.argmin(axis=1)

    z = np.clip((x - places[model, slot]) * present / radius[:, :dense], -CLIP, CLIP)
    # A wild value widens the radius a little: only if most rows have one does it catch up.
    misfit = np.where(present, z * z, 1 + wild)
    weight = ~wild.any(axis=1) / batch.counts[model]
    pull[:] = 0
    if hashed.size:
        far = np.maximum(apart[np.arange(len(slot)), slot], 0) / np.square(radius[:, -1])
        misfit = np.column_stack([misfit, np.where(far > WILD**2, 2, np.minimum(far, CLIP**2))])
        weight *= far <= WILD**2
        _pull_hashed(models, batch, (model, slot), weight * CLIP / np.sqrt(far.clip(CLIP**2)))
        entry = np.sqrt(length / np.maximum(sparse.lengths, 1))
        models["entry"][:] = batch.mean(np.minimum(entry, CLIP * radius[:, -1]))
    cost = np.minimum(overall(misfit, radius), MAX_MISFIT)
    np.add.at(pull[:, :, :dense], (model, slot), weight[:, None] * z * radius[:, :dense])
    np.add.at(pull[:, :, SHARE:], (model, slot), np.column_stack([weight, weight * cost]))
    models["misfit"][:] = batch.mean(misfit)


def overall(misfit: Array, radius: Array) -> Array:
    """Squared distances in the columns' radii, put together as one in the whole radius."""
    squares = np.square(radius, dtype=float)
    return np.vecdot(misfit, squares) / squares.sum(axis=1)


def _pull_hashed(models: Models, batch: Batch, nearest: tuple[Array, Array], force: Array) -> None:
    """Each row's force times (row − slot) in the hashed block, with the rows kept sparse."""
    pull, sparse, dense = models["pull"], batch.rows.sparse, batch.rows.dense.shape[1]
    totals = np.zeros(pull.shape[:2], np.float32)
    np.add.at(totals, nearest, force)
    pull[:, :, dense:SHARE] = -totals[:, :, None] * models["slots"][:, :, dense:SHARE]
    row = sparse.row_of_entry
    cells = (nearest[0][row], nearest[1][row], dense + sparse.indices)
    np.add.at(pull, cells, force[row] * sparse.values)


def _products(tables: Array, x: Array, batch: Batch) -> Array:
    """Each row times each line of its model's table, without a copy of the table for each row."""
    filled = np.arange(batch.counts.max(initial=0)) < batch.counts[:, None]
    padded = np.zeros((*filled.shape, x.shape[1]))
    padded[filled] = x
    return (padded @ tables.mT)[filled]
