import datetime
import gzip
import io
import json
import zipfile

import pytest
import xlwt

from app.errors import TooLargeError
from app.importing import Limits, ReadOptions, read_dataset
from tests.importing.reading import FILES, read, refusal, workbook

TABLE = [["ref", "amount", "home"], ["L1", 500, "own"], ["L2", 700, "rent"]]
ROWS = [("L1", 500, "own"), ("L2", 700, "rent")]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late_in_a_file(encoding):
    content = "ref,city\n" + "L1,Paris\n" * 20_000 + "L2,Zürich\n"
    assert read(content.encode(encoding)).rows[-1] == ("L2", "Zürich")


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("amount\n1,5\n2,25\n", {"amount": [1.5, 2.25]}),
        ("a;b\n1,5;2,5\n3,5;4,5\n", {"a": [1.5, 3.5], "b": [2.5, 4.5]}),
        ("a,b\n1,x|y\n2,y|z\n", {"a": [1, 2], "b": ["x|y", "y|z"]}),
        ('a, b\n1, "x, y"\n', {"a": [1], "b": ["x, y"]}),
        ("[a],[b]\n1,x\n", {"[a]": [1], "[b]": ["x"]}),
    ],
)
def test_the_delimiter_is_told_from_the_same_character_in_values(content, values):
    assert read(content).values == values


def test_any_delimiter_can_be_named():
    assert read("a~b\n1~x\n", delimiter="~").rows == [(1, "x")]


@pytest.mark.parametrize("indent", [None, 1])
def test_a_long_json_array_is_read_across_blocks(indent):
    records = [{"n": n, "note": 'x"},{' * (n % 40)} for n in range(15_000)]
    records[9_000]["n"] = float("nan")
    table = read(json.dumps(records, indent=indent))
    assert table.rows == [
        (None if n == 9_000 else n, record["note"] or None) for n, record in enumerate(records)
    ]


def test_json_records_may_differ_in_their_keys():
    table = read('{"a": 1, "flag": true}\n\n{"A ": 2, "b": "x", "flag": 1}\n')
    assert table.values == {"a": [1, 2], "flag": ["true", "1"], "b": [None, "x"]}


def test_json_objects_may_span_lines():
    assert read('{\n "a": 1\n}\n{\n "a": 2\n}\n').values == {"a": [1, 2]}


@pytest.mark.parametrize("content", ["a,b\nx\0y,1\n", '[{"a": "x\\u0000y"}]', '{"a": "x\\ud800y"}'])
def test_what_a_database_cannot_store_is_replaced(content):
    assert read(content).values["a"] == ["x\ufffdy"]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ('[{"a": 1}, {"a": }]', "Record 2 is not valid JSON"),
        ('[{"a": 1}, {"a": 2}', "Record 2 is not valid JSON"),
        ('[{"a": 1}] [{"a": 2}]', "Record 2 is not valid JSON"),
        ('[{"a": 1}, 5]', "Record 2 is not an object"),
        ('{"a": 1}\n{"a": \n', "Line 2 is not valid JSON"),
        ('{"data": [{"a": 1}]}', '"data" holds a list or an object'),
        ('// loans\n[\n {"a": 1}\n]', "text before its JSON"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
        ("<html><table><tr><td>1", "Save it again"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0)[:-6], "gzip"),
        (b"PK\x03\x04 cut short", "Excel"),
        ("a,b\n1,2\n".encode("utf-16-le"), "UTF-8"),
    ],
)
def test_a_damaged_file_is_refused(content, named):
    assert named in refusal(content).detail


def test_a_workbook_cell_reads_as_it_shows():
    rows = [["rate", "branch", "flag", "ratio"], [0.01234, 7, True, 1.234], [0.07, "7", False, "2,5"]]
    table = read(workbook({"A": "0.0%", "B": "000", "D": '0.0"%"'}, Loans=rows))
    assert table.rows == [(1.234, "007", "true", 1.234), (7, "7", "false", 2.5)]


