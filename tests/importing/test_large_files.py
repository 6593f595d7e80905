"""The short cuts that only a large file takes give what the plain way gives."""

import random

import pytest

from app.core.values import cell_reader
from app.errors import TooLargeError
from app.importing import Limits, spool
from app.importing.formats import decoding
from tests.importing.reading import column_of, read, refusal

AMOUNTS = [f"{random.Random(seed).uniform(-999, 999):.2f}" for seed in range(300)]


@pytest.mark.parametrize("odd", ["", "-0", "-.5", "5.", "007", "-", "5-", "1e3", " 4", "NA", "0." + "1" * 40])
def test_a_column_of_plain_numbers_reads_as_its_cells_do_one_by_one(odd):
    cells = [*AMOUNTS, odd]
    dataset = read(column_of(*cells))
    assert repr(dataset.values["x"]) == repr(list(map(cell_reader(dataset.formats["x"]), cells)))


@pytest.mark.parametrize("odd", ["1.2.3", "1_000", "inf", "0." + "1" * 200])
def test_what_only_python_or_nobody_takes_for_a_number_is_refused_among_plain_ones(odd):
    assert refusal(column_of(*AMOUNTS, odd)).code == "bad_value"


def test_options_hold_among_plain_numbers():
    assert read(column_of(*AMOUNTS, "-9"), missing=["-9"]).values["x"][-1] is None
    assert read(column_of(*map(str, range(300)), "1.234"), decimal="comma").values["x"][-1] == 1234


def test_a_table_reads_the_same_from_the_disk(monkeypatch):
    content = column_of(*AMOUNTS, "", "NA")
    in_memory = read(content)
    monkeypatch.setattr(spool, "_MAX_CELLS_IN_MEMORY", 0)
    assert read(content) == in_memory


@pytest.mark.parametrize("block", [7, 16, 100])
def test_lines_of_bare_delimiters_are_blank_except_inside_quotes(monkeypatch, block):
    monkeypatch.setattr(decoding, "_CHARACTERS_PER_BLOCK", block)
    start, commas = "note,amount\n" + "a,1\n" * 60, ",,,\r\n" * 50
    content = f'{start}{commas}"b\n{commas}c",2\n{commas},3\n'
    assert read(content).rows[60:] == [(f"b\n{commas}c", 2), (None, 3)]
    assert "Line 214 " in refusal(f'{start}{commas}"b\n{commas}c",2\n{commas}d,4,5\n').detail


def test_a_line_of_too_many_bare_delimiters_is_refused(monkeypatch):
    monkeypatch.setattr(decoding, "_CHARACTERS_PER_BLOCK", 100)
    with pytest.raises(TooLargeError, match="columns"):
        read("note,amount\n" + "a,1\n" * 200 + "," * 20_000 + "\na,2\n", limits=Limits(max_columns=5))
