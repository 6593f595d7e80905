"""Reads a file given as text or bytes, the way the service does."""

import io
import zipfile
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pytest
from arro3.core import Array, DataType, Table
from arro3.io import write_parquet

from app.core.values import BadValueError, cell_reader, name_key
from app.errors import InvalidError
from app.importing import BrokenRow, Limits, ReadOptions, read_dataset, read_rows

FILES = Path(__file__).parent / "files"


def _file(content):
    if isinstance(content, Path):
        content = content.read_bytes()
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


def read(content, *, id_column=None, known=None, limits=None, **options):
    with read_dataset(
        _file(content), ReadOptions(**options), limits or Limits(), id_column=id_column, known=known
    ) as dataset:
        rows = [tuple(row) for chunk in dataset.chunks(1000) for row in chunk]
    assert len(rows) == dataset.rows
    names = [column.name for column in dataset.columns]
    return SimpleNamespace(
        rows=rows,
        names=names,
        values=dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)),
        columns={column.name: column for column in dataset.columns},
        formats={column.name: column.format for column in dataset.columns},
        types={column.name: column.format.type for column in dataset.columns},
        skipped={skipped.line: skipped.reason for skipped in dataset.skipped},
        warnings=[warning.code for warning in dataset.warnings],
        id_column=dataset.id_column,
    )


def refusal(content, **options):
    with pytest.raises(InvalidError) as caught:
        read(content, **options)
    return caught.value


def read_batch(content, known, limits=None, **options):
    """`values` holds each row in the order of `known`, or the word for why it fails."""
    with read_rows(_file(content), ReadOptions(**options), limits or Limits(), known=known) as batch:
        records = [record for chunk in batch.chunks(7) for record in chunk]
    assert len(records) == batch.rows
    values = [_typed(record, batch.formats) for record in records]
    return SimpleNamespace(records=records, values=values, formats=batch.formats, skipped=batch.skipped)


def _typed(record, formats):
    if isinstance(record, BrokenRow):
        return "broken"
    cells = {name_key(name): cell for name, cell in record.items()}
    try:
        return tuple(cell_reader(format)(cells[name_key(name)]) for name, format in formats.items())
    except KeyError:
        return "absent"
    except BadValueError:
        return "bad"


def column_of(*cells, delimiter="\t"):
    """A file whose column `x` holds these cells."""
    return "".join(
        f"{ref}{delimiter}{cell}\n"
        for ref, cell in [("ref", "x"), *((f"L{n}", c) for n, c in enumerate(cells))]
    )


def workbook(number_formats=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for letter, number_format in (number_formats or {}).items():
            for cell in sheet[letter]:
                cell.number_format = number_format
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def parquet(columns, **options):
    """Each column is its values, and the type that they are cast to."""
    arrays = {}
    for name, (values, kind) in columns.items():
        texts = [None if value is None else str(value) for value in values]
        array = (
            Array(values, DataType.int64()) if DataType.is_duration(kind) else Array(texts, DataType.utf8())
        )
        arrays[name] = array.cast(kind)
    saved = io.BytesIO()
    write_parquet(Table.from_pydict(arrays), saved, **options)
    return saved.getvalue()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return saved.getvalue()
