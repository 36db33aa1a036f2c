"""What gives a value its meaning is decided once, and holds for later files and requests."""

import datetime as dt
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peer.daemon.api.query import parse_row
from peer.data import Config, Kind, Reading, load, parse_rows, read_rows, write_cluster
from peer.errors import InputError
from peer.schema.dates import from_days, to_days


def table(values, separator=",", name="v"):
    rows = [(name, "label"), *((value, "ab"[i % 2]) for i, value in enumerate(values))]
    return "".join(f"{value}{separator}{label}\n" for value, label in rows)


@pytest.fixture
def saved(read, write):
    """The config of a file, as another command gets it from cluster.toml."""
    return lambda *args, **options: Config.load(write(read(*args, **options)[0].dumps(), "toml"))


@pytest.fixture
def later(write):
    """The first column of a file that is read against a config."""
    return lambda config, content, **options: (
        read_rows(write(content), config, Reading(**options)).dense[:, 0].tolist()
    )


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_point_that_may_group_thousands_is_asked_about(read, separator):
    content = table(["4.250", "980", "1.100", "75"], separator)
    with pytest.raises(InputError, match=r"line 2.*'4\.250'.*--decimal comma"):
        read(content)
    assert read(content, decimal=",")[1].dense[:, 0].tolist() == [4250, 980, 1100, 75]
    assert read(content, decimal=".")[1].dense[:, 0].tolist() == [4.25, 980, 1.1, 75]


@pytest.mark.parametrize("large", [False, True])
def test_so_is_one_far_below_the_head(read, monkeypatch, large):
    monkeypatch.setattr("peer.data.pieces.Piece.large", large)
    with pytest.raises(InputError, match=r"line 9002.*--decimal"):
        read(table([*(i % 7 for i in range(9000)), "4.250"], ";"))


def test_the_decimal_mark_holds_for_files_and_requests(saved, later, caplog):
    config = saved(table(["4.250", "980,5", "1.100"], ";"))
    schema = config.schema
    assert later(config, table(["3.700"], ";")) == [3700]
    assert "a decimal comma, as the config says" in caplog.text
    assert (
        schema.encode([["3.700"], {"v": "3.700"}, parse_row("3.700", schema)]).dense.min() == 3700
    )
    assert parse_rows(schema, [b'{"x": ["3.700"], "y": "a"}']).dense.item() == 3700


def test_a_later_file_that_shows_another_mark_is_read_by_its_own(saved, later):
    assert later(saved(table(["4.250", "980,5"], ";")), table(["3.700", "0.5"])) == [3.7, 0.5]
    points = saved(table(["4.25", "980.5"]))
    assert later(points, table(["3.700", "0,5"], ";")) == [3700, 0.5]
    with pytest.raises(InputError, match="--decimal"):
        later(points, table(["3,700"], ";"))


@pytest.mark.parametrize("large", [False, True])
def test_columns_may_differ_in_their_marks(read, monkeypatch, large):
    monkeypatch.setattr("peer.data.pieces.Piece.large", large)
    _, rows = read("p\tq\tlabel\n" + "0.5\t0,5\ta\n" * 4000 + "1,234\t1,234\tb\n" * 4000)
    assert rows.dense[-1].tolist() == [1234, 1.234]


def test_percent_is_the_same_with_or_without_the_sign(saved, later):
    config = saved(table(["12%", "40%", "7.5%"]))
    assert later(config, table(["25%", "25"])) == [0.25, 0.25]
    assert config.schema.encode([["25%"], ["25"], [25]]).dense.tolist() == [[0.25]] * 3
    assert config.schema.encode([[25]]).dense.item() == 0.25
    with pytest.raises(InputError, match="--unit v=% if"):
        later(config, table(["0.25", "0.5"]))
    assert later(config, table(["0.25"]), unit={"v": ""}) == [0.25]
    assert later(config, table(["0.25"]), unit={"v": "%"}) == [0.0025]


