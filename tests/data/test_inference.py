import numpy as np
import pytest

from peer.data import Kind, load
from peer.errors import InputError

ROWS = range(60)


def table(**columns) -> str:
    columns.setdefault("label", [i % 2 for i in ROWS])
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("a", [i * i if i % 4 else "?" for i in ROWS], Kind.NUMBER),
        ("year", [1950 + i for i in ROWS], Kind.NUMBER),
        ("paid", [i * 7 for i in ROWS], Kind.NUMBER),
        ("a", ["Yes", "no", ""] * 20, Kind.BOOLEAN),
        ("a", [f"{i % 28 + 1}/02/2024" for i in ROWS], Kind.DATE),
        ("a", ["New York", "Rome", "?"] * 20, Kind.CATEGORY),
        ("doors", ["2", "4", "5more"] * 20, Kind.CATEGORY),
        ("a", [f"see you at {i}" for i in ROWS], Kind.TEXT),
        ("a", [f"今天天气很好{i}" for i in ROWS], Kind.TEXT),
        ("a", list(ROWS), Kind.IGNORE),
        ("customerId", [i * 7 for i in ROWS], Kind.IGNORE),
        ("a", [f"u-{i:x}" for i in ROWS], Kind.IGNORE),
        ("a", [""] * 60, Kind.IGNORE),
    ],
)
def test_kinds(read, name, values, kind):
    config, _ = read(table(**{name: values}, other=[i % 7 for i in ROWS]))
    assert config.schema.columns[0].kind is kind


def test_measurements_with_a_common_word_are_not_taken_for_categories(write):
    with pytest.raises(InputError, match=r"'ND' is not a number.*--gap.*--category"):
        load(write(table(a=[i * 1.5 if i % 3 else "ND" for i in ROWS])))


def test_options_name_columns_by_name_or_number(read):
    content = table(a=["x", "y"] * 30, b=list(ROWS), c=[1, 2, 3] * 20, d=["p", "q", "r"] * 20)
    config, _ = read(content, label="A", ignore=["5"], category=["c"], text=["4"])
    kinds = [column.kind for column in config.schema.columns]
    assert kinds == [Kind.LABEL, Kind.IGNORE, Kind.CATEGORY, Kind.TEXT, Kind.IGNORE]
    with pytest.raises(InputError, match=r"no such column\. Give one of 'a', 'b'"):
        read(content, label="z")


@pytest.mark.parametrize(
    ("written", "classes"),
    [
        (["10", "9"], (9, 10)),
        (["1.0", "-1.0", "-1"], (-1.0, 1.0)),
        (["+1", "-1", "1"], ("-1", "+1")),
        (["007", "010"], ("007", "010")),
        (["TRUE", "FALSE", "true"], ("FALSE", "TRUE")),
        (["a", "B", "none"], ("B", "a", "none")),
        (["SPAM", "Spam", "ham", "Spam"], ("ham", "Spam")),
    ],
)
def test_labels_come_back_as_written(read, written, classes):
    config, _ = read("x,y\n" + "".join(f"1.5,{label}\n" for label in written))
    assert repr(config.schema.classes) == repr(classes)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([i / 7 for i in ROWS], "too many to be classes.*--learner regression"),
        ([f"hello {i}" for i in ROWS], "--label, such as 'a'"),
        (["-"] + [5, 6] * 29 + [5], "has '-' among numbers"),
        (["x"] * 60, "has the one value 'x'"),
        (["yes", "no"] * 29 + ["yes.", "no"], "has both 'yes' and 'yes.'"),
        (["Y", "y", "N", "n"] * 15, "has both 'Y' and 'y', which differ by letter case"),
    ],
)
def test_a_label_that_cannot_be_right_is_refused(read, labels, message):
    with pytest.raises(InputError, match=message):
        read(table(a=["ham", "spam"] * 30, label=labels))


@pytest.mark.parametrize("large", [False, True])
def test_letter_case_and_spaces_make_no_new_class(read, monkeypatch, large):
    monkeypatch.setattr("peer.data.pieces.Piece.large", large)

    def of(*labels):
        return read("size,label\n" + "".join(f"1.5,{label}\n" for label in labels) * 600)

    clean_config, clean = of(*["Yes", "No"] * 5)
    config, messy = of("yes", "NO", "Yes", "No", " YES", "no ", "Yes", "No", "Yes ", "no")
    assert config.schema.classes == clean_config.schema.classes == ("No", "Yes")
    np.testing.assert_array_equal(messy.y, clean.y)


def test_a_likelier_label_is_pointed_out(write):
    notes = load(write("target,sex\n" + "1,m\n0,f\n0,m\n" * 5)).notes
    assert "probably 'target'" in notes[-1]


def test_unknown_test_labels_are_explained(write):
    with pytest.raises(InputError, match=r"line 1.*unknown label.*'>50K' by a trailing dot"):
        load(write("1,>50K\n2,<=50K\n"), test=write("3,>50K.\n", "test"))


def test_kmeans_has_no_label_unless_one_is_named(read):
    assert read("1 2\n3 4\n", "kmeans", 2)[1].dense.shape == (2, 2)
    _, rows = read("1 2\n3 4\n", "kmeans", 2, label="2")
    assert rows.dense.shape == (2, 1)
    assert np.isnan(rows.y).all()
    with pytest.raises(InputError, match="--k"):
        read("1 2\n3 4\n", "kmeans")


def test_regression_needs_a_number_in_every_row(read):
    assert read("1,2.5\n3,4\n", "regression")[1].y.tolist() == [2.5, 4]
    with pytest.raises(InputError, match="line 3, column 'label'"):
        read("1,2.5\n3,4\n5,NA\n", "regression")


def test_a_few_categories_never_share_a_slot(read):
    for size in range(2, 20):
        config, rows = read(table(a=[f"v{size}{i % size}" for i in ROWS]))
        assert len(set(rows.sparse.indices)) == size
        assert config.shape.sparse < 128


@pytest.mark.parametrize("header", ["2019,2020,label", "0,1,label"])
def test_two_columns_named_by_number_are_a_header(tmp_path, header):
    rows = [f"{i / 4},{i / 8},{'ab'[i % 2]}" for i in range(20)]
    (tmp_path / "t.csv").write_text("\n".join([header, *rows]))
    assert load(tmp_path / "t.csv").config.schema.classes == ("a", "b")


@pytest.mark.parametrize("first", [0, 1])
def test_wide_svmlight_remembers_where_its_indices_start(tmp_path, first):
    (tmp_path / "t.svm").write_text(f"1 {first}:1 900:2\n0 5:1\n" * 5)
    assert load(tmp_path / "t.svm").config.schema.features[0].zero_based == (first == 0)
