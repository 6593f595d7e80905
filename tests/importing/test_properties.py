"""Tables written in random ordinary formats read back; damaged ones give a table or a refusal."""

import csv
import datetime
import gzip
import io
import json
import random
from contextlib import suppress

import orjson
import pytest
from arro3.core import DataType

from app.core.values import name_key
from app.errors import LoanleafError
from tests.importing.reading import FILES, parquet, read, read_batch, workbook, zipped

NAMES = ["ref", "amount", "balance", "rate", "opened", "home", "owner"]
HOMES = ["rent", "own", "Café, flat", 'the "Mill"', "NA", "a;b|c", "two\nlines"]
DATES = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%b-%y",
    "%B %d, %Y",
    "%Y%m%d",
    "%Y/%m/%d 00:00:00",
]


def random_table(chance):
    """The first record shows the decimal mark and the order of day and month."""
    rows = [["L0", 1234.5, -20.25, 13.5, datetime.date(2024, 1, 31), "rent", True]]
    for number in range(1, chance.randint(3, 25)):
        cells = [
            float(chance.randint(1, 2000) * chance.choice([1, 1000])),
            chance.randint(-(10**6), 10**6) / 100,
            chance.randint(0, 30_000) / 1000,
            datetime.date(2020, 1, 1) + datetime.timedelta(chance.randint(0, 1500)),
            chance.choice(HOMES),
            chance.random() < 0.5,
        ]
        rows.append([f"L{number}", *(cell if chance.random() > 0.1 else None for cell in cells)])
    return rows


