"""Headers, totals, indices, rows without labels, and the containers that tables come in."""

import datetime as dt
import io
import json
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest

from peer.data import Kind, Reading, load, read_chunks, read_rows
from peer.errors import InputError

NUMBERS = [f"{i % 7}.5,{i % 5}.25,{'pq'[i % 2]}\n" for i in range(24)]
WORDS = [f"{['oak', 'elm'][i % 2]},{['wet', 'dry'][i % 3 % 2]},{'pq'[i % 2]}\n" for i in range(24)]
CLEAN = "a,b,y\n" + "".join(NUMBERS)


def names(config):
    return [column.name for column in config.schema.columns]


@pytest.mark.parametrize(
    ("top", "rows", "header"),
    [
        ("a,b,y,\n", NUMBERS, ["a", "b", "y"]),
        ("tree,soil,fate,\n", WORDS, ["tree", "soil", "fate"]),
        ("Tree,Soil,Fate\n", WORDS, ["Tree", "Soil", "Fate"]),
        ("tree,soil,fate\n", WORDS * 2, ["tree", "soil", "fate"]),
        ("520,640,grade\n", NUMBERS, ["520", "640", "grade"]),
        ("0,1,fate\n", NUMBERS, ["0", "1", "fate"]),
        ("a,b,y\nLength,Width,Verdict\n", NUMBERS, ["a", "b", "y"]),
        ("a,b,y\ncm,,\n", NUMBERS, ["a", "b", "y"]),
        ("A1,A2,A3\nWhich tree?,Which soil?,Did it live?\n", WORDS, ["A1", "A2", "A3"]),
    ],
)
def test_a_header_is_found_and_no_row_is_lost(read, write, top, rows, header):
    config, found = read(top + "".join(rows))
    assert (names(config), config.schema.classes, len(found)) == (header, ("p", "q"), len(rows))
    assert len(read_rows(write(top + "".join(rows)), config)) == len(rows)


@pytest.mark.parametrize(("top", "rows"), [("ash,sand,r\n", WORDS), ("2.5,1.25,r\n", NUMBERS)])
def test_a_first_line_with_two_readings_is_asked_about(read, top, rows):
    with pytest.raises(InputError, match=r"line 1 may be a header or a row.*--no-header"):
        read(top + "".join(rows))
    assert len(read(top + "".join(rows), header=False)[1]) == 25
    assert len(read(top + "".join(rows), header=True)[1]) == 24


@pytest.mark.parametrize("header", ["text,label", "utterance,intent"])
def test_a_header_above_a_hundred_classes(read, header):
    content = "".join(f"please do thing {i},c{i % 100}\n" for i in range(600))
    config, rows = read(f"{header}\n{content}")
    assert (names(config), len(rows)) == (header.split(","), 600)
    assert len(read(content)[1]) == 600


def test_names_that_are_all_numbers(read, write):
    rows = "".join(f"0.{i}5,0.{i % 7}5,{i % 3}.5,{i % 2}\n" for i in range(20))
    config, found = read("0,1,2,3\n" + rows)
    assert len(found) == len(read_rows(write("0,1,2,3\n" + rows), config)) == 20
    with pytest.raises(InputError, match="--header"):
        read("410,435,460,500\n" + rows)


def test_a_second_line_of_new_words_is_asked_about(read):
    content = "A,B,C\ntree,soil,fate\n" + "".join(WORDS)
    with pytest.raises(InputError, match=r"line 2 may be more of the header.*--header-rows"):
        read(content)
    assert [len(read(content, header_rows=rows)[1]) for rows in (1, 2)] == [25, 24]


def test_decimal_commas_in_a_lone_column_separate_nothing(read, write):
    config, _ = read("a,y\n1.5,1\n2.5,5\n")
    (rows,) = read_chunks(write("a\n1,5\n2,5\n"), config, labelled=False)
    assert rows.dense.tolist() == [[1.5], [2.5]]


def test_a_slip_in_the_first_row_is_no_second_header(read):
    with pytest.raises(InputError, match="line 2, column 'a'"):
        read("a,b,y\noops,1.5,p\n" + "".join(NUMBERS))


@pytest.mark.parametrize("rows", [NUMBERS, WORDS], ids=["numbers", "words"])
@pytest.mark.parametrize("large", [False, True])
def test_joined_files_may_repeat_their_header(read, monkeypatch, caplog, rows, large):
    monkeypatch.setattr("peer.data.pieces.Piece.large", large)
    config, found = read(("\ufeffA,B,Y\n" + "".join(rows * 100)) * 3)
    assert (config.schema.classes, len(found)) == (("p", "q"), 7200)
    assert "repeat the header" in caplog.text


