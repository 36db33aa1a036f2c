"""Reading files, against the reader library alone, and encoding requests, against scikit-learn."""

import tempfile
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import OneHotEncoder

from benchmarks.figures import Figure, main
from peer.data import Source, encode_frame, load, open_feed

ROWS = 1_000_000


def seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of a few runs, over all threads."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def stream(path: Path) -> None:
    with open_feed(Source(path)) as feed:
        deque(feed.chunks(), maxlen=0)


def write_tables(data: Path, folder: Path) -> dict[str, Path]:
    """A table of generated numbers, and one of rows drawn from adult."""
    rng = np.random.default_rng(0)
    numbers = pl.DataFrame(rng.normal(size=(ROWS, 22)).round(6))
    numbers.with_columns(label=rng.integers(2, size=ROWS)).write_csv(folder / "numbers.csv")
    lines = (data / "adult/adult-train.csv").read_text().replace(", ", ",").split()
    (folder / "adult.csv").write_text("\n".join(rng.choice(np.array(lines, object), ROWS)))
    return {"22 numbers": folder / "numbers.csv", "adult's columns": folder / "adult.csv"}


def run(data: Path) -> list[Figure]:
    figures = []

    def compare(case: str, ours: Callable[[], object], rival: str, theirs: float) -> None:
        figures.append(Figure(case, "CPU s", seconds(ours), rival, theirs, more_is_better=False))

    with tempfile.TemporaryDirectory() as folder:
        for name, path in write_tables(data, Path(folder)).items():
            alone = seconds(partial(pl.read_csv, path))
            case = f"CSV of 1,000,000 rows, {name}"
            compare(f"{case}: read in chunks", partial(stream, path), "Polars alone", alone)
            compare(f"{case}: load and hold out", partial(load, path), "Polars alone", alone)
        # Polars alone leaves strings as they are, where we must tell each cell's category.
        kinds = pl.read_csv(path, n_rows=100).schema
        coded = {name: pl.Categorical for name, kind in kinds.items() if kind == pl.String}
        alone = seconds(partial(pl.read_csv, path, schema_overrides=coded))
        compare(f"{case}: read in chunks", partial(stream, path), "Polars, as categories", alone)
    for name in ("ijcnn1/ijcnn1.tst.bz2", "paper/reuters/train.dat"):
        theirs = seconds(partial(load_svmlight_file, data / name))
        compare(f"svmlight, {name}", partial(load, data / name), "scikit-learn", theirs)

    adult = data / "adult/adult-train.csv"
    frame = pd.read_csv(adult, header=None).iloc[:, :-1]
    words = frame.select_dtypes(exclude="number")
    theirs = seconds(partial(OneHotEncoder(handle_unknown="ignore").fit(words).transform, words))
    encode_adult = partial(encode_frame, frame, load(adult).config.schema)
    compare("Encoding adult as a pandas frame", encode_adult, "scikit-learn", theirs)

    sms = data / "sms_spam/SMSSpamCollection"
    texts = [line.partition("\t")[2] for line in sms.read_text("utf-8").splitlines()]
    schema = load(sms, label="1").config.schema
    theirs = seconds(partial(HashingVectorizer(n_features=schema.hash_width).transform, texts))
    encode = partial(schema.encode, [{"text": text} for text in texts])
    compare("Hashing 5,574 text messages", encode, "scikit-learn", theirs)
    return figures


if __name__ == "__main__":
    main(run)
