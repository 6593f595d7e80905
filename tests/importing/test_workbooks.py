"""What Excel stores in its own way: merged cells, escapes, dates and times."""

import datetime
import io

import openpyxl
import pytest
import xlwt
from openpyxl.utils.datetime import MAC_EPOCH

from tests.importing.reading import read, read_batch, refusal, workbook


def saved(book):
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def xls(rows, merged=(), number_format="General"):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Loans")
    for number, row in enumerate(rows):
        for position, value in enumerate(row):
            if value is not None:
                sheet.write(number, position, value, xlwt.easyxf(num_format_str=number_format))
    for first, last in merged:
        sheet.merge(first - 1, last - 1, 0, 0)
    return saved(book)


def xlsx(rows, merged=()):
    book = openpyxl.load_workbook(io.BytesIO(workbook(Cover=[], Loans=rows)))
    for first, last in merged:
        book["Loans"].merge_cells(f"A{first}:A{last}")
    return saved(book)


@pytest.mark.parametrize("make", [xlsx, xls])
def test_a_merged_cell_holds_for_each_of_its_records(make):
    rows = [["branch", "home", "amount"], ["North", "own", 100], [None, "rent", 200], [None, "Total", 300]]
    rows += [["South", "own", 50], [], [None, "own", 70], [None, "rent", 80]]
    table = read(make(rows, merged=[(2, 4), (5, 7)]))
    assert table.values["branch"] == ["North", "North", "South", "South", None]
    assert table.skipped == {4: "total"}


def test_a_fraction_stored_as_text_in_a_percent_cell_is_refused():
    assert "Row 3" in refusal(workbook({"A": "0.0%"}, Loans=[["rate"], ["7%"], ["0.135"]])).detail


def test_an_escaped_line_break_is_a_line_break():
    rows = [["a_x0041_", "b"], ["own_x000D_", "one_x000D_\ntwo"]]
    assert read(workbook(Loans=rows)).values == {"a_x0041_": ["own"], "b": ["one\r\ntwo"]}


def test_bare_days_count_from_1904_where_the_workbook_does():
    book = openpyxl.Workbook()
    book.epoch = MAC_EPOCH
    for row in [["start date", "amount"], [43860, 43860], [datetime.date(2024, 2, 1), 5]]:
        book.active.append(row)
    table = read(saved(book))
    assert (
        table.rows
        == read_batch(saved(book), table.formats).values
        == [("2024-01-31", 43860), ("2024-02-01", 5)]
    )


def test_a_time_in_an_old_workbook_is_no_date():
    assert read(xls([["at"], [0.5], [0.75]], number_format="hh:mm")).values["at"] == ["12:00:00", "18:00:00"]


def test_a_bad_date_in_an_old_workbook_fails_alone():
    known = read("opened\n2024-01-31\n").formats
    content = xls([["opened"], [45322], [10**12], [20240201]], number_format="d/m/yy")
    assert read_batch(content, known).values == [("2024-01-31",), "bad", ("2024-02-01",)]