def test_nodes_files_keep_the_meaning_of_percent(write, tmp_path):
    content = "v;y\n" + "".join(f"0,{i}25%;{i},125%\n" for i in range(1, 10))
    dataset = load(write(content), learner="regression")
    write_cluster(tmp_path / "c", dataset, 1)
    rows = read_rows(tmp_path / "c/test.jsonl", Config.load(tmp_path / "c/cluster.toml"))
    np.testing.assert_allclose(np.c_[rows.dense, rows.y], np.c_[dataset.test.dense, dataset.test.y])


@pytest.mark.parametrize(
    ("form", "factor"),
    [("{} kg", 1), ("{}mg/dL", 1), ("{} °C", 1), ("£{}K", 1e3), ("CHF {}", 1), ("$ {}M", 1e6)],
)
def test_a_number_with_a_unit_is_a_number(read, form, factor):
    numbers = [i * 2.5 for i in range(8)]
    _, rows = read(table(map(form.format, numbers)))
    np.testing.assert_allclose(rows.dense[:, 0], np.array(numbers) * factor)


def test_another_unit_is_refused(saved, later, read):
    config = saved(table(["70 kg", "81 kg", "64 KG"]))
    assert later(config, table(["70kg", "70"])) == [70, 70]
    with pytest.raises(InputError, match="'150 lb' is not in the column's unit, 'kg'"):
        later(config, table(["150 lb"]))
    with pytest.raises(InputError, match="is not in the column's unit"):
        read(table(f"{50 + i * 1.5} {'kg' if i % 3 else 'lb'}" for i in range(40)))


def test_letters_that_multiply(read):
    _, rows = read(table(["950", "1.5K", "2M", "12k", "7", "3.25K"]))
    assert rows.dense[:, 0].tolist() == [950, 1500, 2e6, 12_000, 7, 3250]


@pytest.mark.parametrize(
    "values", [["<=50K", ">50K"], ["<30", ">30", "NO"], ["3G", "4G", "5G"], ["1st", "2nd", "3rd"]]
)
def test_names_that_look_like_numbers_stay_categories(read, values):
    assert read(table(values * 10))[0].schema.features[0].kind is Kind.CATEGORY


def test_a_laboratorys_words(read, write):
    content = table([*(i * 1.5 for i in range(40)), "<0.2", "ND", ">90", "trace"])
    with pytest.raises(InputError, match=r"line 43.*'ND'.*--gap"):
        read(content)
    _, rows = read(content, gap=["nd", "trace"])
    np.testing.assert_array_equal(rows.dense[-4:, 0], [0.2, np.nan, 90, np.nan])
    assert "'<0.2' in 'v' as its limit" in load(write(content), gap=["ND", "trace"]).notes[-1]


@pytest.mark.parametrize("rows", [20, 6000])
def test_a_sentinel_is_asked_about_and_then_is_a_gap_everywhere(read, saved, later, rows):
    content = table([*(i % 9 - 2.5 for i in range(rows)), "-9999.0"])
    with pytest.raises(InputError, match=r"pass --gap -9999\. If not, pass --number v"):
        read(content)
    assert read(content, number=["v"])[1].dense[-1, 0] == -9999
    config = saved(content, gap=["-9999"])
    assert np.isnan(later(config, table(["-9999", "-9999,0"], ";"))).all()
    for x in (-9999, "-9999"):
        assert np.isnan(config.schema.encode([[x]]).dense).all()


def test_nines_among_like_numbers_are_numbers(read):
    assert read(table([-999, -1500, 20, 800, -300]))[1].dense[0, 0] == -999


def test_a_sentinel_in_a_later_file_is_pointed_out(saved, later, caplog):
    later(saved(table([1.5, 2])), table([4, 7, -999, 5]))
    assert "pass --gap -999" in caplog.text


def test_the_order_of_dates_holds_unless_a_file_shows_its_own(saved, later, caplog):
    config = saved(table(["25/03/2021", "02/04/2021"]))
    assert later(config, table(["05/06/2021"])) == [to_days("2021-06-05")]
    assert "with the day first, as the config says (--date-order)" in caplog.text
    assert config.schema.encode([["05/06/2021"]]).dense.item() == to_days("2021-06-05")
    assert later(config, table(["05/06/2021", "05/26/2021"]))[0] == to_days("2021-05-06")
    assert later(config, table(["05/06/2021"]), date_order="mdy") == [to_days("2021-05-06")]


