"""Taking one record out of a dataset and out of the versions trained on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import orjson
from sqlalchemy import Connection, delete, select, update

from app.core.serving.forgetting import Lost, forget
from app.core.values import as_text
from app.services.datasets import catalogue, records
from app.services.datasets.catalogue import DatasetRow
from app.services.keys import Caller
from app.services.models import artifacts
from app.services.models.artifacts import Packed
from app.store import tables
from app.store.database import Database
from app.store.types import now

_ERASED_ERROR = {
    "code": "erased",
    "detail": "The job failed. Its message went with an erasure, as it may quote a record.",
}


@dataclass
class Removal:
    """Worked out, and not yet stored. `figures` are the dataset's new ones, if it holds the record."""

    dataset: DatasetRow
    positions: Sequence[int]
    figures: dict[str, Any]
    rebuilt: list[tuple[Any, Packed]]
    lost_values: Sequence[str] = ()

    @property
    def affects_jobs(self) -> bool:
        """A dataset that is still being made may yet come to hold the record."""
        return bool(self.positions) or not self.dataset.last_position

    def store(self, connection: Connection, caller: Caller) -> None:
        own = delete(tables.records).filter_by(dataset_id=self.dataset.id)
        connection.execute(own.where(tables.records.c.position.in_(self.positions)))
        if not self.figures:
            return
        connection.execute(update(tables.datasets).filter_by(id=self.dataset.id).values(self.figures))
        failed = update(tables.jobs).filter_by(dataset_id=self.dataset.id, kind="append", status="failed")
        connection.execute(failed.values(error=_ERASED_ERROR))
        for version, packed in self.rebuilt:
            erasures = [*version.erasures, {"erased_at": now(), "erased_by": caller.name}]
            connection.execute(
                update(tables.versions)
                .filter_by(id=version.id)
                .values(artifact_hash=packed.hash, erasures=erasures)
            )
            connection.execute(
                update(tables.artifacts).filter_by(version_id=version.id).values(content=packed.content)
            )


def prepare_removal(database: Database, dataset: DatasetRow, record_id: str, ready: Sequence[Any]) -> Removal:
    with database.read() as connection:
        found = connection.execute(
            select(tables.records).filter_by(dataset_id=dataset.id, record_id=record_id)
        ).all()
    change = Removal(dataset, [record.position for record in found], {}, [])
    if not (found and (record := min(found)).position <= dataset.last_position):
        return change
    before = catalogue.columns_of(dataset)
    others = (chunk.without(record_id) for chunk in records.read(database, dataset.id, dataset.last_position))
    columns = records.describe({column.name: column.format for column in before}, others)
    lost = {
        new.name: Lost([value] if new.distinct < old.distinct else [], new.min, new.max)
        for old, new, value in zip(before, columns, orjson.loads(record.cells), strict=True)
    }
    quotes = change.lost_values = [as_text(value) for each in lost.values() for value in each.values]
    change.figures = {
        "columns": [column.model_dump() for column in columns],
        "rows": dataset.rows - 1,
        "warnings": [
            each for each in dataset.warnings if not any(quote in each["detail"] for quote in quotes)
        ],
    }
    for version in (version for version in ready if version.last_position >= record.position):
        packed = artifacts.pack(forget(artifacts.load(database, version.id), [record_id], lost))
        if packed.hash != version.artifact_hash:
            change.rebuilt.append((version, packed))
    return change
