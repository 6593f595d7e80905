"""Training a version. A request gives it its number and queues a job; a worker fits it."""

from dataclasses import asdict
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, insert, select, update

from app.core.learner import Progress
from app.core.serving.model import Model, Profile
from app.core.table import Table
from app.core.training import ColumnUse, Trained, TrainingSpec, check_spec, review_columns, train
from app.schemas.training import Cutoffs, DatasetSnapshot, TrainingRequest, TrainingResult
from app.services import idempotency
from app.services.datasets import catalogue, records
from app.services.idempotency import IdempotencyKey
from app.services.jobs import queue
from app.services.jobs.queue import Attempt
from app.services.keys import Caller
from app.services.models import aliases, artifacts, registry
from app.services.models.derived_fields import parse_derived
from app.store.bulk import insert_if_new
from app.store.database import Database
from app.store.tables import models, versions

# The share of a job's progress that goes to loading the records.
_LOADING = 0.1
# Enough to show which columns say yes or no.
_RECORDS_FOR_TYPES = 1000


class StartedTraining(NamedTuple):
    job_id: int
    version: int


def propose_columns(database: Database, request: TrainingRequest) -> list[ColumnUse]:
    """What training would do with each column, and why. It fits nothing, but reads the whole dataset."""
    table = _load(database, _ready_dataset(database, request.dataset))
    return review_columns(table, _spec(request, table))


def start_training(
    database: Database,
    name: str,
    request: TrainingRequest,
    caller: Caller,
    idempotency_key: str | None = None,
) -> StartedTraining:
    check_spec(request.spec())
    if request.derived:
        _spec(request, _load(database, _ready_dataset(database, request.dataset), _RECORDS_FOR_TYPES))
    with database.write() as connection:
        connection.execute(insert_if_new(connection, models).values(name=name, last_version=0))
        model = connection.execute(select(models).filter_by(name=name).with_for_update(key_share=True)).one()
        number = model.last_version + 1
        if idempotency_key is not None:
            content = orjson.dumps(request.model_dump(), option=orjson.OPT_SORT_KEYS)
            key = idempotency.key_for(caller, idempotency_key, "training", name, content)
            if earlier := _earlier_success(database, connection, key, model.id, number):
                return earlier
        catalogue.lock(connection, request.dataset)
        dataset = catalogue.find_ready(connection, request.dataset)
        snapshot = DatasetSnapshot.of(dataset)
        payload = {"by_admin": caller.may("admin"), "dataset": snapshot.model_dump()}
        job_id = queue.enqueue(connection, "training", payload, caller, dataset.id)
        connection.execute(update(models).filter_by(id=model.id).values(last_version=number))
        connection.execute(
            insert(versions).values(
                model_id=model.id,
                number=number,
                job_id=job_id,
                dataset_id=dataset.id,
                last_position=dataset.last_position,
                request=request.model_dump(),
                erasures=[],
                **caller.authorship(),
            )
        )
    return StartedTraining(job_id, number)


def run_training(attempt: Attempt) -> None:
    with attempt.database.read() as connection:
        row = connection.execute(registry.VERSIONS.where(versions.c.job_id == attempt.job_id)).one()
        version = registry.VersionRow.of(row)
        dataset = catalogue.by_id(connection, version.dataset_id)
    request, columns = version.training_request, dataset.columns
    table = _load(
        attempt.database, dataset, version.last_position, lambda done: attempt.report(done * _LOADING)
    )
    trained = train(
        table, _spec(request, table), lambda done: attempt.report(_LOADING + done * (1 - _LOADING))
    )
    formats = {column.name: column.format for column in columns}
    profile = Profile.of(trained, formats, dataset.id_column)
    packed = artifacts.pack(Model(request.algorithm, trained.learner, profile))
    with attempt.succeed() as connection:
        registry.find_model(connection, version.model, lock=True)
        others_ready = select(versions.c.id).filter_by(model_id=version.model_id)
        is_first = not connection.scalar(others_ready.where(versions.c.artifact_hash.is_not(None)).limit(1))
        ready = {"artifact_hash": packed.hash, "result": _result(trained, profile).model_dump()}
        connection.execute(update(versions).filter_by(id=version.id).values(ready))
        report = {**asdict(trained.report), "dataset": attempt.payload.get("dataset")}
        artifacts.add(connection, version.id, packed, report)
        if is_first and attempt.payload["by_admin"]:
            aliases.crown_first(connection, registry.version_by_id(connection, version.id))


def _ready_dataset(database: Database, name: str) -> catalogue.DatasetRow:
    with database.read() as connection:
        return catalogue.find_ready(connection, name)


def _load(
    database: Database,
    dataset: catalogue.DatasetRow,
    up_to: int | None = None,
    progress: Progress = lambda done: None,
) -> Table:
    last = dataset.last_position if up_to is None else min(up_to, dataset.last_position)
    return records.load_table(database, dataset.id, last, dataset.columns, dataset.id_column, progress)


def _spec(request: TrainingRequest, table: Table) -> TrainingSpec:
    return request.spec(parse_derived(request.derived, table.columns, request.target))


def _earlier_success(
    database: Database, connection: Connection, key: IdempotencyKey, model_id: int, number: int
) -> StartedTraining | None:
    """If there is none, the key is reserved for the version with this number."""
    while not idempotency.reserve(database, connection, [(key, (model_id, number))])[0]:
        if first := idempotency.reserved_for(connection, key):
            same = registry.VERSIONS.where(versions.c.model_id == first[0], versions.c.number == first[1])
            if (version := connection.execute(same).first()) and version.status != "failed":
                return StartedTraining(version.job_id, version.number)
        idempotency.release(connection, key)
    return None


def _result(trained: Trained, profile: Profile) -> TrainingResult:
    policy = trained.suggested_policy
    return TrainingResult(
        target=trained.target,
        preset=trained.preset,
        params=dict(trained.learner.params),
        classes=list(trained.classes),
        bad_labels=trained.bad_labels,
        good_labels=trained.good_labels,
        features=trained.features,
        derived={name: expression.text for name, expression in trained.derived.items()},
        input_fields=[field.name for field in profile.inputs],
        required_fields=[field.name for field in profile.inputs if field.required],
        directions=trained.directions,
        special_codes=trained.special_codes,
        excluded=trained.excluded,
        protected_used=trained.protected_used,
        customer_column=trained.customer_column,
        rows=trained.rows,
        rows_left_out=trained.rows_left_out,
        validation=trained.validation,
        suggested_policy=policy and Cutoffs.model_validate(policy, from_attributes=True),
        warnings=trained.warnings,
    )
