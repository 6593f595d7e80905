"""Files becoming datasets. A request stores the file and queues a job; a worker reads it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple

from pydantic import BaseModel
from sqlalchemy import Connection, insert, update
from sqlalchemy.exc import IntegrityError

from app import importing
from app.core.values import ColumnFormat
from app.errors import ConflictError, NotFoundError
from app.schemas.datasets import FileOptions, ImportOptions
from app.schemas.jobs import JobKind
from app.services.datasets import catalogue, records, uploads
from app.services.datasets.addition import Addition
from app.services.jobs import queue
from app.services.jobs.queue import Attempt
from app.services.keys import Caller
from app.store import tables
from app.store.database import Database

# The share of an import's progress that goes to checking the file, before any record is stored.
_CHECKING = 0.4


class StartedImport(NamedTuple):
    """The job that imports a file, and whether this request made it."""

    job_id: int
    is_new: bool


def digest_of(file: BinaryIO, options: FileOptions) -> str:
    """A hash that is the same for the same bytes read in the same way."""
    return uploads.digest(file, options.model_dump_json(exclude_defaults=True))


def start_import(
    database: Database, name: str, file: BinaryIO, options: ImportOptions, caller: Caller
) -> StartedImport:
    options.for_reader()
    digest = digest_of(file, options)
    catalogue.drop_failed_import(database, name)
    with database.read() as connection, suppress(NotFoundError):
        return _same_again(catalogue.find(connection, name), digest)
    try:
        with uploads.stored(database, file) as upload_id, database.write() as connection:
            job_id = add_dataset(connection, name, digest, "import", options, caller, upload_id)
    except IntegrityError:
        with database.read() as connection:
            return _same_again(catalogue.find(connection, name), digest)
    return StartedImport(job_id, is_new=True)


def add_dataset(
    connection: Connection,
    name: str,
    digest: str,
    kind: JobKind,
    payload: BaseModel,
    caller: Caller,
    upload_id: str | None = None,
    sources: Sequence[str] = (),
) -> int:
    """Adds an empty dataset and the job that fills it. Gives the job's id."""
    job_id = queue.enqueue(connection, kind, payload.model_dump(), caller, upload_id=upload_id)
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
        formats = {column.name: column.format for column in file.columns}
        addition = Addition.to_new_dataset(attempt, formats, file.id_column)
        _add_file(attempt, file, addition)


def run_append(attempt: Attempt) -> None:
    addition = Addition.to_stored_dataset(attempt)
    with _reading(attempt, FileOptions(**attempt.payload), addition.id_column, addition.formats) as file:
        addition.refuse_taken_ids(file)
        _add_file(attempt, file, addition)


def _same_again(dataset: catalogue.DatasetRow, digest: str) -> StartedImport:
    if dataset.digest != digest:
        raise ConflictError(
            "dataset_exists",
            f"`{dataset.name}` holds other content, or the same file read with other options. Use a new "
            f"name, or add records with POST /v1/datasets/{dataset.name}/records.",
        )
    return StartedImport(dataset.job_id, is_new=False)


@contextmanager
def _reading(
    attempt: Attempt,
    options: FileOptions,
    id_column: str | None,
    known: dict[str, ColumnFormat] | None = None,
) -> Iterator[importing.TypedTable]:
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


def _add_file(attempt: Attempt, file: importing.TypedTable, addition: Addition) -> None:
    for rows in file.chunks(records.rows_per_transaction(len(file.columns))):
        addition.write(rows)
        attempt.report(_CHECKING + (1 - _CHECKING) * addition.rows / file.rows)
    addition.finish(file.value_counts(), file.skipped, file.warnings)
