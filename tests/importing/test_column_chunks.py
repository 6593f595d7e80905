"""Reading by column gives what reading cell by cell gives."""

import io
import random

import pytest

from app import importing
from app.core import values
from app.core.values import BadValueError, ColumnFormat, cell_reader
from app.importing import BrokenRow, Limits, ReadOptions, read_rows, spool
from app.importing.table import sheet_source

FORMATS = [
    *(ColumnFormat("number", decimal=mark) for mark in (".", ",", None)),
    *(ColumnFormat("number", unit=unit) for unit in "$%"),
    ColumnFormat("number", fractions=True),
    ColumnFormat("number", missing=("-999", "x")),
    ColumnFormat("category", missing=("x",)),
    ColumnFormat("date"),
]
SPELLINGS = ["{:.0f}", "{:.2f}", "{:.3f}", "{:.19f}", "{:,.2f}", "${:,.0f}", "{:.1f}%", "({:.1f})", "0{:.0f}"]
ODD = ["", "-0", "-", ".", "5.", "-.5", "5-", "1e3", " 4", "NA", "x", "-999", "1_0", "inf", "1\0", "1\0002"]
ODD += [
    "\ud800",
    "\u0663",
    "9" * 400,
    "9" * 25,
    str(2**53 + 1),
    "1.234",
    "1,5",
    "€5",
    None,
    True,
    1,
    1.0,
    -0.0,
    10**400,
    [1],
    {},
]


def one_by_one(cells, format):
    for cell in cells:
        try:
            yield cell_reader(format)(cell)
        except BadValueError as error:
            yield [str(error)]


@pytest.mark.parametrize("read_column", [values.read_column, importing.read_column])
@pytest.mark.parametrize("format", FORMATS)
def test_a_column_reads_as_its_cells_do(format, read_column):
    chance = random.Random(0)
    for odd in ODD:
        spelling, low = chance.choice(SPELLINGS), chance.choice([0, -5000])
        cells = [spelling.format(chance.uniform(low, 5000)) for _ in range(chance.choice([0, 3, 230]))]
        cells += [odd, *chance.sample(ODD, chance.choice([0, 0, 2]))]
        typed, errors = read_column(cells, format)
        read = [[str(errors[at])] if at in errors else value for at, value in enumerate(typed)]
        assert repr(read) == repr(list(one_by_one(cells, format)))


def chunks_of(text, size):
    with read_rows(io.BytesIO(text.encode()), ReadOptions(), Limits(), known={}) as rows:
        return list(rows.column_chunks(size))


@pytest.mark.parametrize("in_memory", [0, 10**6])
@pytest.mark.parametrize("size", [1, 4, 7, 30])
def test_chunks_have_the_asked_size_and_keep_broken_rows_in_place(monkeypatch, size, in_memory):
    monkeypatch.setattr(sheet_source, "_CELLS_PER_BLOCK", 14)
    monkeypatch.setattr(spool, "_MAX_CELLS_IN_MEMORY", in_memory)
    lines = [f"{n},x{n}" + ",extra" * (n % 9 == 8) for n in range(20)]
    chunks = chunks_of("\n".join(["n,word", *lines]), size)
    assert [chunk.size for chunk in chunks] == [min(size, 20 - start) for start in range(0, 20, size)]
    records = [chunk.record(at) for chunk in chunks for at in range(chunk.size)]
    assert [n for n, record in enumerate(records) if isinstance(record, BrokenRow)] == [8, 17]
    assert records[18:] == [{"n": "18", "word": "x18"}, {"n": "19", "word": "x19"}]
    assert records == [record for chunk in chunks for record in chunk.records()]


def test_json_records_with_other_keys_stand_apart():
    (chunk,) = chunks_of('[{"a": 1}, {"a": 2, "b": null}, 5, {"a": 3, "b": "x"}]', 10)
    assert (chunk.names, chunk.columns[0][1::2], list(chunk.irregular)) == (("a", "b"), (2, 3), [0, 2])
    assert chunk.record(0) == {"a": 1}


@pytest.mark.parametrize("row", ["{n},{text}", '{{"n": {n}, "note": "{text}"}}'])
def test_long_rows_come_in_shorter_chunks(row):
    lines = [row.format(n=n, text="x" * 100_000) for n in range(100)]
    sizes = [chunk.size for chunk in chunks_of("\n".join(["n,note"] * (row[1] == "n") + lines), 1000)]
    assert sum(sizes) == 100
    assert max(sizes) < 35
