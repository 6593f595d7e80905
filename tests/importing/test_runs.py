"""Delimited text gives the same records whether it is read in runs or one row at a time."""

import io
import random

import pytest

from app.errors import LoanleafError
from app.importing import Limits, ReadOptions, read_dataset, read_rows
from app.importing.formats import decoding
from app.importing.formats.line_reader import LineReader
from app.importing.table import sheet_source

ODD_LINES = [
    *("", ",,", "id,amount,home", "Total,{total},", ",{total},", "Grace,5,own", "A,,own", "A,5,", "A,5"),
    *("A,5,own,x", "A,5,own,x\nA,5", 'A,"1,200",own', 'A,5,"two\nlines"', 'A,5,"open', 'A,5,6" pipe'),
]


def read(text):
    try:
        with read_rows(io.BytesIO(text.encode()), ReadOptions(), Limits(), known={}) as rows:
            batch = list(rows.chunks(64)), rows.skipped
    except LoanleafError as error:
        return str(error)
    try:
        with read_dataset(io.BytesIO(text.encode()), ReadOptions(), Limits()) as table:
            return batch, list(table.chunks(64))
    except LoanleafError as error:
        return batch, str(error)


@pytest.mark.parametrize("odd", ODD_LINES)
def test_runs_give_what_single_rows_give(monkeypatch, odd):
    chance, texts = random.Random(odd), []
    for line_end in ("\n", "\r\n", "\r", ",\n"):
        lines = ["id,amount,home", *(f"A{n},{n},rent" for n in range(90))]
        at = chance.randrange(50, 90)
        lines.insert(at + 1, odd.format(total=sum(range(at))))
        texts.append(line_end.join(lines) + chance.choice(["", line_end]))
    monkeypatch.setattr(sheet_source, "_ROWS_PER_RUN", chance.choice([1, 7, 250]))
    monkeypatch.setattr(decoding, "_CHARACTERS_PER_BLOCK", chance.choice([97, 2**20]))
    monkeypatch.setattr(sheet_source, "_CELLS_PER_BLOCK", chance.choice([60, 150, 100_000]))
    in_runs = list(map(read, texts))
    monkeypatch.setattr(LineReader, "take_run", lambda *_: None)
    assert in_runs == list(map(read, texts))


@pytest.mark.parametrize("cell", ["x", '"x"'])
def test_regular_lines_make_a_run_and_the_rows_go_on_after_it(cell):
    reader = LineReader(iter(["".join(f"{n},{cell}\r\n" for n in range(1, 60))]), Limits())
    rows = reader.rows(",", padded=False)
    for _ in reader.head:
        next(rows)
    run = reader.take_run(2, 3)
    assert (list(run.lines), list(map(list, run.columns))) == ([51, 52, 53], [["51", "52", "53"], ["x"] * 3])
    assert next(rows) == (54, ["54", "x"])
