import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peer.schema.dates import from_days, to_days
from peer.schema.numbers import to_number
from peer.schema.values import to_boolean, to_text


@pytest.mark.parametrize(
    ("text", "decimal", "number"),
    [
        (" 1.5e3 ", None, 1500),
        ("12,5", None, 12.5),
        ("1,234.5", None, 1234.5),
        ("1.234,5", None, 1234.5),
        ("1\u00a0234,5", ",", 1234.5),
        ("1'234.5", ".", 1234.5),
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1.234", ",", 1234),
        ("0.234", ",", 0.234),
        ("-$3.50", ".", -3.5),
        ("3,50 €", ",", 3.5),
        ("12%", ".", 0.12),
        ("(12.5)", ".", -12.5),
        ("12.5-", ".", -12.5),
        ("−２", ".", -2),
    ],
)
def test_numbers_as_people_write_them(text, decimal, number):
    assert to_number(text, decimal) == number


@pytest.mark.parametrize("value", ["1,234", "1_000", "1,2,3", "about 5", "#DIV/0!", [1], 10**400])
def test_a_doubtful_number_is_refused(value):
    with pytest.raises(ValueError, match=r"number|mark"):
        to_number(value)


@pytest.mark.parametrize("read", [to_number, to_boolean, to_days])
@pytest.mark.parametrize("gap", [None, "", " ? ", "NA", "n/a", "NaN", "NULL", math.nan])
def test_gaps(read, gap):
    assert math.isnan(read(gap))


@pytest.mark.parametrize(
    ("text", "order", "iso"),
    [
        ("2024-01-31", None, "2024-01-31"),
        ("2024/1/31", None, "2024-01-31"),
        ("31/01/2024", None, "2024-01-31"),
        ("1/31/24 9:30 PM", None, "2024-01-31T21:30:00+00:00"),
        ("01.02.2024", None, "2024-02-01"),
        ("01/02/2024", "dmy", "2024-02-01"),
        ("01/02/2024", "mdy", "2024-01-02"),
        ("31-Jan-24", None, "2024-01-31"),
        ("January 31, 2024", "dmy", "2024-01-31"),
        ("2024-01-31T12:00+02:00", None, "2024-01-31T10:00:00+00:00"),
    ],
)
def test_dates(text, order, iso):
    assert from_days(to_days(text, order)) == iso


def test_the_order_of_day_and_month_is_never_guessed():
    with pytest.raises(ValueError, match="day or the month first"):
        to_days("01/02/2024")


def test_one_value_has_one_text_whatever_carried_it():
    assert {to_text(value) for value in (3, 3.0, "3", " +3.0", "３")} == {"3"}
    assert to_text(True) == to_text("TRUE")
    assert to_text("12345678901234567") != to_text("12345678901234568")


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text("0123456789.,'-+/:e%$()² janT", max_size=14), st.sampled_from([None, ".", ","]))
def test_any_text_is_a_float_or_a_value_error(text, decimal):
    for read in (lambda: to_number(text, decimal), lambda: to_days(text), lambda: to_boolean(text)):
        try:
            value = read()
        except ValueError:
            continue
        assert isinstance(value, float)
