"""Looking up, listing and deleting datasets."""

from typing import Any

import orjson
from sqlalchemy import Connection, Row, delete, select, update

from app.errors import ConflictError, NotFoundError
from app.schemas.common import Page, PageQuery
from app.schemas.datasets import Dataset, DatasetColumn, Record
from app.services.datasets import records, uploads
from app.services.jobs.queue import STATE
from app.services.paging import page_of
from app.store import tables
from app.store.bulk import keep_index_order
from app.store.database import Database
from app.store.tables import datasets, jobs, models, versions

DatasetRow = Row[*tuple[Any, ...]]

# No name that a user can give starts with this.
_DELETED = "~"
_WITH_STATE = select(datasets, *STATE).join(jobs, jobs.c.id == datasets.c.job_id)


def find(connection: Connection, name: str) -> DatasetRow:
    row = connection.execute(_WITH_STATE.where(datasets.c.name == name)).first()
    if row is None:
        raise NotFoundError(
            "dataset_not_found", f"There is no dataset `{name}`. Upload it with PUT /v1/datasets/{name}."
        )
    return row


def find_ready(connection: Connection, name: str) -> DatasetRow:
    row = find(connection, name)
    if row.status != "ready":
        raise ConflictError("dataset_not_ready", f"The import of `{name}` is {row.status}, not ready.")
    return row


def lock(connection: Connection, name: str) -> None:
    connection.execute(select(datasets.c.id).filter_by(name=name).with_for_update())


def by_id(connection: Connection, dataset_id: int) -> DatasetRow:
    return connection.execute(_WITH_STATE.where(datasets.c.id == dataset_id)).one()


def columns_of(dataset: DatasetRow) -> list[DatasetColumn]:
    return [DatasetColumn(**column) for column in dataset.columns]


def get_dataset(database: Database, name: str) -> Dataset:
    with database.read() as connection:
        return _show(find(connection, name))


def list_datasets(database: Database, query: PageQuery) -> Page[Dataset]:
    with database.read() as connection:
        return page_of(
            connection, _WITH_STATE.where(datasets.c.name < _DELETED), datasets.c.name, query, _show
        )


def list_records(database: Database, name: str, query: PageQuery) -> Page[Record]:
    with database.read() as connection:
        dataset = find_ready(connection, name)
        names = [column["name"] for column in dataset.columns]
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
    clear_deleted(database)


def drop_failed_import(database: Database, name: str) -> None:
    """So that a refused file leaves nothing behind, and its name is free."""
    with database.read() as connection:
        failed = connection.execute(
            _WITH_STATE.where(datasets.c.name == name, jobs.c.status == "failed")
        ).first()
    if failed:
        with database.write() as connection:
            _hide(connection, failed.id)
        clear_deleted(database)


def clear_deleted(database: Database) -> None:
    """A dataset is hidden at once and its records are removed by degrees, so that scoring is not held up."""
    with database.read() as connection:
        hidden = connection.execute(select(datasets).where(datasets.c.name > _DELETED)).all()
    uploads.discard_spent(database)
    for dataset in hidden:
        more = True
        while more:
            with database.write() as connection:
                if not (more := records.delete_some(connection, dataset.id, 0, len(dataset.columns))):
                    connection.execute(delete(datasets).filter_by(id=dataset.id))
                    connection.execute(delete(jobs).filter_by(dataset_id=dataset.id))


def _hide(connection: Connection, dataset_id: int) -> None:
    connection.execute(update(datasets).filter_by(id=dataset_id).values(name=f"{_DELETED}{dataset_id}"))
    connection.execute(delete(versions).filter_by(dataset_id=dataset_id))
    stopped = {"code": "dataset_deleted", "detail": "The dataset was deleted."}
    connection.execute(update(jobs).filter_by(dataset_id=dataset_id).values(status="failed", error=stopped))


def _show(row: DatasetRow) -> Dataset:
    return Dataset(**row._asdict())
