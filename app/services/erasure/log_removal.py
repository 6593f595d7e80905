"""Taking a person out of a model's log, with their index rows, review notes and outcome."""

from itertools import groupby

from sqlalchemy import ColumnElement, Connection, delete, select, update

from app.services.audit_log import blocks, ids, index, reading, tombstones
from app.services.audit_log.index import Place
from app.store.tables import log_index, outcomes, reviews


def remove_from_log(
    connection: Connection, model_id: int, application_id: str | None, prediction_id: str | None
) -> bool:
    """Erases that one prediction or else all of the application's. False if there was none.

    The caller holds the model's lock.
    """
    own, damaged = reading.Wanted(ids.span(model_id), application_id=application_id), set[str]()
    if prediction_id:
        found = reading.by_ids(connection, [prediction_id], damaged)
    else:
        found = list(reading.matching(connection, own, damaged=damaged))
    entries = [entry for entry in found if not entry.erased_at]
    for block, group in groupby(entries, lambda entry: entry.block):
        tombstones.leave(connection, block, {entry.id for entry in group})
    places = {
        Place(each.application_id or index.ANONYMOUS, each.block.version_id, each.block.id, each.row)
        for each in entries
    }
    # The index also knows of the predictions in damaged blocks.
    indexed = index.places_of(connection, model_id, application_id) if application_id else []
    unread = {each for each in indexed if prediction_id in (None, each.prediction_id)} - places
    if unread:
        damaged |= _damaged_blocks_naming(connection, application_id or "")
    wiped = [
        each for each in sorted(damaged) if tombstones.wipe_if_it_may_hold(connection, each, application_id)
    ]
    places |= unread
    index.forget(connection, model_id, places)

    erased: ColumnElement[bool] = reviews.c.prediction_id.in_(
        {prediction_id, *(each.prediction_id for each in places)} - {None}
    )
    if wiped and not prediction_id:
        erased |= (reviews.c.model_id == model_id) & (reviews.c.application_id == application_id)
    connection.execute(update(reviews).where(erased).values(application_id=None, note=None, reasons=[]))
    if (
        application_id
        and places.issuperset(indexed)
        and not any(reading.matching(connection, own, damaged=set()))
    ):
        connection.execute(delete(outcomes).filter_by(model_id=model_id, application_id=application_id))
    return bool(places or wiped)


def application_in_index(connection: Connection, prediction_id: str) -> str | None:
    """The application of a prediction whose block is damaged. It searches the model's whole index."""
    log = log_index.c
    found = select(log.application_id).where(
        index.of_model(connection, ids.model_of(prediction_id)),
        log.block_id >= ids.first_in_block(prediction_id),
        log.block_id <= prediction_id,
        log.row == ids.row_of(prediction_id),
    )
    return connection.scalar(found) or None


def _damaged_blocks_naming(connection: Connection, application_id: str) -> set[str]:
    """Searches the whole log, since a block whose id is damaged is not where the index says."""
    found = connection.execute(blocks.HEADERS.where(index.names(application_id)))
    return {header.id for header in map(blocks.Header._make, found) if not header.is_sound}