def test_options_override_the_layout(read):
    content = "1,2,3\n" + CLEAN.replace(",", "|").replace("|y\n", "|y\n1|2|3\n")
    config, rows = read(content, skip_lines=1, header_rows=2, separator="|")
    assert (names(config), len(rows)) == (["a", "b", "y"], 24)
    assert names(read("".join(NUMBERS), columns=["u", "v", "w"])[0]) == ["u", "v", "w"]


@pytest.mark.parametrize("name", ["Total", "SUM:", "", "All tills"])
def test_a_full_row_of_totals_is_refused(read, name):
    rows = "till,staff,sales\n" + "".join(f"t{i % 3},{i % 4},{10 * i}\n" for i in range(8))
    with pytest.raises(InputError, match="line 10 looks like a row of totals"):
        read(f"{rows}{name},12,280\n", "regression")
    with pytest.raises(InputError, match="line 10 looks like a row of totals"):
        read(f"{rows}{name},12,280\nMean,1.5,35\n", "regression")
    with pytest.raises(InputError, match="line 2 looks like a row of totals"):
        read(rows.replace("sales\n", f"sales\n{name},12,280\n"), "regression")
    assert len(read(f"{rows}{name},2,30\n", "regression")[1]) == 9


def test_a_renamed_json_key_is_refused_but_a_missing_one_is_a_gap(read, write):
    config, _ = read(CLEAN)
    with pytest.raises(InputError, match="has no column 'b'"):
        read_rows(write('{"a": 1, "b_mm": 2, "y": "p"}\n'), config)
    assert np.isnan(read_rows(write('{"a": 1, "y": "p"}\n'), config).dense[0, 1])


def test_columns_without_a_header_are_not_shifted(read, write):
    config, _ = read("id,a,y\n" + "".join(f"{i},{i % 7}.5,{i % 2}\n" for i in range(20)))

    def first(content, **options):
        (rows,) = read_chunks(write(content), config, labelled=False, reading=Reading(**options))
        return rows.dense.item()

    with pytest.raises(InputError, match="--columns id,a or --columns a,y"):
        first("8,1\n")
    assert first("8,1\n", columns=["a", "y"]) == 8
    assert first("8,2.5\n") == 2.5  # It is no label.
    assert read_rows(write("8,1\n"), config).dense.item() == 8  # These rows need one.


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("", [i * 7 % 24 for i in range(24)]),
        ("Unnamed: 0", [*range(12)] * 2),
        ("n", range(501, 525)),
    ],
)
def test_an_index_is_ignored_unless_it_is_wanted(read, name, values):
    content = f"{name},a,b,y\n" + "".join(f"{v},{r}" for v, r in zip(values, NUMBERS, strict=True))
    assert read(content)[0].schema.columns[0].kind is Kind.IGNORE
    assert read(content, number=["1"])[1].dense[:, 0].tolist() == list(values)


def parquet(frame, **options):
    frame.write_parquet(file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.mark.parametrize("index", ["__index_level_0__", "flat"])
def test_the_index_that_pandas_stores_last_is_not_the_label(read, index):
    frame = pl.DataFrame({"area": [1.5, 2, 7], "rent": [3.0, 4, 9], index: [40, 2, 17]})
    about = {"pandas": json.dumps({"index_columns": [index]})}
    config, rows = read(parquet(frame, metadata=about), "regression")
    assert (config.schema.label.name, rows.y.tolist()) == ("rent", [3, 4, 9])
    assert (config.schema.find(index).kind is Kind.IGNORE) == (index != "flat")


def test_parquets_durations_and_times_are_seconds(read):
    lasts, at = [dt.timedelta(1, 0.5), None], [dt.time(1, 1), dt.time(0)]
    _, rows = read(parquet(pl.DataFrame({"lasts": lasts, "at": at, "y": [0, 1]})))
    np.testing.assert_allclose(rows.dense, [[86_400.5, 3660], [np.nan, 0]])


def test_a_date_beyond_the_calendar_names_its_column(read):
    when = pl.Series([0, 2 * 10**15]).cast(pl.Datetime("ms"))
    content = parquet(pl.DataFrame({"when": when, "a": [1.5, 2], "y": [0, 1]}))
    with pytest.raises(InputError, match=r"row 2, column 'when'.*outside 1 to 9999"):
        read(content)
    assert len(read(content, ignore=["when"])[1]) == 2


def test_a_feature_called_class_is_not_offered_as_the_label(write):
    notes = load(write("lived,class,alone\n" + "1,first,no\n0,third,yes\n" * 3)).notes
    assert not any("probably" in note for note in notes)


@pytest.mark.parametrize("learner", ["svm", "regression"])
def test_rows_without_a_label_are_left_out_on_request(write, caplog, learner):
    path = write("a,y\n1.5,0\n2.5,\n3.5,1\n4.5,NA\n")
    with pytest.raises(InputError, match=r"line 3.*--skip-unlabelled"):
        load(path, learner=learner)
    dataset = load(path, learner=learner, test=path, skip_unlabelled=True)
    assert dataset.train.dense.tolist() == dataset.test.dense.tolist() == [[1.5], [3.5]]
    assert "Left out 2 row(s)" in caplog.text


def test_a_code_page_is_named_with_an_option(read):
    content = "a,y\n1.5,süß\n2,naïve\n".encode("cp1252")
    with pytest.raises(InputError, match="--encoding cp1252"):
        read(content)
    assert read(content, encoding="cp1252")[0].schema.classes == ("naïve", "süß")
    with pytest.raises(InputError, match="--encoding 'zip' is unknown"):
        read(content, encoding="zip")


def zipped(**files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook(**sheets):
    with pd.ExcelWriter(file := io.BytesIO()) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2)
    return file.getvalue()


FRAME = pd.read_csv(io.StringIO(CLEAN))
CONTAINERS = {
    "xz": lambda: lzma.compress(CLEAN.encode()),
    "zip": lambda: zipped(table=CLEAN),
    "zipped Parquet": lambda: zipped(table=parquet(pl.read_csv(CLEAN.encode()))),
    "workbook": lambda: workbook(about=pd.DataFrame({"Read me": ["Hello"]}), table=FRAME),
    "array": lambda: FRAME.to_json(orient="records"),
    "indented array": lambda: FRAME.to_json(orient="records", indent=2),
}


@pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)
def test_a_table_in_any_container_gives_the_same_rows(read, make):
    (config, rows), (expected_config, expected) = read(make()), read(CLEAN)
    assert config.fingerprint == expected_config.fingerprint
    assert (rows.dense.tolist(), rows.y.tolist()) == (expected.dense.tolist(), expected.y.tolist())


