"""Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017), from the four files that it is published as."""

import gzip
from pathlib import Path

import numpy as np

from peer.data import Config, Dataset
from peer.data.arrays import columns_of, schema_of
from peer.rows import Rows, Task


def fashion(folder: Path, learner: str = "mlp", hidden: tuple[int, ...] | None = (128,)) -> Dataset:
    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8)[header:]

    train, test = (
        Rows.of(
            read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 784),
            read(f"{part}-labels-idx1-ubyte.gz", 8),
        )
        for part in ("train", "t10k")
    )
    schema = schema_of(columns_of(train.dense), Task.CLASSIFY, list(range(10)))
    return Dataset(Config("fashion", schema, learner, hidden=hidden), train, test)
