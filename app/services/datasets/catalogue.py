"""Looking up, listing and deleting datasets."""

from collections.abc import Sequence

import orjson
from sqlalchemy import Connection, delete, select, update

from app.core.chunks import in_chunks
from app.errors import ConflictError, NotFoundError
from app.schemas.common import Page, PageQuery
from app.schemas.datasets import Dataset, Record
from app.services.datasets import records, uploads, value_index
from app.services.jobs.queue import STATE
from app.services.paging import page_of
from app.store import tables
from app.store.bulk import keep_index_order
from app.store.database import Database
from app.store.purging import purge
from app.store.tables import datasets, jobs, models, versions


class DatasetRow(Dataset):
    """A stored dataset, with the state of the job that makes it. `store/tables.py` explains the fields."""

    id: int
    job_id: int
    digest: str
    sources: list[str]
    last_position: int

    @property
    def id_index(self) -> int | None:
        """The place of the id column."""
        return next((at for at, column in enumerate(self.columns) if column.name == self.id_column), None)


# No name that a user can give starts with this.
_DELETED = "~"
NOT_DELETED = datasets.c.name < _DELETED
# All in a dataset's own row that can quote a record.
_EMPTIED: dict[str, object] = {"value_index": None, "columns": [], "warnings": [], "skipped": []}
_FIELDS = [column for column in datasets.c if column.name in DatasetRow.model_fields]
_WITH_STATE = select(*_FIELDS, *STATE).join(jobs, jobs.c.id == datasets.c.job_id)


def find(connection: Connection, name: str) -> DatasetRow:
    row = connection.execute(_WITH_STATE.where(datasets.c.name == name)).first()
    if row is None:
        raise NotFoundError(
            "dataset_not_found", f"There is no dataset `{name}`. Upload it with PUT /v1/datasets/{name}."
        )
    return DatasetRow(**row._asdict())


def find_ready(connection: Connection, name: str) -> DatasetRow:
    row = find(connection, name)
    if row.status != "ready":
        raise ConflictError("dataset_not_ready", f"The import of `{name}` is {row.status}, not ready.")
    return row


def lock(connection: Connection, name: str) -> None:
    connection.execute(select(datasets.c.id).filter_by(name=name).with_for_update())


def by_id(connection: Connection, dataset_id: int) -> DatasetRow:
    return DatasetRow(**connection.execute(_WITH_STATE.where(datasets.c.id == dataset_id)).one()._asdict())


def get_dataset(database: Database, name: str) -> Dataset:
    with database.read() as connection:
        return Dataset(**vars(find(connection, name)))


def list_datasets(database: Database, query: PageQuery) -> Page[Dataset]:
    with database.read() as connection:
        return page_of(
            connection,
            _WITH_STATE.where(NOT_DELETED),
            datasets.c.name,
            query,
            lambda row: Dataset(**row._asdict()),
        )


def list_records(database: Database, name: str, query: PageQuery) -> Page[Record]:
    with database.read() as connection:
        dataset = find_ready(connection, name)
        names = [column.name for column in dataset.columns]
        position = tables.records.c.position
        keep_index_order(connection)
        return page_of(
            connection,
            select(tables.records).filter_by(dataset_id=dataset.id).where(position <= dataset.last_position),
            position,
            query,
            lambda row: Record(
                id=row.record_id, values=dict(zip(names, orjson.loads(row.cells), strict=True))
            ),
        )


def delete_dataset(database: Database, name: str) -> None:
    """Hides it at once, and frees its name. `clear_deleted` does the rest."""
    with database.write() as connection:
        lock(connection, name)
        dataset = find(connection, name)
        users = select(models.c.name, versions.c.number).select_from(versions.join(models).join(jobs))
        users = users.where(versions.c.dataset_id == dataset.id, jobs.c.status != "failed")
        if user := connection.execute(users).first():
            raise ConflictError(
                "dataset_in_use",
                f"Version {user.number} of `{user.name}` was trained on `{name}`. Delete its versions first.",
            )
        _hide(connection, dataset.id)


def drop_failed_import(database: Database, name: str) -> None:
    """Deletes the dataset if its import failed, so that it leaves nothing behind and its name is free."""
    with database.read() as connection:
        failed = connection.execute(
            _WITH_STATE.where(datasets.c.name == name, jobs.c.status == "failed")
        ).first()
    if failed:
        with database.write() as connection:
            _hide(connection, failed.id)
        uploads.discard_spent(database)
        _empty(database, failed.id)
        _drop(database, [failed.id])


def clear_deleted(database: Database) -> bool:
    """Removes the hidden datasets, and leaves no byte of them. False if there were none."""
    with database.read() as connection:
        hidden = connection.scalars(select(datasets.c.id).where(~NOT_DELETED)).all()
    uploads.discard_spent(database)
    for dataset_id in hidden:
        _empty(database, dataset_id)
    if hidden:
        # Their rows go last: while those stand, a purge that was cut short is done again.
        purge(database)
        _drop(database, hidden)
    return bool(hidden)


def _empty(database: Database, dataset_id: int) -> None:
    """Removes a hidden dataset's content by degrees, so that scoring is not held up."""
    with database.write() as connection:
        columns = connection.scalar(select(datasets.c.columns).filter_by(id=dataset_id)) or []
        connection.execute(update(datasets).filter_by(id=dataset_id).values(_EMPTIED))
        page_ids = value_index.unlisted_pages(connection, dataset_id)
    for some in in_chunks(page_ids, value_index.PAGES_PER_TRANSACTION):
        with database.write() as connection:
            value_index.delete_pages(connection, dataset_id, some)
    more = True
    while more:
        with database.write() as connection:
            more = records.delete_some(connection, dataset_id, 0, len(columns))


def _drop(database: Database, dataset_ids: Sequence[int]) -> None:
    with database.write() as connection:
        connection.execute(delete(datasets).where(datasets.c.id.in_(dataset_ids)))
        connection.execute(delete(jobs).where(jobs.c.dataset_id.in_(dataset_ids)))


def _hide(connection: Connection, dataset_id: int) -> None:
    connection.execute(update(datasets).filter_by(id=dataset_id).values(name=f"{_DELETED}{dataset_id}"))
    connection.execute(delete(versions).filter_by(dataset_id=dataset_id))
    stopped = {"code": "dataset_deleted", "detail": "The dataset was deleted."}
    connection.execute(update(jobs).filter_by(dataset_id=dataset_id).values(status="failed", error=stopped))
