"""Erasing a person from datasets, models and the log.

The slow part, rebuilding models, is done first; one short transaction then stores all of it, or starts over
if something changed meanwhile.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, delete, select

from app.core.values import as_text
from app.errors import NotFoundError
from app.runtime.ttl_cache import wait_out_caches
from app.services.audit_log import blocks, ids, index, reading
from app.services.datasets import catalogue
from app.services.datasets.catalogue import DatasetRow
from app.services.datasets.from_log import copied_id, dataset_source, log_source
from app.services.erasure.record_removal import prepare_removal
from app.services.jobs import queue
from app.services.keys import Caller
from app.services.models import registry
from app.services.predictions import queries
from app.store import tables
from app.store.database import Database
from app.store.purging import fragments, purge

# The datasets that may hold the person, each with the id that it would know them by.
Targets = list[tuple[DatasetRow, str]]


def erase_record(database: Database, name: str, record_id: str, caller: Caller) -> None:
    def targets(connection: Connection) -> Targets:
        copies = _copies_of(connection, dataset_source(catalogue.find_ready(connection, name).id), name)
        dataset = catalogue.find_ready(connection, name)
        return [(dataset, record_id), *((copy, copied_id(dataset, record_id)) for copy in copies)]

    with _purging(database, record_id) as erased:
        if not _erase(database, targets, caller, erased):
            raise NotFoundError("record_not_found", f"`{name}` has no record with that id.")


def erase_application(database: Database, name: str, application_id: str, caller: Caller) -> None:
    application_id = as_text(application_id)
    with database.read() as connection:
        registry.find_model(connection, name)
    with _purging(database, application_id) as erased:
        if not _erase_logged(database, name, application_id, None, caller, erased):
            raise NotFoundError("application_not_found", f"`{name}` has no logged application with that id.")


def erase_prediction(database: Database, prediction_id: str, caller: Caller) -> None:
    with database.read() as connection:
        entry = queries.find(connection, prediction_id, caller)
        name = registry.version_by_id(connection, entry.block.version_id).model
    with _purging(database, entry.application_id or "") as erased:
        _erase_logged(database, name, entry.application_id, prediction_id, caller, erased)


@contextmanager
def _purging(database: Database, person_id: str) -> Iterator[set[bytes]]:
    """Gives a set for the erased values. Purges even if nothing is found, to complete a call cut short."""
    erased = {person_id.encode()}
    try:
        yield erased
    finally:
        catalogue.clear_deleted(database)
        purge(database, erased)
    wait_out_caches()


def _erase_logged(
    database: Database,
    name: str,
    application_id: str | None,
    prediction_id: str | None,
    caller: Caller,
    erased: set[bytes],
) -> bool:
    """Of the log, that one prediction or else all of the application's."""

    def targets(connection: Connection) -> Targets:
        copies = _copies_of(connection, log_source(registry.find_model(connection, name, lock=True)))
        return [(copy, application_id) for copy in copies if application_id]

    def leave_tombstones(connection: Connection) -> bool:
        model_id = registry.find_model(connection, name)
        own = reading.Wanted(ids.span(model_id), application_id=application_id)
        found = (
            reading.by_ids(connection, [prediction_id])
            if prediction_id
            else reading.matching(connection, own)
        )
        entries = [entry for entry in found if not entry.erased_at]
        for block, group in groupby(entries, lambda entry: entry.block):
            blocks.leave_tombstones(connection, block, {entry.id for entry in group})
            erased.update(fragments(block.applicants), fragments(block.answers))
        index.forget(connection, model_id, entries)
        if application_id and not any(reading.matching(connection, own)):
            connection.execute(
                delete(tables.outcomes).filter_by(model_id=model_id, application_id=application_id)
            )
        return bool(entries)

    return _erase(database, targets, caller, erased, leave_tombstones)


def _erase(
    database: Database,
    find_targets: Callable[[Connection], Targets],
    caller: Caller,
    erased: set[bytes],
    also: Callable[[Connection], bool] = lambda connection: False,
) -> bool:
    """Whether anything was there to erase."""
    while True:
        with database.read() as connection:
            before = _state(connection, find_targets(connection))
        changes = [
            prepare_removal(database, dataset, record_id, ready) for dataset, record_id, ready in before
        ]
        with database.write() as connection:
            targets = find_targets(connection)
            queue.restart_jobs_on(
                connection, [change.dataset.id for change in changes if change.affects_jobs]
            )
            if _state(connection, targets) == before:
                for change in changes:
                    change.store(connection, caller)
                    erased.update(map(str.encode, change.lost_values))
                return also(connection) or any(change.figures for change in changes)


def _copies_of(connection: Connection, source: str, original: str | None = None) -> list[DatasetRow]:
    """Locks them and the original in one order, as two datasets can each be a copy of the other."""
    listed = connection.execute(select(*tables.datasets.c["id", "name", "sources"]).order_by("id")).all()
    for each in listed:
        if source in each.sources or each.name == original:
            catalogue.lock(connection, each.name)
    return [catalogue.by_id(connection, each.id) for each in listed if source in each.sources]


def _state(connection: Connection, targets: Targets) -> list[tuple[DatasetRow, str, Sequence[Any]]]:
    versions = tables.versions
    ready = select(*versions.c["id", "last_position", "artifact_hash", "erasures"]).order_by("id")
    ready = ready.where(versions.c.artifact_hash.is_not(None))
    stored = select(tables.datasets)
    return [
        (
            connection.execute(stored.filter_by(id=dataset.id)).one(),
            record_id,
            connection.execute(ready.filter_by(dataset_id=dataset.id)).all(),
        )
        for dataset, record_id in targets
    ]
