"""A dataset's records, read and written in short transactions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, delete, func, select

from app.core.learner import Progress
from app.core.table import Column, Table, Value
from app.core.values import ColumnFormat, category_key
from app.importing import count_columns
from app.importing.columns import summary
from app.schemas.datasets import DatasetColumn
from app.services.jobs.queue import Attempt
from app.store.bulk import insert_rows
from app.store.database import Database
from app.store.tables import records

# Scoring waits for each transaction on SQLite, so one holds about this many cells.
_CELLS_PER_TRANSACTION = 40_000
_ROWS_PER_READ = 2000


class Chunk(NamedTuple):
    ids: Sequence[str]
    rows: list[list[Value]]

    def without(self, record_id: str) -> "Chunk":
        if record_id in self.ids:
            at = self.ids.index(record_id)
            return Chunk([*self.ids[:at], *self.ids[at + 1 :]], self.rows[:at] + self.rows[at + 1 :])
        return self


def rows_per_transaction(columns: int) -> int:
    return max(_CELLS_PER_TRANSACTION // max(columns, 20), 1)


def read(database: Database, dataset_id: int, last_position: int) -> Iterator[Chunk]:
    chosen = select(records.c.record_id, records.c.cells).filter_by(dataset_id=dataset_id)
    for start in range(0, last_position, _ROWS_PER_READ):
        span = records.c.position.between(start + 1, min(start + _ROWS_PER_READ, last_position))
        with database.read() as connection:
            found = connection.execute(chosen.where(span).order_by(records.c.position)).all()
        if found:
            ids, cells = zip(*found, strict=True)
            yield Chunk(ids, orjson.loads(f"[{','.join(cells)}]"))


def describe(formats: Mapping[str, ColumnFormat], chunks: Iterable[Chunk]) -> list[DatasetColumn]:
    counts = count_columns([format.type for format in formats.values()], (chunk.rows for chunk in chunks))
    return list(map(DatasetColumn.of, map(summary.describe, formats, formats.values(), counts)))


def write(
    attempt: Attempt, chunks: Iterable[Sequence[Sequence[Value]]], after: int, id_index: int | None
) -> Iterator[int]:
    """Adds records that do not exist until the dataset's last position covers them. Yields that position."""
    for rows in chunks:
        added = [
            (
                attempt.dataset_id,
                position,
                str(position) if id_index is None else row[id_index],
                orjson.dumps(row).decode(),
            )
            for position, row in enumerate(rows, after + 1)
        ]
        with attempt.write() as connection:
            insert_rows(connection, records, ("dataset_id", "position", "record_id", "cells"), added)
        after += len(rows)
        yield after


def delete_some(connection: Connection, dataset_id: int, after: int, columns: int) -> bool:
    """Deletes one transaction's worth of the records past a position. False if there were none."""
    beyond = (records.c.dataset_id == dataset_id, records.c.position > after)
    last = connection.scalar(select(func.max(records.c.position)).where(*beyond))
    if last is not None:
        tail = records.c.position > max(after, last - rows_per_transaction(columns))
        connection.execute(delete(records).where(beyond[0], tail))
    return last is not None


def load_table(
    database: Database,
    dataset_id: int,
    last_position: int,
    columns: Sequence[DatasetColumn],
    id_column: str | None,
    progress: Progress,
) -> Table:
    ids: list[str] = []
    values: list[list[Value]] = [[] for _ in columns]
    # Equal categories share one string, which saves most of their memory.
    shared: dict[Value, Value] = {}
    for chunk in read(database, dataset_id, last_position):
        ids += chunk.ids
        for column, held, cells in zip(columns, values, zip(*chunk.rows, strict=True), strict=True):
            held += map(shared.setdefault, cells, cells) if column.type in ("category", "date") else cells
        progress(len(ids) / last_position)
    loaded = [
        Column(column.name, column.type, _under_one_spelling(held) if column.type == "category" else held)
        for column, held in zip(columns, values, strict=True)
    ]
    return Table(ids, loaded, id_column)


def _under_one_spelling(values: list[Value]) -> list[Value]:
    counts = Counter(values)
    alike = defaultdict(list)
    for value in sorted(counts.keys() - {None}, key=lambda value: (-counts[value], value)):
        alike[category_key(value)].append(value)
    commonest = {value: spellings[0] for spellings in alike.values() for value in spellings[1:]}
    return list(map(commonest.get, values, values)) if commonest else values
