"""How a linear model hides the row of the node that sends it.

A node keeps count of how much of its own row is in its velocity and its weights, and adds that
much of a mask to what it sends. So a receiver sees the model as if the row were row + mask, in
every message alike, and no difference or mean of messages gets behind that.
"""

import numpy as np

from peer.models import scaling
from peer.models.base import Models
from peer.models.batch import Batch
from peer.models.masks import Masks
from peer.rows import Array, Shape

# The mask's standard deviation, in scales of a column. From √3 on, the masked row points further
# from the true one than a scale, however it is stretched to a row's length. More slows learning.
STRENGTH = 1.8

# A sparse block up to this width, as categories give, is masked all over, for rows of about
# TYPICAL_ENTRIES. That would drown a wider one, so there the row's entries get decoys instead:
# DECOYS copies of each, at random places and of either sign.
NARROW = 1024
TYPICAL_ENTRIES = 12
DECOYS, MAX_DECOYS = 6, 384


class Cover:
    """Its fields stay with the node. "exposure" is the row's factor in velocity and in weights."""

    FIELDS = ("exposure", "decoys", "held")

    def __init__(self, shape: Shape, outputs: int) -> None:
        self._shape = shape
        self._outputs = outputs
        self._wide = shape.sparse > NARROW
        entries = np.full(0 if self._wide else shape.sparse, TYPICAL_ENTRIES**-0.5)
        self._sizes = STRENGTH * np.concatenate([np.ones(shape.dense + 1), entries], dtype="f4")
        sparse = 4 if self._wide else np.square(entries).sum()
        self.row_lengths = np.sqrt(outputs * np.array([shape.dense + 4, sparse], np.float32))
        """About how far one row and its mask move the dense and the sparse block, over STRENGTH."""

    def blank(self, count: int) -> Models:
        """The fields of models that hold no row yet."""
        shapes = (2,), (MAX_DECOYS * self._wide,), ()
        return {
            name: np.zeros((count, *shape), np.float32)
            for name, shape in zip(self.FIELDS, shapes, strict=True)
        }

    def note_merge(self, models: Models, share: Array) -> None:
        """Received models have taken this share."""
        models["exposure"] *= 1 - share[:, None]

    def note_update(self, models: Models, batch: Batch, pull: Array, friction: Array) -> None:
        """The weights have taken a step, and the velocity has met friction and the rows' pull."""
        held = np.maximum(batch.held, 1, out=models["held"], casting="unsafe")
        in_velocity, in_weights = models["exposure"].T
        in_weights += in_velocity
        in_velocity *= 1 - friction
        in_velocity += batch.mean(np.abs(pull).max(axis=1)) / held
        if self._wide and len(batch.rows.sparse.values):
            models["decoys"][:] = _copies_of_first_row(batch)

    def hide_scaling_and_draw(
        self, models: Models, senders: Array, receivers: Array, masks: Masks
    ) -> Array:
        """Mask the models' scaling in place, and return the masks for their weights."""
        count, columns = models["mean"].shape
        size = self._outputs * len(self._sizes)
        noise = masks.balanced(senders, receivers, size + 2 * columns)
        scaling.hide(models, noise[:, size : size + columns], noise[:, size + columns :])
        head = noise[:, :size].reshape(count, self._outputs, -1) * self._sizes
        if not self._wide:
            return head

        # The receivers' complements are ids of nobody, and so give noise of its own.
        drawn = masks.between(senders, ~receivers, (self._outputs, MAX_DECOYS))
        places = head.shape[2] + (drawn.view(np.uint32) >> 2) % np.uint32(self._shape.sparse)
        whole = np.zeros_like(models["weights"])
        # Were the signs even, their sum would show the sign of the true entries, and so the label.
        signs = np.sign(drawn + 0.6 * drawn[:, :, :1])
        np.put_along_axis(whole, places, signs * models["decoys"][:, None], axis=2)
        whole[:, :, : head.shape[2]] = head
        return whole


def _copies_of_first_row(batch: Batch) -> Array:
    """For each model, the values of one sparse row over and over, led by zeros to fill up."""
    sparse = batch.rows.sparse
    first = np.minimum(np.cumsum(batch.counts) - batch.counts, len(batch.rows) - 1)
    entries = sparse.lengths[first, None]
    turns = np.arange(MAX_DECOYS)[::-1]
    values = sparse.values.take(
        sparse.bounds[first, None] + turns % np.maximum(entries, 1), mode="clip"
    )
    return values * (turns < DECOYS * entries)