def spelt(rows, chance, is_json):
    decimal, group = chance.choice([(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", "\xa0")])
    money, negative = chance.choice(["{}", "€{}", "{} €", "EUR {}"]), chance.choice(["-{}", "({})", "{}-"])
    percent, date = chance.choice(["{}", "{}%", "{} %"]), chance.choice(DATES)
    blank = chance.choice(["", "NA", "n/a", "?", "NULL", "-", "" if is_json else "NaN"])

    def number(value, dress):
        if value is None:
            return blank
        text = dress.format(f"{abs(value):,}".removesuffix(".0").translate({44: group, 46: decimal}))
        return negative.format(text) if value < 0 else text

    def word(value):
        return "" if value is None else chance.choice([str, str.upper, " {} ".format])(str(value))

    return [
        [
            *(ref, number(amount, money), number(balance, money), number(rate, percent)),
            *(opened.strftime(date) if opened else blank, word(home), word(owner)),
        ]
        for ref, amount, balance, rate, opened, home, owner in rows
    ]


def as_report(rows, chance):
    rows = [NAMES, *rows]
    if chance.random() < 0.3:
        rows = [[number - 1 if number else "", *row] for number, row in enumerate(rows)]
    if chance.random() < 0.3:
        rows.insert(chance.randint(2, len(rows)), rows[0])
    width = len(rows[0])
    if chance.random() < 0.3:
        rows.append(["Total", "", "12345", *[""] * (width - 3)])
    for _ in range(chance.randint(0, 2)):
        rows.insert(chance.randint(0, len(rows)), chance.choice([[], [""] * width]))
    titles = [["Loan book, all branches"], ["Run on", "2024-12-31", *[""] * (width - 2)]]
    return chance.sample(titles, chance.randint(0, 2)) + rows


def as_parquet(rows, chance):
    """With the types that a data frame or a warehouse gives, or with every cell spelt as text."""
    text = chance.choice([DataType.utf8(), DataType.large_utf8()])
    if chance.random() < 0.3:
        rows, kinds = spelt(rows, chance, is_json=False), [text] * len(NAMES)
    else:
        numbers = [DataType.float64(), DataType.decimal128(12, 3)]
        day = chance.choice([DataType.date32(), DataType.timestamp("ns"), DataType.timestamp("us", tz="UTC")])
        home = chance.choice([text, DataType.dictionary(DataType.int32(), DataType.utf8())])
        kinds = [text, chance.choice(numbers), chance.choice(numbers), DataType.float32(), day, home]
        kinds.append(DataType.bool())
    columns = dict(zip(NAMES, zip(zip(*rows, strict=True), kinds, strict=True), strict=True))
    compression = chance.choice(["uncompressed", "snappy", "zstd(1)"])
    return parquet(columns, compression=compression, max_row_group_size=chance.choice([2, 1000]))


def saved(rows, chance):
    kind = chance.choice(["csv"] * 6 + ["json", "json", "xlsx"])
    cells = spelt(rows, chance, kind == "json") if kind == "csv" or chance.random() < 0.5 else rows
    if kind == "xlsx":
        return workbook(Loans=as_report(cells, chance))
    if kind == "json":
        items = [json.dumps(dict(zip(NAMES, row, strict=True)), default=str) for row in cells]
        text = chance.choice([f"[{','.join(items)}]", "\n".join(items)])
    else:
        lines = io.StringIO()
        ending = chance.choice(["\n", "\r\n", "\r"])
        quoting = csv.QUOTE_ALL if ending == "\r" else chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.writer(lines, delimiter=chance.choice(",;\t|"), lineterminator=ending, quoting=quoting)
        writer.writerows(as_report(cells, chance))
        text = lines.getvalue()
    content = text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return chance.choice([content] * 6 + [gzip.compress(content, mtime=0), zipped({"loans.csv": content})])


def comparable(rows):
    return [
        [cell if cell is None or type(cell) in (int, float) else name_key(str(cell)) for cell in row]
        for row in rows
    ]


@pytest.mark.parametrize("seed", range(10))
def test_a_table_reads_back_from_any_ordinary_format_in_training_and_in_scoring(seed):
    chance = random.Random(seed)
    for _ in range(15):
        rows = random_table(chance)
        training, batch = saved(rows, chance), saved(rows, chance)
        table = read(training)
        assert (table.names, comparable(table.rows)) == (NAMES, comparable(rows)), training
        assert comparable(read_batch(batch, table.formats).values) == comparable(rows), batch


@pytest.mark.parametrize("seed", range(8))
def test_a_table_reads_back_from_parquet_and_a_damaged_copy_gives_a_table_or_a_refusal(seed):
    chance = random.Random(seed)
    rows = random_table(chance)
    table = read(content := as_parquet(rows, chance))
    assert (table.names, comparable(table.rows)) == (NAMES, comparable(rows))
    assert comparable(read_batch(as_parquet(rows, chance), table.formats).values) == comparable(rows)
    at = chance.randrange(5, len(content))
    with suppress(LoanleafError):
        table = read(content[:at] + chance.randbytes(2) + content[at + 2 :])
        assert orjson.loads(orjson.dumps(table.values)) == table.values


PIECES = [
    *(character.encode() for character in '",;\t|\n\r\0 {}[]:-.%$(e9\ufeffé²\u0663\x01'),
    *(b"\xff", b"\x81", b"Total", b"NaN", b"1e999", b"9" * 5000, b"\\ud800", b"\\u0000", b"null", b"true"),
    *(b"1/2/03", b"0000-00-00", b"\n\n", b'""', b"1.234", b",,,"),
]


def damaged(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice([1, 2, 5, 20])):
        at = chance.randint(0, len(content))
        content[at : at + chance.choice([0, 0, 1, 5, 60])] = chance.choice([b"", *PIECES])
    return bytes(content)


@pytest.mark.parametrize("seed", range(10))
def test_any_bytes_give_a_storable_table_or_a_refusal(seed):
    chance = random.Random(seed)
    known = read(FILES / "clean.csv").formats
    samples = [path.read_bytes() for path in sorted(FILES.iterdir())]
    samples += [
        b"",
        b'[{"amount": 1.5, "rate": "2%"}, {"ref": "L1"}]',
        b'{"amount": 1}\n{"opened": "1/2/03"}',
    ]
    samples += [saved(random_table(chance)[:4], chance) for _ in range(10)]
    for _ in range(120):
        content = damaged(chance.choice(samples), chance)
        options = chance.choice([{}, {}, {"header_row": 2}, {"decimal": ","}, {"delimiter": " "}])
        with suppress(LoanleafError):
            table = read(content, known=chance.choice([None, None, known]), **options)
            assert orjson.loads(orjson.dumps(table.values)) == table.values
            assert not any("\0" in cell for row in [table.names, *table.rows] for cell in map(str, row))
        with suppress(LoanleafError):
            batch = read_batch(content, known, **options)
            assert len(orjson.loads(orjson.dumps(batch.records))) == len(batch.values)