def test_one_of_several_sheets_has_to_be_chosen(read):
    content = workbook(north=FRAME, south=FRAME[:10])
    with pytest.raises(InputError, match="'north', 'south': choose one with --sheet"):
        read(content)
    assert len(read(content, sheet="south")[1]) == 10


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped(a=CLEAN, b=CLEAN), "holds 2 files"),
        (lzma.compress(CLEAN.encode())[:-20], "cannot read"),
        (zipped(**{"[Content_Types].xml": "?"}), "as a workbook"),
        ("% note\n" * 50 + "@RELATION t\n@attribute a real\n@data\n1,p\n", "is ARFF"),
        ('[{"a": 1, "y": 0}, {', "is not JSON"),
    ],
    ids=["zip", "xz", "workbook", "arff", "array"],
)
def test_what_cannot_be_read_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_pythons_nan_in_json_is_a_gap(read):
    config, rows = read('{"a": NaN, "y": "NaN \\" NaN"}\n{"a": 1.5, "y": "b"}\n')
    assert np.isnan(rows.dense[0, 0]) and 'NaN " NaN' in config.schema.classes


def test_a_folder_is_its_files_in_order(write, tmp_path):
    folder = tmp_path / "parts"
    folder.mkdir()
    for name, content in {"0": CLEAN, "1": "a,b,y\n9,9,r\n", "_SUCCESS": "", ".crc": "?"}.items():
        write(content, f"parts/{name}")
    dataset = load(folder, test=folder)
    assert (len(dataset.train), dataset.test.dense[-1].tolist()) == (25, [9, 9])
    write("a,b,y\nx,9,r\n", "parts/1")
    with pytest.raises(InputError, match="parts/1, line 2, column 'a'"):
        load(folder)
    write("b,a,y\n9,9,r\n", "parts/1")
    with pytest.raises(InputError, match="parts/1 is not laid out as"):
        load(folder)


def test_fewer_distinct_rows_than_clusters_are_pointed_out(write):
    path = write("a,b\n" + "1,5\n2,7\n4,4\n" * 5)
    assert "only 3 distinct rows" in load(path, learner="kmeans", k=4).notes[-1]
    assert "distinct" not in load(path, learner="kmeans", k=3).notes[-1]


def test_where_polars_would_crash_text_is_still_read_and_parquet_is_explained(write, tmp_path):
    """The stand-in does what Polars does without AVX2: it warns, and then the process dies."""
    warning = "import warnings; warnings.warn('Missing required CPU features.', RuntimeWarning)"
    write(f"{warning}; import os; os._exit(132)", "polars.py")
    write("note,y\n" + ("a long note " * 9000 + ",p\nshort note,q\n") * 50, "large")
    write(b"PAR1", "table")
    script = "from peer.data import load; print(len(load('large').train)); load('table')"
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert (run.stdout, run.returncode) == ("80\n", 1)
    assert "polars[rtcompat]" in run.stderr
