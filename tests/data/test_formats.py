"""svmlight, JSON Lines and Parquet."""

import datetime
import gzip
import io

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import dump_svmlight_file

from peer.data import Kind, load, parse_rows, pieces, read_chunks
from peer.errors import InputError


@pytest.fixture(params=[False, True], ids=["small", "large"])
def either_parser(request, monkeypatch):
    monkeypatch.setattr(pieces.Piece, "large", request.param)


@pytest.mark.usefixtures("either_parser")
class TestSvmlight:
    @pytest.mark.parametrize("zero_based", [False, True])
    def test_it_reads_what_scikit_learn_writes(self, read, zero_based):
        rng = np.random.default_rng(0)
        x, y = rng.normal(size=(50, 7)) * (rng.random((50, 7)) < 0.4), np.arange(50) % 2
        file = io.BytesIO()
        dump_svmlight_file(x, y, file, zero_based=zero_based, comment="a: b", query_id=y)
        _, rows = read(file.getvalue())
        np.testing.assert_allclose(rows.dense, x)
        np.testing.assert_array_equal(rows.y, y)

    def test_a_row_may_have_no_values(self, read):
        config, rows = read("1 2:5\r\n\r\n0\r\n1  1:3\t2:1 # note\r\n")
        assert rows.dense.tolist() == [[0, 5], [0, 0], [3, 1]]
        assert config.schema.encode([{"2": 5}]).dense.tolist() == [[0, 5]]

    def test_wide_rows_keep_their_indices_and_values(self, read):
        config, rows = read("1 1:0.5 9000:30\n-1 7:-2\n")
        assert (config.shape.dense, config.shape.sparse) == (0, 9000)
        assert rows.sparse.indices.tolist() == [0, 8999, 6]
        assert rows.sparse.values.tolist() == [0.5, 30, -2]
        assert config.schema.encode([{"1": 0.5, "9000": 30}]).sparse.indices.tolist() == [0, 8999]

    def test_wider_rows_are_hashed(self, read):
        config, rows = read("1 1:1 3000000:1\n0 4000000000:1\n")
        assert config.shape.sparse == 16_384
        assert len(set(rows.sparse.indices) & set(range(16_384))) == 3

    @pytest.mark.parametrize("pair", ["3", "3:", ":3", "1:2:3", "a:1", "1.5:1", "-1:1", "1:inf"])
    def test_a_bad_pair_is_named(self, read, pair):
        with pytest.raises(InputError, match=f"line 3: '{pair}'"):
            read(f"1 1:1 2:2\n0 1:2 2:3\n1 2:1 {pair}\n")

    def test_nan_is_a_gap(self, read):
        np.testing.assert_array_equal(read("1 1:nan 2:3\n0 1:2\n")[1].dense, [[np.nan, 3], [2, 0]])
        assert read("1 1:nan 900:3\n0 1:2\n")[1].sparse.values.tolist() == [3, 2]

    def test_several_labels_are_named_as_the_cause(self, read):
        with pytest.raises(InputError, match="line 2 has several labels, '1,3'"):
            read("1 1:1\n1,3 2:1\n2 1:2\n")

    def test_an_index_that_training_lacked_takes_no_weight(self, write, caplog):
        dataset = load(write("1 1:1\n0 2:1\n"), test=write("+1.0 2:5 4:2\n", "test"))
        assert (dataset.test.dense.tolist(), dataset.test.y.tolist()) == ([[0, 5]], [1])
        assert "Passing over indices outside the model's 1 to 2" in caplog.text
        dataset = load(write("1 1:1\n0 900:1\n"), test=write("1 0:1 7:5 901:2\n0 999:1\n", "test"))
        sparse = dataset.test.sparse
        assert (sparse.bounds.tolist(), sparse.indices.tolist()) == ([0, 1, 1], [6])

    def test_rows_to_predict_need_no_label(self, read, write):
        config, _ = read("1 1:1\n0 2:1\n")
        (rows,) = read_chunks(write("1:4 2:5\n"), config, labelled=False)
        assert rows.dense.tolist() == [[4, 5]]


@pytest.mark.parametrize(
    "content",
    [
        '{"x": [1, 2], "y": true}\n\n{"x": [3, null], "y": false}',
        '{"x": {"a": 1, "b": 2}, "y": true}\n{"y": false, "x": {"a": "3"}}\n',
        '{"a": 1, "b": 2, "ok": true}\n{"a": 3, "ok": false}\n',
    ],
)
def test_json_lines_by_position_by_name_or_flat(read, write, content):
    config, rows = read(content)
    assert config.schema.classes == (False, True)
    for found in (rows, load(write(content), test=write(content)).train):
        np.testing.assert_array_equal(found.dense, [[1, 2], [3, np.nan]])
        assert found.y.tolist() == [1, 0]


def test_json_objects_of_indices_are_sparse(read):
    config, _ = read('{"x": {"7": 1}, "y": 0}\n{"x": {"900": 2}, "y": 1}\n')
    assert (config.shape.dense, config.shape.sparse) == (0, 900)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"{", "line 12 is not JSON"),
        (b"[" * 100_000, "line 12 is not JSON"),
        (b"[1]", "line 12 is not an object"),
        (b'{"x": [1]}', 'line 12 has no "y"'),
        (b'{"x": [1, 2], "y": "a"}', "line 12: x has 2 value"),
        (b'{"x": [[1]], "y": "a"}', "line 12, column 'column1'"),
        (b'{"x": [1], "y": "c"}', "line 12, column 'label': 'c' is an unknown label"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_json_row_is_named_by_its_line(read, line, message):
    schema = read("1,a\n2,b\n")[0].schema
    with pytest.raises(InputError, match=message):
        parse_rows(schema, [b'{"x": [1], "y": "a"}\n', b"\n", line], first_line=10)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_parquet_gives_the_rows_that_csv_does(read, pack):
    frame = pl.DataFrame(
        {
            "size": [1.5, None, 3.0, 4.0],
            "alive": [True, False, None, True],
            "seen": [datetime.date(2024, 1, day) for day in (1, 2, 3, 4)],
            "hue": pl.Series(["red", "red", None, "blue"], dtype=pl.Categorical),
            "kind": [1, 0, 1, 0],
        }
    )
    file = io.BytesIO()
    frame.write_parquet(file)
    (config, rows), (expected_config, expected) = (
        read(pack(file.getvalue())),
        read(frame.write_csv()),
    )
    assert config.fingerprint == expected_config.fingerprint
    assert config.schema.features[2].kind is Kind.DATE
    np.testing.assert_array_equal(rows.dense, expected.dense)
    np.testing.assert_array_equal(rows.sparse.indices, expected.sparse.indices)
    with pytest.raises(InputError, match="as Parquet"):
        read(file.getvalue()[:-20])
