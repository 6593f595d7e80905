"""A dataset's records, read and deleted in short transactions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, delete, func, select

from app.core.learner import Progress
from app.core.table import Column, Table, Value
from app.core.values import category_key
from app.schemas.datasets import DatasetColumn
from app.store.database import Database
from app.store.tables import records

# Scoring waits for each transaction on SQLite, so one holds about this many cells.
_CELLS_PER_TRANSACTION = 40_000
_ROWS_PER_READ = 2000


class Chunk(NamedTuple):
    """Some records, in order."""

    ids: Sequence[str]
    rows: list[list[Value]]


def rows_per_transaction(columns: int) -> int:
    return max(_CELLS_PER_TRANSACTION // max(columns, 20), 1)


def read(database: Database, dataset_id: int, last_position: int) -> Iterator[Chunk]:
    """The records up to a position."""
    chosen = select(records.c.record_id, records.c.cells).filter_by(dataset_id=dataset_id)
    for start in range(0, last_position, _ROWS_PER_READ):
        span = records.c.position.between(start + 1, min(start + _ROWS_PER_READ, last_position))
        with database.read() as connection:
            found = connection.execute(chosen.where(span).order_by(records.c.position)).all()
        if found:
            ids, cells = zip(*found, strict=True)
            yield Chunk(ids, orjson.loads(f"[{','.join(cells)}]"))


def at(connection: Connection, dataset_id: int, position: int) -> list[Value] | None:
    """The values of the record at that position."""
    cells = connection.scalar(select(records.c.cells).filter_by(dataset_id=dataset_id, position=position))
    return None if cells is None else orjson.loads(cells)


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
    """The records up to a position, by column, as training takes them."""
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
    """The values, with each category under its commonest spelling."""
    counts = Counter(values)
    alike = defaultdict(list)
    for value in sorted(counts.keys() - {None}, key=lambda value: (-counts[value], value)):
        alike[category_key(value)].append(value)
    commonest = {value: spellings[0] for spellings in alike.values() for value in spellings[1:]}
    return list(map(commonest.get, values, values)) if commonest else values
