import random

import pytest

from app.core.values import ColumnFormat, cell_reader
from app.errors import InvalidError
from app.importing import ReadOptions, count_columns
from app.importing.columns.summary import describe
from tests.importing.reading import FILES, column_of, read, refusal

AMOUNTS = [str(900 + 37 * n) for n in range(30)]


@pytest.mark.parametrize(
    ("cells", "column_type"),
    [
        (["00202", "00043", "?"], "number"),
        (["0", "1", "NA", "NaN"], "number"),
        (["007", "07", "7", "7"], "category"),
        (["1", "-", "1", "-"], "category"),
        (["+", "-", "+"], "category"),
        ([*"0123456789", "11", "12", "13+", "13+"], "category"),
        (["true", "FALSE", "True"], "category"),
        (["", ""], "category"),
        (["A1", "A2", "A3"], "category"),
        (["20240131", "20231205"], "date"),
        (["45322", "45323"], "number"),
        ([f"4000123412341234{n:02}" for n in range(30)], "text"),
        ([f"Employer number {n % 40}" for n in range(60)], "text"),
        ([f"{n % 40:03}xx" for n in range(60)], "category"),
    ],
)
def test_a_columns_type_follows_from_all_its_values(cells, column_type):
    assert read(column_of(*cells)).types["x"] == column_type


def test_a_spreadsheets_day_count_is_a_date_only_under_a_dates_name():
    table = read("issue_date,paid_to_date\n45322,45322\n45323,45323\n")
    assert table.rows[0] == ("2024-01-31", 45322.0)


def test_account_numbers_keep_every_digit():
    numbers = [12345678901234567, 12345678901234568, 123456789012345678901234]
    content = "".join(f'{{"x": {number}}}\n' for number in numbers)
    assert read(content).values["x"] == list(map(str, numbers))


@pytest.mark.parametrize(
    ("cells", "code", "named"),
    [
        (["2.000", "3.500"], "ambiguous_number", ["2.000", "line 2", "decimal="]),
        (["01/01/2024", "01/02/2024"], "ambiguous_date", ["line 3", "day_first="]),
        (["1,5", "2.5"], "mixed_formats", ["line 2", "line 3"]),
        (["13/01/2024", "01/13/2024"], "mixed_formats", ["line 2", "line 3"]),
        (["13.5%", "0.09"], "mixed_formats", ["line 3", "x:number"]),
        (["$5", "€6"], "bad_value", ["line 3", "€"]),
        (["937", "974", "1011", "12O0"], "bad_value", ["line 5"]),
        ([*AMOUNTS, *["refused"] * 20], "bad_value", ["line 32", 'missing="refused"']),
        ([*(f"2024-01-{day}" for day in range(10, 30)), "2024-13-01"], "bad_value", ["line 22"]),
    ],
)
def test_a_column_that_could_be_misread_is_refused(cells, code, named):
    error = refusal(column_of(*cells))
    assert error.code == code
    assert [words for words in ['"x"', *named] if words not in error.detail] == []


@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        (column_of("2.000", "3.500"), {"decimal": "comma"}, [2000, 3500]),
        (column_of("2.000", "3.500"), {"decimal": "."}, [2, 3.5]),
        (column_of("2.000", "3.500", delimiter=","), {}, [2, 3.5]),
        (column_of("$2,000", "$3,500"), {}, [2000, 3500]),
        ("rate;x\n1,5;2.000\n2;3.500\n", {}, [2000, 3500]),
        (column_of("01/02/2024"), {"day_first": False}, ["2024-01-02"]),
        (column_of("01.02.2024"), {}, ["2024-02-01"]),
        ("closed,x\n31/12/2024,01/02/2024\n", {}, ["2024-02-01"]),
        (column_of("12", "-999.0", "14"), {"missing": ("-999",)}, [12, None, 14]),
        (column_of("rent", "?", "own"), {"missing": ("?",)}, ["rent", None, "own"]),
        (column_of("007", "7"), {"types": {"x": "number"}}, [7, 7]),
    ],
)
def test_an_option_or_the_rest_of_the_file_settles_a_column(content, options, values):
    assert read(content, **options).values["x"] == values


def test_an_option_that_a_column_contradicts_is_refused():
    assert "line 3" in refusal(column_of("2.000", "1.5"), decimal=",").detail


def test_numbers_that_become_categories_draw_a_warning():
    table = read(column_of(*AMOUNTS[:12], "low", "high", "some", "lots"))
    assert (table.types["x"], table.warnings) == ("category", ["mixed_column"])


