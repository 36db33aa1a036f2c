"""Data frames go through the same inference and the same cells as files."""

import datetime as dt
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from peer.data import Kind, encode_any, encode_frame, load, load_frame
from peer.errors import InputError

ROWS = range(1200)  # More than one piece.
COLUMNS = {
    "size": [None if i % 9 == 0 else i % 13 / 4 for i in ROWS],
    "count": [None if i % 11 == 0 else i % 5 for i in ROWS],
    "member": [None if i % 7 == 0 else i % 3 == 0 for i in ROWS],
    "seen": [None if i % 8 == 0 else dt.datetime(2024, 1, 1 + i % 28, 6) for i in ROWS],
    "hue": [["red", "green", None][i % 3] for i in ROWS],
    "note": [None if i % 6 == 0 else f"see you at gate {i}" for i in ROWS],
    "share": [f"{i % 90}%" for i in ROWS],
}
LABELS = ["yes" if i % 2 else "no" for i in ROWS]
FRAMES = {
    "pandas": lambda: pd.DataFrame(COLUMNS, index=[*ROWS][::-1]).astype({"hue": "category"}),
    "nullable pandas": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "Polars": lambda: pl.DataFrame(COLUMNS, schema_overrides={"hue": pl.Categorical}),
}


def assert_same(found, expected):
    np.testing.assert_array_equal(found.dense, expected.dense)
    np.testing.assert_array_equal(found.sparse.indices, expected.sparse.indices)


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_a_frame_gives_what_its_file_does(write, make):
    path = write(pl.DataFrame(COLUMNS | {"y": LABELS}).write_csv())
    expected, frame = load(path, test=path), make()
    found = load_frame(frame, LABELS, test=(frame, np.array(LABELS)))
    assert found.config.fingerprint == expected.config.fingerprint
    for rows in (found.train, found.test, encode_frame(frame, expected.config.schema, LABELS)):
        assert_same(rows, expected.train)
        np.testing.assert_array_equal(rows.y, expected.train.y)
    assert_same(encode_any(frame[list(COLUMNS)[::-1]], expected.config.schema), expected.train)
    assert len(encode_any(frame[:0], expected.config.schema)) == 0


def test_the_label_may_be_a_column_and_options_apply():
    frame = pd.read_csv(io.StringIO("y,zip,t\n" + "a,10,1\nb,20,-999\na,10,3\n" * 4))
    dataset = load_frame(frame, label="y", category=["zip"], gap=["-999"], test=frame)
    assert [c.kind for c in dataset.config.schema.columns] == [
        Kind.LABEL,
        Kind.CATEGORY,
        Kind.NUMBER,
    ]
    assert np.isnan(dataset.test.dense).sum() == 4


def test_a_fault_is_named_by_row_and_column():
    schema = load_frame(pd.DataFrame({"a": [1.5, 2]}), pd.Series([0, 1])).config.schema
    with pytest.raises(InputError, match="row 2, column 'a': 'many' is not a number"):
        encode_frame(pd.DataFrame({"a": [1, "many"]}), schema)
    with pytest.raises(InputError, match="has no column 'a'"):
        encode_frame(pl.DataFrame({"b": [1]}), schema)
    with pytest.raises(InputError, match="a value for each of 1 rows"):
        encode_frame(pl.DataFrame({"a": [1]}), schema, [0, 1])
    with pytest.raises(InputError, match="pandas or Polars, not list"):
        load_frame([[1]], [0])
