"""Encodings, stray quotes, unusual delimiters and files with no header."""

import pytest

from app.core.values import ColumnFormat
from app.errors import InvalidError
from app.importing import ReadOptions
from app.schemas.datasets import ImportOptions
from tests.importing.reading import read, read_batch, refusal

KNOWN = {"income": ColumnFormat("number")}


def wide(*words):
    """A file in which a few words stand among many numbers."""
    return "a,b,word\n" + "1234.5,678.9,plain\n" * 200 + "".join(f"1,2,{word}\n" for word in words)


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("своё", "cp1251"),
        ("да", "koi8-r"),
        ("自有", "gbk"),
        ("男", "gbk"),
        ("持ち家", "shift_jis"),
        ("ενοίκιο", "cp1253"),
        ("własny", "cp1250"),
    ],
)
def test_another_encoding_is_refused_until_it_is_named(word, encoding):
    content = wide(word).encode(encoding)
    assert "encoding=" in refusal(content).detail
    assert read(content, encoding=encoding).rows[-1] == (1, 2, word)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_western_text_needs_no_option(encoding):
    words = ["crédito à habitação", "SÃO JOÃO", "«\xa0café\xa0»", "Größe", "päätös", "5\xa0€", "½ m²", "¿Sí?"]
    assert read(wide(*words).encode(encoding)).values["word"][200:] == words


@pytest.mark.parametrize("rows_between", [0, 10_000])
@pytest.mark.parametrize("encodings", [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_a_file_that_mixes_encodings_is_refused_by_line(encodings, rows_between):
    one, other = ("1,Zürich\n".encode(encoding) for encoding in encodings)
    detail = refusal(b"n,city\n" + one + b"1,Paris\n" * rows_between + other).detail
    assert detail.startswith(("Line 2 ", f"Line {rows_between + 3} "))


@pytest.mark.parametrize("name", ["klingon", "hex", "unicode_escape", "a\0", ""])
def test_an_encoding_must_be_a_character_set(name):
    with pytest.raises(InvalidError, match="character set"):
        ReadOptions(encoding=name)


@pytest.mark.parametrize("delimiter", "\t,;")
@pytest.mark.parametrize("last", ['A3|Pipes 5"|80000', 'A3|Pipes|80000"'])
def test_two_stray_quotes_do_not_swallow_the_rows_between(delimiter, last):
    content = f'ref|employer|income\nA1|"Big Co|20000\nA2|Acme|30000\n{last}\n'.replace("|", delimiter)
    with pytest.raises(InvalidError, match="line 2 is closed only on line 4"):
        read_batch(content, KNOWN)


def test_an_address_may_span_lines():
    address = "Flat 2, High St\nLeeds, UK"
    assert read(f'ref,address,income\nA1,"{address}",500\n').rows == [("A1", address, 500)]


@pytest.mark.parametrize(
    ("content", "delimiter"),
    [
        ("income ratio\n500 1,5\n70 2,5\n", "space"),
        ("income  ratio\n   500    1.5\n    70    2.5\n", "space"),
        ("income~ratio\n500~1.5\n70~2.5\n", "~"),
    ],
)
def test_an_unusual_delimiter_is_asked_for(content, delimiter):
    assert f'delimiter="{delimiter}"' in refusal(content).detail
    with pytest.raises(InvalidError, match="delimiter="):
        read_batch(content, KNOWN)
    assert read(content, delimiter=delimiter).values == {"income": [500, 70], "ratio": [1.5, 2.5]}


def test_a_batch_of_one_column_may_have_spaces_in_it():
    known = {"loan term": ColumnFormat("category")}
    assert read_batch("Loan term\n36 months\n", known).values == [("36 months",)]


def test_an_option_names_the_columns_of_a_file_with_no_header():
    content = "500,own\n700,rent\n900,own\n"
    assert "column_names" in refusal(content).detail
    names = ImportOptions(column_names='income, "home, if any"').for_reader().column_names
    expected = {"income": [500, 700, 900], "home, if any": ["own", "rent", "own"]}
    assert read(content, column_names=names).values == expected
    assert read("x,X\n" + content, column_names=names, header_row=1).values == expected
    assert read_batch(content, KNOWN, column_names=names).values == [(500,), (700,), (900,)]
    for wrong in (["a"], ["a", "b", "c"]):
        assert "has 2 columns" in refusal(content, column_names=wrong).detail


def test_options_that_are_not_given_stay_out_of_a_datasets_digest():
    assert ImportOptions(sheet="A").model_dump_json(exclude_defaults=True) == '{"sheet":"A"}'


@pytest.mark.parametrize(
    "content", ['{"columns": ["income"], "data": [[1]]}', '{\n "count": 1,\n "rows": [{"income": 1}]\n}']
)
def test_a_batch_that_wraps_its_records_is_told_the_shape_as_an_upload_is(content):
    with pytest.raises(InvalidError, match="Send an array of flat objects"):
        read_batch(content, KNOWN)
    assert read_batch('{"income": 1, "tags": []}', KNOWN).values == [(1,)]
