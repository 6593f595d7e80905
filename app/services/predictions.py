"""Reading the prediction log: look-up, search, export and replay."""

from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import orjson
from sqlalchemy import ColumnElement, Connection, FromClause, Row, Select, and_, case, exists, select, tuple_

from app.core.serving.binding import ApplicantError
from app.core.values import ColumnFormat, as_text
from app.errors import GoneError, NotFoundError
from app.schemas.common import Page
from app.schemas.predictions import LogExport, LogFilter, LoggedPrediction, LogSearch, Period, Replay
from app.schemas.scoring import Answer
from app.services import prediction_ids, registry
from app.services.answer_csv import AnswerCsv
from app.services.keys import Caller
from app.services.paging import page_of
from app.services.registry import CHAMPION
from app.services.serving_cache import ServingCache
from app.store.database import Database
from app.store.tables import alias_changes, outcomes, predictions, versions

LogRow = Row[*tuple[Any, ...]]
LogQuery = Select[*tuple[Any, ...]]

_ROWS_A_READ = 1000
_EXPORTED = ("created_at", "alias", "caller", "outcome", "erased_at", "applicant")
_LOG = (
    select(
        predictions,
        versions.c.model_id,
        alias_changes.c.alias,
        outcomes.c.outcome,
        outcomes.c.outcome_key,
        outcomes.c.created_by.label("reporter"),
    )
    .join(versions, versions.c.id == predictions.c.version_id)
    .outerjoin(alias_changes, alias_changes.c.id == predictions.c.alias_change_id)
    .outerjoin(
        outcomes,
        and_(
            outcomes.c.model_id == versions.c.model_id,
            outcomes.c.application_id == predictions.c.application_id,
        ),
    )
)


def find(connection: Connection, prediction_id: str, caller: Caller) -> LogRow:
    row = connection.execute(_LOG.where(predictions.c.id == prediction_id, *visible_to(caller))).first()
    if row is None:
        raise NotFoundError("prediction_not_found", "No prediction that this key may read has that id.")
    return row


def visible_to(caller: Caller) -> list[ColumnElement[bool]]:
    return [] if caller.may("analyst") else [predictions.c.caller == caller.name]


def version_ids(connection: Connection, model_id: int) -> Sequence[int]:
    """The index on application ids starts with the version, so a look-up by one names them all."""
    return connection.scalars(select(versions.c.id).filter_by(model_id=model_id)).all()


def get_prediction(database: Database, prediction_id: str, caller: Caller) -> LoggedPrediction:
    with database.read() as connection:
        return _shown(find(connection, prediction_id, caller), caller)


def search(database: Database, name: str, query: LogSearch, caller: Caller) -> Page[LoggedPrediction]:
    with database.read() as connection:
        found = _matching(connection, name, query).where(*visible_to(caller))
        return page_of(
            connection,
            found,
            predictions.c.id,
            query,
            lambda row: _shown(row, caller),
            newest_first=True,
        )


def export(database: Database, name: str, query: LogExport, output: BinaryIO) -> bytes:
    """Gives what must be sent before the output."""
    with database.read() as connection:
        found = _matching(connection, name, query)
    table = AnswerCsv(output, extra=_EXPORTED) if query.format == "csv" else None
    for rows in _in_order(database, found):
        if table:
            table.add(_flat(row) for row in rows)
        else:
            output.writelines([orjson.dumps(_logged(row), option=orjson.OPT_APPEND_NEWLINE) for row in rows])
    output.flush()
    return table.preamble if table else b""


def latest_applications(database: Database, model_id: int, period: Period) -> Iterator[Sequence[LogRow]]:
    """For each application in the period, the champion's latest prediction, or else the latest of any."""
    other = predictions.alias()
    with database.read() as connection:
        own_versions = version_ids(connection, model_id)
        changes = connection.scalars(
            select(alias_changes.c.id).filter_by(model_id=model_id, alias=CHAMPION)
        ).all()

    def standing(log: FromClause) -> ColumnElement[Any]:
        return tuple_(case((log.c.alias_change_id.in_(changes), 1), else_=0), log.c.id)

    superseded = exists().where(
        other.c.version_id.in_(own_versions),
        other.c.application_id == predictions.c.application_id,
        other.c.id != predictions.c.id,
        prediction_ids.in_period(model_id, period.since, period.until, other),
        standing(other) > standing(predictions),
    )
    in_period = prediction_ids.in_period(model_id, period.since, period.until)
    return _in_order(database, _LOG.where(in_period, predictions.c.erased_at.is_(None), ~superseded))