def test_a_test_file_decides_its_own_order(write):
    train = write(table(["2021-03-25", "2021-04-02"]))
    dataset = load(train, test=write(table(["05/06/2021", "26/05/2021"]), "test"))
    assert dataset.test.dense[0, 0] == to_days("2021-06-05")
    with pytest.raises(InputError, match="--date-order dmy or --date-order mdy"):
        load(train, test=write(table(["05/06/2021"]), "test"))


def test_two_digit_years(read, saved):
    births = table(["14/07/52", "30/01/91", "09/11/38"])
    with pytest.raises(InputError, match=r"1952 or in 2052.*--years-from"):
        read(births)
    schema = saved(births, years_from=1925).schema
    assert schema.encode([["09/11/38"]]).dense.item() == to_days("1938-11-09")
    year_first = table(["21-03-17", "22-11-05", "21-08-30", "22-01-12"])
    with pytest.raises(InputError, match="--date-order dmy or --date-order ymd"):
        read(year_first)
    assert read(year_first, date_order="ymd")[1].dense[0, 0] == to_days("2021-03-17")
    assert read(table(["17-03-21", "05-11-22", "30-08-21"]))[1].dense[0, 0] == to_days("2021-03-17")
    assert read(table(["98-03-17", "99-11-05"]))[1].dense[0, 0] == to_days("1998-03-17")


@pytest.mark.parametrize(
    ("text", "iso"),
    [
        ("2021-03", "2021-03-01"),
        ("Mar-21", "2021-03-01"),
        ("March 2021", "2021-03-01"),
        ("Wednesday, March 3rd, 2021", "2021-03-03"),
        ("3 Sept 2021", "2021-09-03"),
        ("Wed Mar 03 06:00:00 -0600 2021", "2021-03-03T12:00:00+00:00"),
        ("2021-03-03 06:00:00 UTC", "2021-03-03T06:00:00+00:00"),
        ("23/03/2021 06.00.00", "2021-03-23T06:00:00+00:00"),
    ],
)
def test_styles_of_date(read, text, iso):
    config, rows = read(table([text, text], ";"))
    assert (config.schema.features[0].kind, from_days(rows.dense[0, 0])) == (Kind.DATE, iso)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.dates(dt.date(1931, 1, 1), dt.date(2030, 12, 31)),
    st.sampled_from(["%d/%m/%Y", "%d.%m.%y", "%m-%d-%y", "%y/%m/%d", "%d-%b-%y", "%B %d, %Y"]),
)
def test_a_date_that_is_written_in_a_known_order_is_read_back(day, form):
    order = "".join(re.findall("%(.)", form)).lower().replace("b", "m")
    assert to_days(day.strftime(form), order, 1931) == to_days(day)


def test_clock_times_are_seconds(read):
    assert read(table(["00:30:00", "13:00:05"]))[1].dense[:, 0].tolist() == [1800, 46_805]


def test_y_and_n_are_booleans_in_either_case(saved):
    schema = saved(table("YNYN")).schema
    assert schema.encode([["Y"], ["y"], ["n"], ["no"]]).dense[:, 0].tolist() == [1, 1, 0, 0]


def test_codes_with_leading_zeros_are_categories(read):
    codes = table(["01069", "80331", "04109"] * 4)
    assert read(codes)[0].schema.features[0].kind is Kind.CATEGORY
    assert read(codes, number=["v"])[1].dense[0, 0] == 1069


def test_a_config_of_the_first_release_keeps_its_order_of_dates(write):
    text = 'name = "a"\nclasses = [0, 1]\n[columns]\nv = { kind = "date", day_first = false }\n'
    schema = Config.load(write(text)).schema
    days = schema.encode([["05/06/2021"], ["05.06.2021"], ["5-Jun-21"]]).dense[:, 0]
    assert list(map(from_days, days)) == ["2021-05-06", "2021-06-05", "2021-06-05"]
