import dataclasses
import json

import orjson
import pytest
from pydantic import TypeAdapter

from app.core.values import BadValueError, ColumnFormat, as_text, category_key, cell_reader, name_key

PLAIN = ColumnFormat("number")
EUROPEAN = ColumnFormat("number", decimal=",")
UNSETTLED = ColumnFormat("number", decimal=None)
PERCENT = ColumnFormat("number", unit="%")
DOLLARS = ColumnFormat("number", unit="$")
FRACTIONS = ColumnFormat("number", fractions=True)
DATE = ColumnFormat("date")


@pytest.mark.parametrize(
    ("one", "other"),
    [(36, 36.0), (36, "36"), ("36.0", " 36 "), (True, "TRUE"), ("Café", "CAFE\u0301"), ("own\0", "Own")],
)
def test_the_carrier_and_the_spelling_do_not_change_a_category(one, other):
    assert category_key(one) == category_key(other)


def test_codes_that_differ_in_zeros_stay_apart():
    assert len(set(map(category_key, ["007", "07", "7", "1.1", "1.10"]))) == 5


def test_names_ignore_case_and_stray_spaces():
    assert name_key("\ufeff Annual\xa0 INCOME ") == "annual income"


def test_a_scalar_has_one_spelling_and_an_id_keeps_every_digit():
    assert list(map(as_text, [36.0, True, 0.5, 1234567890123456789])) == [
        "36",
        "true",
        "0.5",
        "1234567890123456789",
    ]


def test_text_always_fits_postgres_and_json():
    text = cell_reader(ColumnFormat("category"))("a\0b\ud800c")
    assert orjson.loads(orjson.dumps(text)) == "a\ufffdb\ufffdc"


@pytest.mark.parametrize(
    ("format", "cell", "value"),
    [
        (PLAIN, 36, 36.0),
        (PLAIN, " 0036 ", 36.0),
        (PLAIN, "$2,000.00", 2000.0),
        (PLAIN, "($1,250.50)", -1250.5),
        (PLAIN, "250-", -250.0),
        (PLAIN, "\N{MINUS SIGN}3", -3.0),
        (PLAIN, "1'234.5", 1234.5),
        (PLAIN, "12,34,567", 1234567.0),
        (PLAIN, "3.00E+05", 300000.0),
        (PLAIN, "1.234", 1.234),
        (PLAIN, "1.234,5", 1234.5),
        (PLAIN, "13.5%", 13.5),
        (PLAIN, "n/a", None),
        (PLAIN, None, None),
        (EUROPEAN, "1.234", 1234.0),
        (EUROPEAN, 1.234, 1.234),
        (EUROPEAN, "1234.5", 1234.5),
        (EUROPEAN, "0.125", 0.125),
        (EUROPEAN, "1\u202f234,5 €", 1234.5),
        (PERCENT, "13.5%", 13.5),
        (PERCENT, 13.5, 13.5),
        (DOLLARS, "USD 5", 5.0),
        (DOLLARS, " $ -  ", 0.0),
        (FRACTIONS, "13.5%", 0.135),
        (ColumnFormat("number", missing=("-999", "nan")), -999.0, None),
        (ColumnFormat("number", missing=("-999", "nan")), "NaN", None),
        (ColumnFormat("category"), "NA", "NA"),
        (ColumnFormat("date", day_first=True), "01/02/2024", "2024-02-01"),
        (DATE, "1/31/24 3:15 PM", "2024-01-31"),
        (DATE, "2024-01-31T23:00:00Z", "2024-01-31"),
        (DATE, "31-Jan-2024", "2024-01-31"),
        (DATE, "January 31st, 2024", "2024-01-31"),
        (DATE, "31JAN2024", "2024-01-31"),
        (DATE, "Sep-2016", "2016-09-01"),
        (DATE, 20240131, "2024-01-31"),
        (DATE, 45322, "2024-01-31"),
    ],
)
def test_a_cell_means_what_its_writer_meant(format, cell, value):
    read = cell_reader(format)(cell)
    assert (read, type(read)) == (value, type(value))


@pytest.mark.parametrize(
    ("format", "cell"),
    [
        *((PLAIN, cell) for cell in ["NaN", "inf", "1e999", "1_000", "12O0", "1,2,3", "3+", "--5", "5 6"]),
        *((PLAIN, cell) for cell in [True, float("inf"), float("nan"), 10**400, [1], {"a": 1}]),
        (UNSETTLED, "1.234"),
        (DOLLARS, "€5"),
        (DOLLARS, "5%"),
        (PERCENT, "$5"),
        (FRACTIONS, "0.5%"),
        (DATE, "01/02/2024"),
        (DATE, "2024-02-30"),
        (ColumnFormat("category"), ["rent"]),
    ],
)
def test_a_doubtful_cell_is_an_error_and_never_a_guess(format, cell):
    with pytest.raises(BadValueError):
        cell_reader(format)(cell)


def test_a_format_survives_being_stored():
    format = ColumnFormat("number", "%", ",", missing=("nan",))
    stored = json.loads(json.dumps(dataclasses.asdict(format)))
    assert {ColumnFormat(**stored), TypeAdapter(ColumnFormat).validate_python(stored)} == {format}
