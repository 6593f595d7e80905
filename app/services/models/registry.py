"""Looking up, listing and deleting models and their versions."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, Row, delete, exists, select
from sqlalchemy.exc import IntegrityError

from app.errors import ConflictError, NotFoundError
from app.schemas.common import Page, PageQuery
from app.schemas.jobs import Status
from app.schemas.registry import ModelSummary
from app.schemas.training import TrainingRequest, TrainingResult, Version, VersionReport
from app.services.jobs.queue import STATE
from app.services.models import alias_changes
from app.services.paging import page_of
from app.store import tables
from app.store.database import Database
from app.store.tables import artifacts, datasets, jobs, models, versions


@dataclass(frozen=True)
class VersionRow:
    """A row of `versions`, with the state of its job and the names of its model and dataset."""

    id: int
    model_id: int
    model: str
    number: int
    job_id: int
    status: Status
    progress: float
    error: dict[str, Any] | None
    dataset_id: int
    dataset: str
    dataset_digest: str
    last_position: int
    # As they are stored. `training_request` and `trained` are their typed forms.
    request: dict[str, Any]
    result: Any
    # None until it is ready.
    artifact_hash: str | None
    erasures: list[dict[str, str]]
    created_at: datetime
    created_by: str

    @classmethod
    def of(cls, row: Row[*tuple[Any, ...]]) -> "VersionRow":
        return cls(**row._asdict())

    @cached_property
    def training_request(self) -> TrainingRequest:
        return TrainingRequest(**self.request)

    @cached_property
    def trained(self) -> TrainingResult:
        """Only a version that is ready has one."""
        return TrainingResult(**self.result)


VERSIONS = (
    select(
        versions,
        *STATE,
        models.c.name.label("model"),
        datasets.c.name.label("dataset"),
        datasets.c.digest.label("dataset_digest"),
    )
    .join(models, models.c.id == versions.c.model_id)
    .join(jobs, jobs.c.id == versions.c.job_id)
    .join(datasets, datasets.c.id == versions.c.dataset_id)
)
_MODELS = select(models).where(exists().where(versions.c.model_id == models.c.id))
_REPORT = TypeAdapter(VersionReport)


def find_model(connection: Connection, name: str, lock: bool = False) -> int:
    """Whatever changes a model's aliases or versions takes its lock first."""
    wanted = _MODELS.where(models.c.name == name)
    row = connection.execute(wanted.with_for_update(key_share=True) if lock else wanted).first()
    if row is None:
        raise NotFoundError(
            "model_not_found", f"There is no model `{name}`. Train it with POST /v1/models/{name}/versions."
        )
    model_id: int = row.id
    return model_id


def find_version(connection: Connection, name: str, number: int) -> VersionRow:
    row = connection.execute(VERSIONS.where(models.c.name == name, versions.c.number == number)).first()
    if row is None:
        find_model(connection, name)
        raise NotFoundError("version_not_found", f"`{name}` has no version {number}.")
    return VersionRow.of(row)


def find_ready(connection: Connection, name: str, number: int) -> VersionRow:
    row = find_version(connection, name, number)
    if row.status != "ready":
        raise ConflictError("version_not_ready", f"Version {number} of `{name}` is {row.status}, not ready.")
    return row


def version_by_id(connection: Connection, version_id: int) -> VersionRow:
    if row := connection.execute(VERSIONS.where(versions.c.id == version_id)).first():
        return VersionRow.of(row)
    raise NotFoundError("version_not_found", "This version has been deleted.")


def ready_versions(connection: Connection, model_id: int) -> list[VersionRow]:
    ready = VERSIONS.where(versions.c.model_id == model_id, versions.c.artifact_hash.is_not(None))
    return list(map(VersionRow.of, connection.execute(ready.order_by(versions.c.number))))


def get_model(database: Database, name: str) -> ModelSummary:
    with database.read() as connection:
        return _summary(connection, find_model(connection, name), name)


def list_models(database: Database, query: PageQuery) -> Page[ModelSummary]:
    with database.read() as connection:
        return page_of(
            connection, _MODELS, models.c.name, query, lambda row: _summary(connection, row.id, row.name)
        )


def get_version(database: Database, name: str, number: int) -> Version:
    with database.read() as connection:
        row = find_version(connection, name, number)
        return _show(row, _alias_versions(connection, row.model_id))


def list_versions(database: Database, name: str, query: PageQuery) -> Page[Version]:
    with database.read() as connection:
        model_id = find_model(connection, name)
        aliases = _alias_versions(connection, model_id)
        own = VERSIONS.where(versions.c.model_id == model_id)
        return page_of(
            connection, own, versions.c.number, query, lambda row: _show(VersionRow.of(row), aliases)
        )


def get_report(database: Database, name: str, number: int) -> VersionReport:
    with database.read() as connection:
        row = find_ready(connection, name, number)
        report = connection.execute(select(artifacts.c.report).filter_by(version_id=row.id)).scalar_one()
    return _REPORT.validate_python({**row.result, **report, "model": name, "version": number})


def delete_version(database: Database, name: str, number: int) -> None:
    with database.write() as connection:
        aliases = _alias_versions(connection, find_model(connection, name, lock=True))
        if live := [alias for alias, version in aliases.items() if version == number]:
            raise ConflictError(
                "version_in_use", f"Version {number} is live as `{live[0]}`. Move or remove that alias first."
            )
        _delete(connection, find_version(connection, name, number))


def delete_model(database: Database, name: str) -> None:
    with database.write() as connection:
        model_id = find_model(connection, name, lock=True)
        for version in connection.execute(VERSIONS.where(versions.c.model_id == model_id)).all():
            _delete(connection, VersionRow.of(version))
        connection.execute(delete(tables.alias_changes).filter_by(model_id=model_id))


def _delete(connection: Connection, version: VersionRow) -> None:
    connection.execute(select(jobs.c.id).filter_by(id=version.job_id).with_for_update())
    connection.execute(delete(artifacts).filter_by(version_id=version.id))
    try:
        connection.execute(delete(versions).filter_by(id=version.id))
    except IntegrityError:
        raise ConflictError(
            "version_in_use",
            f"Version {version.number} has logged predictions, which could not be explained without it.",
        ) from None
    connection.execute(delete(jobs).filter_by(id=version.job_id))


def _alias_versions(connection: Connection, model_id: int) -> dict[str, int]:
    return {
        change.alias: change.version for change in alias_changes.live(connection, model_id) if change.version
    }


def _summary(connection: Connection, model_id: int, name: str) -> ModelSummary:
    numbers = connection.scalars(select(versions.c.number).filter_by(model_id=model_id)).all()
    days = connection.scalar(select(models.c.retain_days).filter_by(id=model_id))
    return ModelSummary(
        name=name, versions=sorted(numbers), aliases=_alias_versions(connection, model_id), retain_days=days
    )


def _show(row: VersionRow, aliases: dict[str, int]) -> Version:
    asked = {**row.request, "features": []}
    own_aliases = [alias for alias, version in aliases.items() if version == row.number]
    return Version(**asked | vars(row) | (row.result or {}), version=row.number, aliases=own_aliases)
