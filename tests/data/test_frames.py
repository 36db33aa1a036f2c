"""Coding a column of text by its hashes."""

import numpy as np
import polars as pl
import pytest

from peer.data.formats.vectorised import cells_of
from peer.schema.table import distinct


@pytest.mark.parametrize("variety", [0, 1, 256, 257, 100_000])
def test_every_cell_keeps_its_text_though_buckets_are_shared(variety):
    draws = np.random.default_rng(0).integers(max(variety, 1), size=3 * variety).tolist()
    cells = [f"value {n}" if n else None for n in [*draws, *range(variety)]]
    texts = [cell or "" for cell in cells]

    values, codes = distinct(cells_of(pl.Series(cells, dtype=pl.String), numeric=False))

    assert [values[code] for code in codes] == texts
    assert values == list(dict.fromkeys(texts))  # In this order, an error names the first bad row.
