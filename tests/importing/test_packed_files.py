"""Zip and Parquet files, and the formats that are refused by name."""

import bz2
import gzip
import io
import lzma
import zipfile

import pytest
from arro3.core import Array, DataType, Table, fixed_size_list_array
from arro3.io import write_parquet

from app.errors import TooLargeError
from app.importing import Limits, is_packed
from tests.importing.reading import parquet, read, refusal, workbook, zipped

CSV = b"amount,home\n500,own\n700,rent\n"
ROWS = [(500, "own"), (700, "rent")]


@pytest.mark.parametrize(
    "files",
    [
        {"loans": CSV},
        {"out/": "", "out/loans.csv": CSV, "__MACOSX/out/._loans.csv": "x", "README.txt": "Loans"},
        {"loans.csv.gz": gzip.compress(CSV)},
        {"loans.xlsx": workbook(Loans=[["amount", "home"], *ROWS])},
    ],
)
def test_the_one_table_in_a_zip_file_is_read(files):
    assert read(zipped(files)).rows == ROWS


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (zipped({"a.csv": CSV, "b.csv": CSV}), '"a.csv", "b.csv"'),
        (zipped({"mimetype": "", "content.xml": ""}), "OpenDocument"),
        (zipped({"[Content_Types].xml": "", "xl/workbook.bin": ""}), "xlsb"),
        (zipped({"a.csv": CSV}, zipfile.ZIP_BZIP2), "Deflate"),
        (gzip.compress(gzip.compress(gzip.compress(CSV))), "archive of archives"),
        (b"% Loans\n\n@RELATION loans\n@attribute a numeric\n@data\n1\n", "ARFF"),
        (bz2.compress(CSV), "bzip2"),
        (lzma.compress(CSV), "xz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_format_is_refused_by_its_name(content, named):
    detail = refusal(content).detail
    assert named in detail
    assert "damaged" not in detail


def test_parquet_keeps_what_its_types_say():
    content = parquet(
        {
            "ref": ([10**19 + 1, 10**19 + 2], DataType.decimal128(38, 0)),
            "ratio": ([1.234, "NaN"], DataType.float32()),
            "text": (["1,5", "2,5"], DataType.utf8()),
            "opened": (["2024-01-31T23:30:00+01:00", None], DataType.timestamp("ns", tz="Europe/Paris")),
            "late": ([2 * 86400, None], DataType.duration("s")),
            "__index_level_0__": ([3, 8], DataType.int64()),
        }
    )
    assert is_packed(io.BytesIO(content))
    assert read(content).rows == [
        ("10000000000000000001", 1.234, 1.5, "2024-01-31", 2),
        ("10000000000000000002", None, 2.5, None, None),
    ]


def test_a_nested_parquet_column_is_named():
    saved = io.BytesIO()
    write_parquet(
        Table.from_pydict({"late": fixed_size_list_array(Array([1, 2], DataType.int8()), 2)}), saved
    )
    assert '"late" holds lists' in refusal(saved.getvalue()).detail


def test_a_parquet_file_that_is_cut_short_is_refused():
    assert "Parquet" in refusal(parquet({"a": ([1, 2], DataType.int8())})[:-20]).detail


def repeated(text, rows):
    return parquet({"a": ([text] * rows, DataType.utf8())}, compression="zstd(1)")


@pytest.mark.parametrize(
    ("make", "limits", "code"),
    [
        (lambda: zipped({"a.csv": b"a\n" + b"1\n" * 10**6}), {"max_bytes": 10**5}, "file_too_large"),
        (lambda: repeated("x" * 1000, 1000), {"max_bytes": 10**5}, "file_too_large"),
        (lambda: repeated("x" * 2**21, 1), {}, "record_too_long"),
        (lambda: repeated("x", 11), {"max_rows": 10}, "too_many_rows"),
    ],
)
def test_the_limits_hold_for_what_a_file_unpacks_to(make, limits, code):
    with pytest.raises(TooLargeError) as caught:
        read(make(), limits=Limits(**limits))
    assert caught.value.code == code
