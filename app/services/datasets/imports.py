"""Files becoming datasets. A request stores the file and queues a job; a worker reads it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any, BinaryIO, NamedTuple

from sqlalchemy import Connection, insert, update
from sqlalchemy.exc import IntegrityError

from app import importing
from app.core.table import Value
from app.core.values import ColumnFormat
from app.errors import ConflictError, InvalidError, NotFoundError
from app.schemas.datasets import DatasetColumn, FileOptions, ImportOptions
from app.schemas.jobs import JobKind
from app.services.datasets import catalogue, records, uploads
from app.services.jobs import queue
from app.services.jobs.queue import Attempt
from app.services.keys import Caller
from app.store import tables
from app.store.database import Database

# The share of an import's progress that goes to checking the file, before any record is stored.
_CHECKING = 0.4


class Started(NamedTuple):
    job_id: int
    is_new: bool


def digest_of(file: BinaryIO, options: FileOptions) -> str:
    """The same bytes read in the same way have the same digest."""
    return uploads.digest(file, options.model_dump_json(exclude_defaults=True))


def start_import(
    database: Database, name: str, file: BinaryIO, options: ImportOptions, caller: Caller
) -> Started:
    options.for_reader()
    digest = digest_of(file, options)
    catalogue.drop_failed_import(database, name)
    with database.read() as connection, suppress(NotFoundError):
        return _same_again(catalogue.find(connection, name), digest)
    try:
        with uploads.stored(database, file) as upload_id, database.write() as connection:
            job_id = add_dataset(connection, name, digest, "import", options.model_dump(), caller, upload_id)
    except IntegrityError:
        with database.read() as connection:
            return _same_again(catalogue.find(connection, name), digest)
    return Started(job_id, is_new=True)


def add_dataset(
    connection: Connection,
    name: str,
    digest: str,
    kind: JobKind,
    payload: dict[str, Any],
    caller: Caller,
    upload_id: str | None = None,
    sources: Sequence[str] = (),
) -> int:
    """An empty dataset, and the job that fills it."""
    job_id = queue.enqueue(connection, kind, payload, caller, upload_id=upload_id)
    empty = insert(tables.datasets).values(columns=[], skipped=[], warnings=[], rows=0, last_position=0)
    added = empty.values(name=name, job_id=job_id, digest=digest, sources=sources, **caller.authorship())
    dataset_id = connection.scalar(added.returning(tables.datasets.c.id))
    connection.execute(update(tables.jobs).filter_by(id=job_id).values(dataset_id=dataset_id))
    return job_id


def start_append(database: Database, name: str, file: BinaryIO, options: FileOptions, caller: Caller) -> int:
    options.for_reader()
    with database.read() as connection:
        catalogue.find_ready(connection, name)
    with uploads.stored(database, file) as upload_id, database.write() as connection:
        catalogue.lock(connection, name)
        dataset = catalogue.find_ready(connection, name)
        return queue.enqueue(connection, "append", options.model_dump(), caller, dataset.id, upload_id)


def run_import(attempt: Attempt) -> None:
    options = ImportOptions(**attempt.payload)
    with _reading(attempt, options, options.id_column) as file:
        columns = list(map(DatasetColumn.of, file.columns))
        last_position = _store(attempt, file, after=0)
    finish(attempt, columns, file.rows, last_position, id_column=file.id_column, **_notes(file))


def run_append(attempt: Attempt) -> None:
    with attempt.database.read() as connection:
        dataset = catalogue.by_id(connection, attempt.dataset_id)
    known = {column.name: column.format for column in catalogue.columns_of(dataset)}
    with _reading(attempt, FileOptions(**attempt.payload), dataset.id_column, known) as file:
        if (id_index := _id_index(file)) is not None:
            new_ids = {row[id_index] for rows in file.chunks(1000) for row in rows}
            _refuse_taken_ids(records.read(attempt.database, dataset.id, dataset.last_position), new_ids)
        last_position = _store(attempt, file, after=dataset.last_position)
    columns = records.describe(known, records.read(attempt.database, dataset.id, last_position))
    finish(attempt, columns, dataset.rows + file.rows, last_position, **_notes(file))


def finish(
    attempt: Attempt, columns: Sequence[DatasetColumn], rows: int, last_position: int, **changes: Any
) -> None:
    """The one transaction in which the stored records come to exist."""
    changes |= {"columns": [column.model_dump() for column in columns], "rows": rows}
    with attempt.succeed() as connection:
        dataset = update(tables.datasets).filter_by(id=attempt.dataset_id)
        connection.execute(dataset.values(last_position=last_position, **changes))


def roll_back(attempt: Attempt) -> None:
    """Deletes the records that an earlier attempt left unfinished."""
    more = True
    while more:
        with attempt.write() as connection:
            dataset = catalogue.by_id(connection, attempt.dataset_id)
            more = records.delete_some(connection, dataset.id, dataset.last_position, len(dataset.columns))


def _same_again(dataset: catalogue.DatasetRow, digest: str) -> Started:
    if dataset.digest != digest:
        raise ConflictError(
            "dataset_exists",
            f"`{dataset.name}` holds other content, or the same file read with other options. Use a new "
            f"name, or add records with POST /v1/datasets/{dataset.name}/records.",
        )
    return Started(dataset.job_id, is_new=False)


@contextmanager
def _reading(
    attempt: Attempt,
    options: FileOptions,
    id_column: str | None,
    known: dict[str, ColumnFormat] | None = None,
) -> Iterator[importing.Dataset]:
    with (
        uploads.fetched(attempt.database, attempt.upload_id or "") as upload,
        importing.read_dataset(
            upload,
            options.for_reader(),
            uploads.limits(attempt.database),
            id_column=id_column,
            known=known,
            progress=lambda done: attempt.report(done * _CHECKING),
        ) as file,
    ):
        yield file


def _store(attempt: Attempt, file: importing.Dataset, after: int) -> int:
    position = after
    chunks = file.chunks(records.rows_per_transaction(len(file.columns)))
    for position in records.write(attempt, chunks, after, _id_index(file)):
        attempt.report(_CHECKING + (1 - _CHECKING) * (position - after) / file.rows)
    return position


def _id_index(file: importing.Dataset) -> int | None:
    return next((index for index, info in enumerate(file.columns) if info.name == file.id_column), None)


def _refuse_taken_ids(stored: Iterable[records.Chunk], new_ids: set[Value]) -> None:
    for chunk in stored:
        if taken := new_ids.intersection(chunk.ids):
            raise InvalidError(
                "duplicate_id",
                f"The dataset already has a record with the id `{min(map(str, taken))}`, so nothing was "
                "added. Remove it from the file, or erase the stored record first.",
            )


def _notes(file: importing.Dataset) -> dict[str, Any]:
    return {"skipped": list(map(asdict, file.skipped)), "warnings": list(map(asdict, file.warnings))}
