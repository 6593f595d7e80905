import pytest

from app.core.values import name_key
from tests.data import TEXTBOOK, public_file
from tests.importing.reading import FILES, read, read_batch, refusal

CLEAN = [
    ("L1", "007", 2000.0, 13.5, "2024-01-31", "None", "good"),
    ("L2", "07", 3450.75, 9.0, "2024-02-01", "Car", "bad"),
    ("L3", "7", 12000.0, 10.25, "2024-03-04", None, "good"),
    ("L4", "007", 800.0, 7.0, "2024-12-13", "Café", "bad"),
]
SAME_TABLE = ["clean.csv", "european.csv", "report.csv", "unicode_text.txt", "workbook.xlsx"]


def with_folded_status(rows):
    return [(*row[:-1], name_key(row[-1])) for row in rows]


@pytest.mark.parametrize("name", SAME_TABLE)
def test_one_table_reads_the_same_however_it_was_saved(name):
    table = read(FILES / name)
    assert with_folded_status(table.rows) == CLEAN
    assert list(table.types.values()) == [
        "text",
        "category",
        "number",
        "number",
        "date",
        "category",
        "category",
    ]
    assert [(column.missing, column.distinct) for column in table.columns.values()][-2:] == [(1, 3), (0, 2)]
    assert (table.columns["amount"].min, table.columns["amount"].max) == (800, 12000)
    assert table.formats["rate"].unit == "%"


@pytest.mark.parametrize("batch", SAME_TABLE)
@pytest.mark.parametrize("training", SAME_TABLE)
def test_a_batch_or_an_append_may_be_saved_in_another_way_than_the_training_file(training, batch):
    known = read(FILES / training).formats
    assert with_folded_status(read_batch(FILES / batch, known).values) == CLEAN
    assert with_folded_status(read(FILES / batch, known=known).rows) == CLEAN


def test_a_report_lists_what_was_set_aside():
    skipped = read(FILES / "report.csv").skipped
    assert skipped == {1: "title above the header", 6: "total", 8: "repeated header", 12: "total"}


def test_words_for_missing_are_missing_only_among_numbers():
    values = read(FILES / "missing_words.csv").values
    assert values["region"] == ["NA", "EU", "NA", "APAC", "EU"]
    assert values["income"] == [1200, None, None, None, 900]
    assert set(values["term"]) == {"36 months", "60 months"}
    assert values["dependants"] == ["0", "3+", "1", "2", None]


def test_row_names_do_not_shift_the_columns():
    assert read(FILES / "row_names.csv").values == {"amount": [2000, 800], "status": ["good", "bad"]}


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("twin_headers.csv", ['"amount"', '"Amount"']),
        ("open_quote.csv", ["line 3"]),
        ("one_typo.csv", ["line 18", "income", "12O0", "missing=", "type="]),
    ],
)
def test_a_faulty_file_is_refused_with_its_place_and_way_out(name, named):
    detail = refusal(FILES / name).detail
    assert [words for words in named if words not in detail] == []


def test_the_options_that_a_refusal_names_get_past_it():
    assert read(FILES / "one_typo.csv", missing=("12O0",)).values["income"][15:18] == [1492, None, 1566]
    assert read(FILES / "one_typo.csv", types={"Income": "category"}).values["income"][16] == "12O0"


@pytest.mark.parametrize("name", ["five_applicants.csv", "play_tennis.csv"])
def test_a_textbook_table_is_categories_beside_a_name(name):
    first, *others = read(TEXTBOOK / name).types.values()
    assert (first, set(others)) == ("text", {"category"})


@pytest.mark.parametrize(
    ("name", "rows", "counts"),
    [
        ("car.csv", 1728, {"category": 7}),
        ("contact_lenses.csv", 24, {"category": 5}),
        ("german_credit.csv", 1000, {"category": 14, "number": 7}),
        ("credit_approval.csv", 690, {"category": 10, "number": 6}),
        ("credit_data.csv", 4454, {"category": 5, "number": 9}),
        ("hmeq.csv", 5960, {"category": 2, "number": 11}),
        ("lending_club_modeldata.csv", 9857, {"category": 6, "number": 17}),
        ("taiwan_default.csv", 30000, {"number": 25}),
    ],
)
def test_public_data_loads_whole_with_no_options(name, rows, counts):
    table = read(public_file(name))
    types = list(table.types.values())
    assert {each: types.count(each) for each in types} == counts
    assert (len(table.rows), table.skipped, table.warnings) == (rows, {}, [])


def test_a_lenders_export_has_its_prose_told_from_its_categories():
    types = read(public_file("lending_club_wide.csv")).types
    assert {name for name in types if types[name] == "text"} == {"emp_title", "url", "desc", "title"}
    assert {types[name] for name in ["zip_code", "addr_state", "sub_grade", "term", "emp_length"]} == {
        "category"
    }
    assert {types[name] for name in ["issue_d", "earliest_cr_line", "hardship_end_date"]} == {"date"}
