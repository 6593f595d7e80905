"""A job adding records to a dataset: they are stored in short transactions, and come to exist in one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import islice, repeat
from operator import itemgetter
from typing import Any

import orjson
from sqlalchemy import update

from app.core.chunks import in_chunks
from app.core.table import Row, Value
from app.core.values import ColumnFormat
from app.errors import InvalidError
from app.importing import ColumnInfo, FileWarning, Skipped, TypedTable, ValueCounts
from app.schemas.datasets import DatasetColumn
from app.services.datasets import catalogue, records, value_index
from app.services.datasets.catalogue import DatasetRow
from app.services.datasets.value_index import PAGES_PER_TRANSACTION, StaleIndexError, ValueIndex
from app.services.jobs.queue import Attempt
from app.store import tables
from app.store.bulk import insert_rows

_RECORD_COLUMNS = ("dataset_id", "position", "record_id", "cells")


class Addition:
    """`write` the records, and then `finish`."""

    def __init__(self, attempt: Attempt, dataset: DatasetRow, index: ValueIndex) -> None:
        self.id_column = dataset.id_column
        self.formats = {column.name: column.format for column in dataset.columns}
        # How many records have been written, and where the dataset has an id column, each one's position.
        self.rows = 0
        self.positions: dict[Any, int] = {}
        self._attempt = attempt
        self._dataset = dataset
        self._index = index

    @classmethod
    def to_new_dataset(
        cls, attempt: Attempt, formats: Mapping[str, ColumnFormat], id_column: str | None
    ) -> "Addition":
        columns = [DatasetColumn.of(ColumnInfo(name, format, 0, 0)) for name, format in formats.items()]
        with attempt.database.read() as connection:
            dataset = catalogue.by_id(connection, attempt.dataset_id)
        dataset = dataset.model_copy(update={"columns": columns, "id_column": id_column})
        return cls(attempt, dataset, ValueIndex.empty(dataset.id, len(columns)))

    @classmethod
    def to_stored_dataset(cls, attempt: Attempt) -> "Addition":
        with attempt.database.read() as connection:
            dataset = catalogue.by_id(connection, attempt.dataset_id)
            return cls(attempt, dataset, ValueIndex.load(connection, dataset.id))

    def refuse_taken_ids(self, file: TypedTable) -> None:
        if (at := self._dataset.id_index) is None:
            return
        ids = next(islice(file.value_counts(), at, None))
        with self._attempt.database.read() as connection:
            if not (taken := self._index.look_up(connection, at, ids.keys)):
                return
            if (record := records.at(connection, self._dataset.id, taken[min(taken)])) is None:
                raise StaleIndexError
        raise InvalidError(
            "duplicate_id",
            f"The dataset already has a record with the id `{record[at]}`, so nothing was "
            "added. Remove it from the file, or erase the stored record first.",
        )

    def write(self, rows: Sequence[Row]) -> None:
        """Stores the records in one transaction."""
        first = self._dataset.last_position + self.rows + 1
        positions = range(first, first + len(rows))
        if (at := self._dataset.id_index) is None:
            ids: list[Value] = list(map(str, positions))
        else:
            ids = list(map(itemgetter(at), rows))
            self.positions.update(zip(ids, positions, strict=True))
        cells = map(bytes.decode, map(orjson.dumps, rows))
        added = list(zip(repeat(self._dataset.id), positions, ids, cells))
        with self._attempt.write() as connection:
            insert_rows(connection, tables.records, _RECORD_COLUMNS, added)
        self.rows += len(rows)

    def finish(
        self,
        counts: Iterable[ValueCounts],
        skipped: Sequence[Skipped] = (),
        warnings: Iterable[FileWarning] = (),
    ) -> None:
        """Makes the written records exist, and ends the job. `counts` are their values, column by column."""
        attempt, dataset, index, columns = self._attempt, self._dataset, self._index, []

        def new_pages() -> Iterable[value_index.NewPage]:
            for at, (column, values) in enumerate(zip(dataset.columns, counts, strict=True)):
                if at == dataset.id_index:
                    values = value_index.with_positions(values, self.positions)
                with attempt.database.read() as connection:
                    columns.append(index.add(connection, at, column, values).model_dump())
                yield from index.take_new_pages()

        for pages in in_chunks(new_pages(), PAGES_PER_TRANSACTION):
            with attempt.write() as connection:
                index.insert(connection, pages)
        changes = update(tables.datasets).values(
            id_column=dataset.id_column,
            columns=columns,
            rows=dataset.rows + self.rows,
            last_position=dataset.last_position + self.rows,
            skipped=list(map(asdict, skipped)),
            warnings=list(map(asdict, warnings)),
        )
        with attempt.succeed() as connection:
            if not connection.execute(changes.filter_by(id=dataset.id, rows=dataset.rows)).rowcount:
                raise StaleIndexError
            index.store(connection)
        for page_ids in in_chunks(index.replaced, PAGES_PER_TRANSACTION):
            with attempt.database.write() as connection:
                value_index.delete_pages(connection, dataset.id, page_ids)


def roll_back(attempt: Attempt) -> None:
    """Deletes what an earlier attempt left unfinished. Pages go first, so that none outlives its records."""
    with attempt.database.read() as connection:
        unlisted = value_index.unlisted_pages(connection, attempt.dataset_id)
    for page_ids in in_chunks(unlisted, PAGES_PER_TRANSACTION):
        with attempt.write() as connection:
            value_index.delete_pages(connection, attempt.dataset_id, page_ids)
    more = True
    while more:
        with attempt.write() as connection:
            dataset = catalogue.by_id(connection, attempt.dataset_id)
            more = records.delete_some(connection, dataset.id, dataset.last_position, len(dataset.columns))