def test_a_column_of_fractions_takes_a_percentage_on_its_own_scale():
    assert cell_reader(read(column_of("0.05", "0.2")).formats["x"])("13.5%") == 0.135


def test_a_long_column_reads_as_its_cells_do_one_by_one():
    chance = random.Random(0)
    spellings = ["{:,.2f}", "${:.0f}", "({:,.1f})", "-{:.3f}", "{:.2f}-", "{:.2e}", "USD {:.0f}", "n/a", ""]
    cells = [
        chance.choice(spellings).format(chance.random() * 10 ** chance.randint(0, 7)) for _ in range(45_000)
    ]
    table = read(column_of(*cells))
    assert table.values["x"] == list(map(cell_reader(table.formats["x"]), cells))


def test_ids_are_exact_text_under_the_headers_spelling():
    table = read("Ref,x\n007,1\n7,2\nNA,3\n1e3,4\n", id_column=" ref", missing=("NA",))
    assert (table.id_column, table.types["Ref"]) == ("Ref", "text")
    assert table.values["Ref"] == ["007", "7", "NA", "1e3"]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("ref,x\nL1,1\nL2,2\nL1,3\n", 'line 4 repeats the id "L1" of line 2'),
        ("ref,x\nL1,1\n,2\n", "line 3 has no id"),
        ("refs,x\nL1,1\n", 'Did you mean "refs"?'),
    ],
)
def test_a_faulty_id_column_is_refused(content, named):
    assert named in refusal(content, id_column="ref").detail


def test_an_append_takes_the_datasets_order_and_types():
    known = {"branch": ColumnFormat("category"), "amount": ColumnFormat("number", decimal=",")}
    table = read("AMOUNT;Branch\n2.000;7\n", known=known)
    assert (table.rows, table.formats) == ([("7", 2000.0)], known)
    assert 'lacks "amount" and adds "sum"' in refusal("sum,branch\n1,7\n", known=known).detail
    assert "line 2" in refusal("amount,branch\nlots,7\n", known=known).detail


def test_stored_rows_are_described_as_their_file_was():
    table = read(FILES / "report.csv")
    types = [format.type for format in table.formats.values()]
    counts = count_columns(types, [table.rows[:1], [], table.rows[1:]])
    assert list(map(describe, table.formats, table.formats.values(), counts)) == list(table.columns.values())


@pytest.mark.parametrize(
    "options", [{"delimiter": ";;"}, {"decimal": "x"}, {"header_row": 0}, {"types": {"x": "money"}}]
)
def test_an_impossible_option_is_refused(options):
    with pytest.raises(InvalidError, match="The option"):
        ReadOptions(**options)


@pytest.mark.parametrize(
    ("spelling", "unit"),
    [("{} грн.", "₴"), ("{}元", "CNY"), ("Rp {}", "IDR"), ("R {}", "ZAR"), ("R{}", "ZAR"), ("{} Ft", "HUF")],
)
def test_a_currency_may_be_a_word(spelling, unit):
    table = read(column_of(*map(spelling.format, [18450, 900, 33450])))
    assert (table.values["x"], table.formats["x"].unit) == ([18450, 900, 33450], unit)


@pytest.mark.parametrize("cells", [["R1", "R9", "R1", "R2"], ["R10457", "R99310", "R52001"], ["50K", "7K"]])
def test_codes_that_look_like_a_currency_are_no_amounts(cells):
    assert read(column_of(*cells)).values["x"] == cells


def test_a_few_numbers_among_words_do_not_make_a_column_of_numbers():
    table = read(column_of(*["rising", "falling", "stable"] * 100, *range(5000, 5030)))
    assert (table.types["x"], table.warnings) == ("category", ["mixed_column"])
    assert '"never"' in refusal(column_of(*["never"] * 300, *range(5000, 5030))).detail


@pytest.mark.parametrize(("no", "yes"), [("False", "True"), ("N", "Y"), ("no", "yes")])
def test_a_column_of_yes_and_no_takes_every_spelling_of_them(no, yes):
    read_cell = cell_reader(read(column_of(no, yes, no, "", "unknown")).formats["x"])
    keys = [str(read_cell(cell)).lower() for cell in [0, "0.0", False, "NO", "1", True, "y", "2"]]
    assert keys == [no.lower()] * 4 + [yes.lower()] * 3 + ["2"]


def test_letters_that_are_not_just_yes_and_no_keep_their_meaning():
    assert cell_reader(read(column_of("T", "F", "N", "T")).formats["x"])("0") == "0"
