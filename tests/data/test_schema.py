import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peer.data import Column, Kind, Schema
from peer.errors import InputError
from peer.schema.table import Coded

NUMBERS = Schema((Column("a"), Column("b")), classes=(-1, 1))
MIXED = Schema(
    (
        Column("id", Kind.IGNORE),
        Column("age"),
        Column("job", Kind.CATEGORY),
        Column("member", Kind.BOOLEAN),
        Column("note", Kind.TEXT),
        Column("joined", Kind.DATE),
    ),
    classes=("no", "yes"),
    hash_width=4096,
)
SPARSE = Schema((Column("features", Kind.SPARSE),), classes=(0, 1), hash_width=10)


def slot(column: str, token: str) -> int:
    """The formula in docs/model-format.md."""
    mixed = (zlib.crc32(token.encode()) ^ zlib.crc32(column.encode())) * 0x9E3779B1
    return (mixed >> 16) % 4096


@pytest.mark.parametrize(
    "x",
    [
        [39, "Nurse", True, "Win £100, WIN", "1970-01-11"],
        [7, "39", " nurse", "yes", "win £ 555 ,", "11.01.1970"],
        {
            "joined": "1970-01-11",
            "AGE": 39,
            "job": "nurse",
            "member": 1,
            "note": "win£100,",
            "id": 7,
        },
    ],
)
def test_a_row_is_encoded_as_documented(x):
    rows = MIXED.encode([x], ["yes"])
    assert (rows.dense.tolist(), rows.y.tolist()) == ([[39, 1, 10]], [1])
    words = {slot("note", token): 0.5 for token in ("win", "£", "000", ",")}
    entries = dict(zip(rows.sparse.indices, rows.sparse.values, strict=True))
    assert entries == words | {slot("job", "nurse"): 1}


def test_words_in_other_scripts():
    rows = MIXED.encode([{"note": "Cafe\u0301 नमस्ते 你好’"}])
    tokens = ["café", "नमस्ते", "你", "好", "'"]
    assert rows.sparse.indices[:-1].tolist() == [slot("note", token) for token in tokens]


def test_what_a_row_leaves_out_is_a_gap():
    rows = MIXED.encode([{}, {"job": "?"}])
    assert np.isnan(rows.dense).all()
    assert rows.sparse.indices.tolist() == [slot("job", "")] * 2


def test_plain_numbers_take_a_short_cut_to_the_same_rows():
    for xs in ([[1, 2.5]], [{"b": 2.5, "a": True}], [["1", "2.5"]]):
        rows = NUMBERS.encode(xs, ["+1.0"])
        assert (rows.dense.tolist(), rows.y.tolist()) == ([[1, 2.5]], [1])
    assert NUMBERS.encode([]).dense.shape == (0, 2)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([1], "row 2: x has 1 value\\(s\\), but needs 2"),
        ({"c": 1}, "row 2: no column is called 'c'"),
        ("12", "row 2: x must be a list or an object"),
        ([1, "many"], "row 2, column 'b': 'many' is not a number"),
        ([1e31, 0], "row 2, column 'a': 1e.31 is too large"),
    ],
)
def test_a_bad_row_is_named(x, message):
    with pytest.raises(InputError, match=message):
        NUMBERS.encode([[0, 0], x])


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
KEYS = st.sampled_from(["a", "age", "job", "note", "joined", "member", "features", "3", "-1"])
JSON = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=6) | st.dictionaries(KEYS, inner), max_leaves=8
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from([NUMBERS, MIXED, SPARSE]), JSON, st.none() | st.tuples(JSON))
def test_any_json_gives_a_sound_row_or_an_input_error(schema, x, ys):
    try:
        rows = schema.encode([x], ys)
    except InputError:
        return
    assert rows.dense.shape == (1, len(schema.dense))
    assert not np.isinf(rows.dense).any()
    assert np.isfinite(rows.sparse.values).all()
    assert all(0 <= index < schema.hash_width for index in rows.sparse.indices)


def test_two_threads_may_ask_for_a_columns_codes_at_once():
    """From Python 3.12 on, `cached_property` lets both in."""
    coded = Coded.of(["a", "b", "a"])
    first, second = (Coded.parts.func(coded) for _ in range(2))
    assert first[0] == second[0] == ["a", "b"]
