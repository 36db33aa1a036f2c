import bz2
import gzip
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peer.data import Kind, Reading, load, pieces, read_chunks, read_rows
from peer.data.formats.delimited import Delimited
from peer.data.formats.layout import Layout
from peer.errors import InputError
from peer.schema.numbers import to_number
from peer.schema.table import distinct

CLEAN = "size,weight,kind\n1.5,1200,ant\n-2.25,30,bee\n3,4,ant\n0.5,7,bee\n"
NUMBERS = [[1.5, 1200], [-2.25, 30], [3, 4], [0.5, 7]]
BODY = CLEAN.partition("\n")[2]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "space after comma": CLEAN.replace(",", ", "),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "no header": BODY,
    "decimal commas": EUROPEAN,
    "decimal commas, no header": EUROPEAN.partition("\n")[2],
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "quoted decimal commas": re.sub(r"(-?\d)\.(\d+)", r'"\1,\2"', CLEAN),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r").replace("\r", "\r\n", 2),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": CLEAN.replace("bee\n", "bee\n\n  \n,,\n"),
    "title": "Insects, by size\n\n" + CLEAN,
    "padded title": "Insects,,\nExported today,,\n,,\n" + CLEAN,
    "title, no header": "Insects\n" + BODY,
    "Excel's sep line": "sep=;\n" + EUROPEAN,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator, no header": BODY.replace("\n", ",\n"),
    "trailing separator in rows alone": "size,weight,kind\n" + BODY.replace("\n", ",\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bz2": bz2.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(read, write, content):
    config, rows = read(content)
    assert config.schema.classes == ("ant", "bee")
    known = read_rows(write(content), read(CLEAN)[0])
    for found in (rows, known):
        assert found.dense.tolist() == NUMBERS
        assert found.y.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "1,ant\n", "line 6 has 2 fields"),
        (CLEAN + "1,2,3,ant\n", "line 6 has 4 fields"),
        (CLEAN + "\n\nabout 5,2,ant\n", "line 8, column 'size': 'about 5' is not a number"),
        (CLEAN + "inf,2,ant\n", "line 6, column 'size': inf is too large"),
        (CLEAN + "1,2,\n", "line 6, column 'kind': '' is no label"),
        (CLEAN + "Total,1241,\n", "line 6 looks like a row of totals"),
        (CLEAN + '1,"2,3,ant\n1,2,bee\n', "line 6: a quote is not closed"),
        ((CLEAN + "1,2,fourmi ailée\n").encode("cp1252"), "line 6 is not UTF-8"),
        ("a\tb\n1,234\tx\n2,345\ty\n", "may have a decimal mark or a thousands mark"),
        (gzip.compress(CLEAN.encode())[:-9], "cannot read"),
        (b"PK\x03\x04....", "as a zip file"),
        ("size,weight,kind\n", "has no rows"),
        ("", "has no rows"),
        ("1," * 30_000 + "a\n", "more than the limit of 20,000"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "bytes",
)
def test_a_fault_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_stray_quotes_in_tab_separated_text_lose_no_row(read):
    lines = ['ham\t"see you later', "spam\twin a prize", 'ham\the said so"', 'spam\t"Free" for you']
    assert len(read("\n".join(lines[:3]), label="1")[1]) == 3
    assert len(read("\n".join(lines), label="1")[1]) == 4


def test_line_breaks_inside_quotes_survive_the_cuts_between_pieces(read):
    content = "note,kind\n" + "".join(f'"one {i}\ntwo, three\nfour",{i % 2}\n' for i in range(4000))
    assert len(read(content)[1]) == 4000
    with pytest.raises(InputError, match="line 12002 has 1 field"):
        read(content + "short\n")


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("0,1,2,label\n5,6,9,1\n7,3,2,0\n", ["0", "1", "2", "label"]),
        ("0,1,2,a\n5,6,9,a\n7,3,2,b\n", ["column1", "column2", "column3", "label"]),
        ("hue,kind\nred,a\nred,b\nblue,a\n", ["hue", "kind"]),
        ("blue,a\nred,b\nred,a\n", ["column1", "label"]),
        ("a,a,,y\n1,2,3,p\n4,5,6,q\n", ["a", "a_2", "column3", "y"]),
        ('"a" "b" "y"\n"r1" 1 2 p\n"r2" 3 4 q\n', ["column1", "a", "b", "y"]),
    ],
)
def test_a_header_is_told_from_a_row(read, content, names):
    assert [column.name for column in read(content)[0].schema.columns] == names


