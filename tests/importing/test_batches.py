import orjson
import pytest

from app.core.values import ColumnFormat
from app.errors import InvalidError
from tests.importing.reading import read, read_batch, refusal, workbook

POINT = {"amount": ColumnFormat("number"), "rate": ColumnFormat("number", unit="%")}
COMMA = {name: ColumnFormat("number", format.unit, ",") for name, format in POINT.items()}


@pytest.mark.parametrize(
    ("known", "content", "values"),
    [
        (POINT, "amount;rate\n2.000;7\n", [(2, 7)]),
        (COMMA, "amount;rate\n2.000;7\n", [(2000, 7)]),
        (POINT, "amount;rate\n2.000;7,5\n", [(2000, 7.5)]),
        (POINT, "amount;rate\n2.000;7\n1.200.000;7\n", [(2000, 7), (1_200_000, 7)]),
        (COMMA, 'amount,rate\n"2,000",7.5\n', [(2000, 7.5)]),
        (POINT, '[{"amount": "2.000", "rate": "7,5 %"}]', [(2000, 7.5)]),
        (COMMA, '[{"amount": 2.125, "rate": "7,5"}]', [(2.125, 7.5)]),
        (POINT, "amount;rate\n2.125;7.5\n3;7,5\n", [(2.125, 7.5), (3, 7.5)]),
    ],
)
def test_the_training_format_holds_unless_the_batch_shows_its_own(known, content, values):
    assert read_batch(content, known).values == values


def test_an_option_overrules_the_training_format():
    assert read_batch("amount;rate\n2.000;x\n", POINT, decimal=",", missing=("x",)).values == [(2000, None)]


def test_a_batch_written_like_the_training_file_has_its_formats():
    assert read_batch("rate,amount\n7.5%,2000\n", POINT).formats == POINT


def test_a_faulty_row_fails_alone():
    batch = read_batch("amount,rate\n12O0,7\n2,000,7\n5\n500,$7\n800,9\n", POINT)
    assert batch.values == ["bad", "broken", "broken", "bad", (800, 9)]
    assert "Line 3" in batch.records[1].detail


def test_a_faulty_json_row_fails_alone():
    items = ['{"amount": 1e999, "rate": 7}', "5", '{"amount": NaN, "rate": 7}', '{"amount": [1], "rate": 7}']
    items += ['{"rate": 7}', '{"amount": true, "rate": 7}', '{"amount": 800, "rate": null}']
    values = ["bad", "broken", "bad", "bad", "absent", "bad", (800, None)]
    assert read_batch(f"[{','.join(items)}]", POINT).values == values
    assert read_batch("\n".join([*items, "{oops"]), POINT).values == [*values, "broken"]


def test_a_file_of_fractions_is_not_taken_for_tiny_percentages():
    known, fractions = read("rate\n13.5%\n0%\n80%\n").formats, "rate\n0.135\n0.09\n0.8\n"
    with pytest.raises(InvalidError, match="seems to hold fractions"):
        read_batch(fractions, known)
    assert refusal(fractions, known=known).code == "ambiguous_number"
    assert read_batch("rate\n0.5\n0.25%\n13.5\n9\n", known).values == [(0.5,), (0.25,), (13.5,), (9,)]
    assert read_batch(fractions, read("rate\n0.35%\n1.5%\n").formats).values[0] == (0.135,)


def test_nan_in_a_file_of_cells_is_a_blank():
    assert read_batch("amount,rate\nNaN,7\n", POINT).values == [(None, 7)]


def test_records_come_as_they_were_sent():
    assert read_batch(",Amount,note\n0, $5 ,x\n", POINT).records == [{"Amount": " $5 ", "note": "x"}]
    sent = [{"amount": 36.0, "flag": True, "id": 1234567890123456789}, {"rate": None}]
    assert orjson.dumps(read_batch(orjson.dumps(sent), POINT).records) == orjson.dumps(sent)


def test_a_workbooks_percent_cell_is_the_percent():
    content = workbook({"B": "0%"}, Loans=[["amount", "rate"], [1.234, 0.01234]])
    assert read_batch(content, COMMA).values == [(1.234, 1.234)]


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("home\nrent\n", [("rent",)]),
        ("Applicants\nhome\nTotal\n-\n", [("Total",), ("-",)]),
        ("home\n", []),
        ("[]", []),
    ],
)
def test_a_batch_may_have_one_column_and_one_row_or_none(content, values):
    assert read_batch(content, {"home": ColumnFormat("category")}).values == values


def test_a_batch_too_large_for_memory_keeps_its_order():
    known = {f"x{n}": ColumnFormat("number") for n in (0, 99)}
    lines = [",".join(f"x{n}" for n in range(100)), *(",".join([str(row)] * 100) for row in range(6_000))]
    assert read_batch("\n".join(lines), known).values == [(row, row) for row in range(6_000)]
