"""Erasing a person from datasets, models and the log.

The slow part, rebuilding models, is done first; one short transaction then stores all of it, or starts over
if something changed meanwhile.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from sqlalchemy import Connection, select

from app.core.values import as_text
from app.errors import ConflictError, NotFoundError
from app.runtime.ttl_cache import wait_out_caches
from app.services.audit_log import ids
from app.services.datasets import catalogue
from app.services.datasets.lineage import copied_id, copies_of, dataset_source, log_source
from app.services.datasets.value_index import StaleIndexError
from app.services.erasure.log_removal import application_in_index, remove_from_log
from app.services.erasure.record_removal import Target, prepare_removal
from app.services.jobs import queue
from app.services.keys import Caller
from app.services.models import artifacts, registry
from app.services.predictions import access
from app.store import tables
from app.store.database import Database
from app.store.purging import purge


def erase_record(database: Database, name: str, record_id: str, caller: Caller) -> None:
    def targets(connection: Connection) -> list[Target]:
        source = dataset_source(catalogue.find_ready(connection, name).id)
        copies, dataset = (
            copies_of(connection, source, lock_with=name),
            catalogue.find_ready(connection, name),
        )
        known_as = [(dataset, record_id), *((copy, copied_id(dataset, record_id)) for copy in copies)]
        return [Target.of(connection, *each) for each in known_as]

    with leaving_nothing(database):
        if not _erase(database, targets, caller):
            raise NotFoundError("record_not_found", f"`{name}` has no record with that id.")


def erase_application(database: Database, name: str, application_id: str, caller: Caller) -> None:
    with database.read() as connection:
        registry.find_model(connection, name)
    with leaving_nothing(database):
        if not _erase_logged(database, name, as_text(application_id), None, caller):
            raise NotFoundError("application_not_found", f"`{name}` has no logged application with that id.")


def erase_prediction(database: Database, prediction_id: str, caller: Caller) -> None:
    with database.read() as connection:
        try:
            application_id = access.find(connection, prediction_id, caller).application_id
        except ConflictError:  # its block is damaged
            application_id = application_in_index(connection, prediction_id)
        owner = select(tables.models.c.name).filter_by(id=ids.model_of(prediction_id))
        name = connection.execute(owner).scalar_one()
    with leaving_nothing(database):
        _erase_logged(database, name, application_id, prediction_id, caller)


def delete_thoroughly(database: Database, delete: Callable[..., None], *names: object) -> None:
    """Calls `delete(database, *names)`, and leaves as little behind as an erasure does."""
    with leaving_nothing(database):
        delete(database, *names)


@contextmanager
def leaving_nothing(database: Database) -> Iterator[None]:
    """Clears what the block's deletions leave, even if it finds nothing: that completes a call cut short."""
    try:
        yield
    except NotFoundError:
        _clear_remains(database)
        raise
    _clear_remains(database)


def _clear_remains(database: Database) -> None:
    with ThreadPoolExecutor(1) as pool:
        pool.submit(wait_out_caches)
        artifacts.discard_replaced(database)
        if not catalogue.clear_deleted(database):
            purge(database)


def _erase_logged(
    database: Database, name: str, application_id: str | None, prediction_id: str | None, caller: Caller
) -> bool:
    """Of the log, that one prediction or else all of the application's."""

    def targets(connection: Connection) -> list[Target]:
        copies = copies_of(connection, log_source(registry.find_model(connection, name, lock=True)))
        return [Target.of(connection, copy, application_id) for copy in copies if application_id]

    def from_the_log(connection: Connection) -> bool:
        return remove_from_log(
            connection, registry.find_model(connection, name), application_id, prediction_id
        )

    return _erase(database, targets, caller, from_the_log)


def _erase(
    database: Database,
    find_targets: Callable[[Connection], list[Target]],
    caller: Caller,
    also: Callable[[Connection], bool] = lambda connection: False,
) -> bool:
    """Takes the person out of the targets, and calls `also` in that transaction. Whether they were found."""
    while True:
        with database.read() as connection:
            targets = find_targets(connection)
        try:
            removals = [prepare_removal(database, target) for target in targets]
        except (StaleIndexError, NotFoundError):
            with database.read() as connection:
                if find_targets(connection) == targets:
                    raise
            continue
        with database.write() as connection:
            # The first call takes the locks, and the second sees what a job stored before it was stopped.
            find_targets(connection)
            queue.restart_jobs_on(connection, [each.dataset.id for each in removals if each.affects_jobs])
            if find_targets(connection) == targets:
                for removal in removals:
                    removal.store(connection, caller)
                return also(connection) or any(removal.figures for removal in removals)
