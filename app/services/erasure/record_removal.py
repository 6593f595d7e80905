"""Taking one record out of a dataset and out of the versions trained on it."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, select, update

from app.core.serving.forgetting import Lost, forget
from app.core.table import Row
from app.core.values import as_text
from app.importing import ValueCounts, value_key
from app.services.datasets import records, value_index
from app.services.datasets.catalogue import DatasetRow
from app.services.datasets.value_index import StaleIndexError, ValueIndex
from app.services.keys import Caller
from app.services.models import artifacts
from app.services.models.artifacts import Replacement
from app.store import tables
from app.store.database import Database
from app.store.types import now

_ERASED_ERROR = {
    "code": "erased",
    "detail": "The job failed. Its message went with an erasure, as it may quote a record.",
}
_MAX_POSITION_DIGITS = 9


class ReadyVersion(NamedTuple):
    """What an erasure needs of a version that has a model."""

    id: int
    last_position: int
    artifact_hash: str
    erasures: list[dict[str, Any]]


class Target(NamedTuple):
    """A dataset that may hold the person, its id for them, and the versions trained on it."""

    dataset: DatasetRow
    record_id: str
    versions: list[ReadyVersion]

    @classmethod
    def of(cls, connection: Connection, dataset: DatasetRow, record_id: str) -> "Target":
        versions = tables.versions
        ready = select(*versions.c[ReadyVersion._fields]).filter_by(dataset_id=dataset.id).order_by("id")
        found = connection.execute(ready.where(versions.c.artifact_hash.is_not(None)))
        # A running job's progress is no change to the dataset.
        steady = dataset.model_copy(update={"status": "ready", "progress": 1.0, "error": None})
        return cls(steady, record_id, [ReadyVersion(*each) for each in found])


@dataclass
class Removal:
    """A record's removal, worked out and not yet stored."""

    dataset: DatasetRow
    # Where the record is, also among those that an unfinished job has written.
    positions: list[int]
    # The rest is set if the record exists: the dataset's new figures and index, and the changed models.
    figures: dict[str, Any] = field(default_factory=dict)
    index: ValueIndex | None = None
    rebuilt: list[tuple[ReadyVersion, Replacement]] = field(default_factory=list)

    @property
    def affects_jobs(self) -> bool:
        """True also of a dataset that is still being made, as it may yet come to hold the record."""
        return bool(self.positions) or not self.dataset.last_position

    def store(self, connection: Connection, caller: Caller) -> None:
        """The caller has restarted the jobs that this affects."""
        if not self.affects_jobs:
            return
        dataset_id = self.dataset.id
        own = delete(tables.records).filter_by(dataset_id=dataset_id)
        connection.execute(own.where(tables.records.c.position.in_(self.positions)))
        if self.index:
            self.index.insert(connection, self.index.take_new_pages())
            self.index.store(connection)
            connection.execute(update(tables.datasets).filter_by(id=dataset_id).values(self.figures))
            failed = update(tables.jobs).filter_by(dataset_id=dataset_id, kind="append", status="failed")
            connection.execute(failed.values(error=_ERASED_ERROR))
        value_index.delete_pages(connection, dataset_id, value_index.unlisted_pages(connection, dataset_id))
        for version, replacement in self.rebuilt:
            erasures = [*version.erasures, {"erased_at": now(), "erased_by": caller.name}]
            connection.execute(update(tables.versions).filter_by(id=version.id).values(erasures=erasures))
            artifacts.replace(connection, version.id, replacement)


def prepare_removal(database: Database, target: Target) -> Removal:
    """Does the slow part: it rebuilds the models that change, and stages them."""
    dataset, record_id, stored = target.dataset, target.record_id, tables.records
    unfinished = select(stored.c.position).filter_by(dataset_id=dataset.id, record_id=record_id)
    with database.read() as connection:
        pending = connection.scalars(unfinished.where(stored.c.position > dataset.last_position))
        removal = Removal(dataset, list(pending))
        index = ValueIndex.load(connection, dataset.id)
        if (found := _find(connection, dataset, index, record_id)) is None:
            return removal
        position, record = found
        removal.positions.append(position)
        removal.index = index
        removal.figures, lost = _count_out(connection, dataset, index, position, record)
    for version in (version for version in target.versions if version.last_position >= position):
        if replacement := artifacts.changed(
            database, version.id, lambda model: forget(model, [record_id], lost)
        ):
            artifacts.stage(database, version.id, version.artifact_hash, replacement)
            removal.rebuilt.append((version, replacement))
    return removal


def _find(
    connection: Connection, dataset: DatasetRow, index: ValueIndex, record_id: str
) -> tuple[int, Row] | None:
    """The record's position and values."""
    if dataset.id_index is not None:
        key = value_key("text", record_id)
        position = index.look_up(connection, dataset.id_index, [key]).get(key, 0)
    else:
        position = int(record_id) if record_id.isdecimal() and len(record_id) <= _MAX_POSITION_DIGITS else 0
        if str(position) != record_id:
            return None
    if not 0 < position <= dataset.last_position:
        return None
    record = records.at(connection, dataset.id, position)
    if record is None and dataset.id_index is not None:
        raise StaleIndexError
    return None if record is None else (position, record)


def _count_out(
    connection: Connection, dataset: DatasetRow, index: ValueIndex, position: int, record: Row
) -> tuple[dict[str, Any], dict[str, Lost]]:
    """Takes the record out of the index. Gives the dataset's new figures, and what each column has lost."""
    columns, lost = [], {}
    for at, (old, value) in enumerate(zip(dataset.columns, record, strict=True)):
        if value is None:
            change = ValueCounts(-1, [], [])
        else:
            change = ValueCounts(
                0, [value_key(old.type, value)], [-position if at == dataset.id_index else -1]
            )
        new = index.add(connection, at, old, change)
        columns.append(new.model_dump())
        lost[new.name] = Lost([value] if new.distinct < old.distinct else [], new.min, new.max)
    quotes = [as_text(value) for each in lost.values() for value in each.values]
    warnings = [
        asdict(each) for each in dataset.warnings if not any(quote in each.detail for quote in quotes)
    ]
    return {"columns": columns, "rows": dataset.rows - 1, "warnings": warnings}, lost