def test_an_old_workbook_reads_like_a_new_one():
    book, saved = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Loans")
    cells = [("amount", 500, "0"), ("rate", 0.135, "0%"), ("opened", datetime.date(2024, 1, 31), "d/m/yy")]
    for position, (name, value, number_format) in enumerate(cells):
        sheet.write(0, position, name)
        sheet.write(1, position, value, xlwt.easyxf(num_format_str=number_format))
    book.save(saved)
    assert read(saved.getvalue()).rows == [(500, 13.5, "2024-01-31")]


def test_the_one_sheet_with_a_table_is_found():
    table = read(workbook(Empty=[], Cover=[["Bank", "Leaf"], ["Year", 2024]], Loans=TABLE))
    assert (table.rows, table.warnings) == (ROWS, ["other_sheets"])


def test_between_two_tables_the_user_chooses():
    content = workbook(Old=[TABLE[0], ["L0", 1, "own"]], New=TABLE)
    assert 'sheet to one of "Old", "New"' in refusal(content).detail
    assert read(content, sheet="new").rows == read(content, sheet="2").rows == ROWS
    assert refusal(content, sheet="Newer").code == "bad_option"


def test_formulas_that_were_never_calculated_draw_a_warning():
    assert read(workbook(Loans=[*TABLE, ["L3", "=B2*2", "own"]])).warnings == ["uncalculated_formulas"]


def swollen_workbook(part_name, filler):
    saved = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(workbook(Loans=TABLE))) as book,
        zipfile.ZipFile(saved, "w", 8) as swollen,
    ):
        for name in book.namelist():
            swollen.writestr(name, filler if name == part_name else book.read(name))
    return saved.getvalue()


@pytest.mark.parametrize(
    ("make", "limits", "code"),
    [
        (lambda: "a\n" + "1\n" * 600, {"max_bytes": 1000}, "file_too_large"),
        (lambda: gzip.compress(b"a\n" + b"1\n" * 10**6), {"max_bytes": 10**5}, "file_too_large"),
        (lambda: swollen_workbook("xl/styles.xml", b" " * 10**6), {"max_bytes": 10**5}, "file_too_large"),
        (lambda: swollen_workbook("xl/worksheets/sheet1.xml", b"<c/>" * 10**7), {}, "file_too_large"),
        (lambda: "a\n" + "1\n" * 11, {"max_rows": 10}, "too_many_rows"),
        (lambda: '{"a": 1}\n' * 11, {"max_rows": 10}, "too_many_rows"),
        (lambda: workbook(Loans=TABLE), {"max_rows": 1}, "too_many_rows"),
        (lambda: "a\n1\n" + "\n" * 2**21, {}, "too_many_rows"),
        (lambda: "a,b,c\n1,2,3\n", {"max_columns": 2}, "too_many_columns"),
        (lambda: '[{"a": 1}, {"b": 1}, {"c": 1}]', {"max_columns": 2}, "too_many_columns"),
        (lambda: "a,b\n1,2\n3,4\n", {"max_cells": 3}, "too_many_cells"),
        (lambda: "a\n" + "1," * 2**20, {}, "record_too_long"),
        (lambda: '"\n",' * 2**20, {}, "record_too_long"),
        (lambda: "a,b\n1," + "x" * 200_000, {}, "cell_too_long"),
    ],
)
def test_a_file_past_a_limit_is_refused(make, limits, code):
    with pytest.raises(TooLargeError) as caught:
        read(make(), limits=Limits(**limits))
    assert caught.value.code == code


def test_a_file_just_at_the_limits_is_read():
    assert len(read("Title\na,b,\n1,2,\n\n3,4,\n", limits=Limits(22, 2, 2, 4)).rows) == 2


def test_a_long_file_is_refused_on_its_count_of_lines_before_it_is_parsed():
    content = 'a,b\n1,"x"y\n' + '1,"x"\n' * 1_100_000
    with pytest.raises(TooLargeError, match="1,000,000 rows"):
        read(content, limits=Limits(max_rows=10**6))


def test_progress_rises_to_one_and_the_file_stays_open():
    shares = []
    with (FILES / "clean.csv").open("rb") as file:
        with read_dataset(file, ReadOptions(), Limits(), progress=shares.append):
            assert (shares, shares[-1]) == (sorted(shares), 1)
        assert not file.closed