def test_a_known_schema_finds_its_columns_by_name(read, write):
    config, _ = read(CLEAN)
    rows = read_rows(write("KIND,extra,Weight ,size\nbee,x,2,1\n"), config)
    assert (rows.dense.tolist(), rows.y.tolist()) == ([[1, 2]], [1])
    with pytest.raises(InputError, match="has no column 'weight'"):
        read_rows(write("size,mass,kind\n1,2,bee\n"), config)
    with pytest.raises(InputError, match="has no label"):
        read_rows(write("1,2\n"), config)


@pytest.mark.parametrize(
    ("content", "count"),
    [("Hello, you\n", 1), ("win now\nsee you\n", 2), ("text\na, b\n", 1), ("spam\ta b\n", 1)],
)
def test_sentences_alone_are_not_split(read, write, content, count):
    config, _ = read("ham\tsee you soon\nspam\twin a prize\nham\tcall me now\n", label="1")
    (rows,) = read_chunks(write(content), config, labelled=False)
    last = content.splitlines()[-1].removeprefix("spam\t")
    assert len(rows) == count
    assert (
        rows[-1:].sparse.indices.tolist() == config.schema.encode([[last]]).sparse.indices.tolist()
    )


def test_a_file_name_is_never_a_pattern(write):
    write(CLEAN.replace("ant", "cat"), "a1.csv")
    assert load(write(CLEAN, "a[1]';*.csv")).config.schema.classes == ("ant", "bee")


def test_an_endless_line_is_refused(read, monkeypatch):
    monkeypatch.setattr(pieces, "MAX_LINE", 1 << 16)
    with pytest.raises(InputError, match="line 6 is longer than the limit"):
        read(CLEAN + "1" * (1 << 17))


def test_large_pieces_give_the_same_rows_and_name_the_same_lines(read, monkeypatch):
    content = "size,hue,kind\n" + "".join(
        f"{'NA' if i % 999 == 5 else i / 8},{'rgb'[i % 3]},{i % 2}\n" for i in range(9000)
    )
    _, slowly = read(content)
    monkeypatch.setattr(pieces.Piece, "large", True)
    config, quickly = read(content)
    assert [column.kind for column in config.schema.features] == [Kind.NUMBER, Kind.CATEGORY]
    np.testing.assert_array_equal(quickly.dense, slowly.dense)
    np.testing.assert_array_equal(quickly.sparse.indices, slowly.sparse.indices)
    for row, message in [("x,r,1", "line 9002, column 'size'"), ("1,r", "line 9002 has 2")]:
        with pytest.raises(InputError, match=message):
            read(content + row + "\n")


def test_a_column_that_starts_with_integers_may_go_on_with_any_number(read, monkeypatch):
    monkeypatch.setattr(pieces.Piece, "large", True)
    sizes = [*range(7, 60_000, 2), 2.5, -3, 10**20, *range(30_000)]
    _, rows = read("".join(f"{size},{i % 2}\n" for i, size in enumerate(sizes)))
    assert rows.dense[:, 0].tolist() == sizes


class LargePiece(pieces.Piece):
    large = True


PLAIN = ["1", "-2.5", " 3 ", "1e3", "1.234", "1,5", "1_0", "0x1", "", "NA", "nan", "a", "a b", "+4"]
QUOTED = ['"5"', '"a,b"', '"a""b"', '"a', 'a"', '"a"b', '"a\nb"', '""', '"é"']
FIELDS = st.sampled_from(PLAIN + QUOTED)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(FIELDS, min_size=3, max_size=3) | st.lists(FIELDS, max_size=4), max_size=3),
    st.sampled_from([(",", "."), (";", ","), ("\t", "?"), (" ", None)]),
)
def test_polars_reads_a_piece_as_the_csv_module_does(rows, dialect):
    separator, decimal = dialect
    data = "".join(separator.join(row) + "\n" for row in [["1", "2", "a"], *rows]).encode()
    layout = Layout(separator, 3, integers=frozenset({0}))
    form = Delimited(pieces.Piece(b"", 1, 0), layout, Reading())

    def outcome(piece):
        try:
            table = form.table(piece, numeric={0: decimal})
            columns = [distinct(cells) for cells in table.columns]
            first, *others = [v if codes is None else [v[c] for c in codes] for v, codes in columns]
            numbers = [repr(to_number(value, decimal)) for value in first]
        except ValueError as error:
            return str(error)
        return numbers, [[value.strip() for value in column] for column in others]

    lines = data.count(b"\n")
    assert outcome(LargePiece(data, 1, lines)) == outcome(pieces.Piece(data, 1, lines))