def read_formats(stored: str | None) -> dict[str, ColumnFormat]:
    return {name: ColumnFormat(**format) for name, format in orjson.loads(stored or "{}").items()}


def replay(database: Database, cache: ServingCache, prediction_id: str, caller: Caller) -> Replay:
    with database.read() as connection:
        row = find(connection, prediction_id, caller)
        erasures = registry.version_by_id(connection, row.version_id).erasures
    if row.erased_at:
        raise GoneError("erased", "This applicant has been erased, so the prediction cannot be replayed.")
    serving = cache.as_it_was(row.version_id, row.alias_change_id)
    try:
        bound = serving.binder_for(read_formats(row.formats)).bind(orjson.loads(row.applicant))
    except ApplicantError as error:
        raise GoneError(
            "unreadable", f"The stored applicant can no longer be read: {error.faults[0][1]}"
        ) from None
    original = Answer.model_validate_json(row.answer)
    _, (fields,) = serving.answer([bound.row], {0: bound.notices})
    replayed = Answer(**original.model_dump() | orjson.loads(b"{" + fields))
    # Notices about fields that the model ignores are no part of the result.
    same = original.model_dump(exclude={"warnings"}) == replayed.model_dump(exclude={"warnings"})
    made_at = prediction_ids.made_at(row.id).isoformat()
    by_erasure = not same and any(erasure["erased_at"] > made_at for erasure in erasures)
    detail = "The answer is the same." if same else "The answer differs."
    if by_erasure:
        detail += " Since it was given, a training record has been erased from this version."
    return Replay(
        same=same, changed_by_erasure=by_erasure, detail=detail, original=original, replayed=replayed
    )


def _matching(connection: Connection, name: str, query: LogFilter) -> LogQuery:
    model_id = registry.find_model(connection, name)
    in_period = prediction_ids.in_period(model_id, query.since, query.until)
    if query.application_id is not None:
        own = predictions.c.version_id.in_(version_ids(connection, model_id))
        ids = select(predictions.c.id).where(
            own, predictions.c.application_id == as_text(query.application_id)
        )
        in_period = predictions.c.id.in_(ids.where(in_period))
    found = _LOG.where(in_period)
    if query.version:
        found = found.where(
            predictions.c.version_id == registry.find_version(connection, name, query.version).id
        )
    return found.where(predictions.c.decision == query.decision) if query.decision else found


def _in_order(database: Database, statement: LogQuery) -> Iterator[Sequence[LogRow]]:
    """In short reads, so that memory stays flat and no snapshot holds up an erasure."""
    statement = statement.order_by(predictions.c.id).limit(_ROWS_A_READ)
    after: dict[str, str] = {}
    while True:
        with database.read() as connection:
            rows = connection.execute(statement, after).all()
        if not rows:
            return
        yield rows
        after = {prediction_ids.AFTER: rows[-1].id}


def _logged(row: LogRow) -> dict[str, Any]:
    return {
        **orjson.loads(row.answer),
        "applicant": row.applicant and orjson.loads(row.applicant),
        "alias": row.alias,
        "caller": row.caller,
        "created_at": prediction_ids.made_at(row.id),
        "outcome": row.outcome,
        "erased_at": row.erased_at,
    }


def _shown(row: LogRow, caller: Caller) -> LoggedPrediction:
    hidden = {} if caller.may("analyst") or row.reporter == caller.name else {"outcome": None}
    return LoggedPrediction(**_logged(row) | hidden)


def _flat(row: LogRow) -> dict[str, Any]:
    return {**_logged(row), "applicant": row.applicant}
