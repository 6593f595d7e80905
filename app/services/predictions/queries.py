"""What callers ask of the prediction log: look-up, search and export."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import BinaryIO

import orjson
from msgspec.structs import asdict
from sqlalchemy import Connection

from app.core.values import as_text
from app.errors import NotFoundError
from app.schemas.common import Page
from app.schemas.predictions import LogExport, LogFilter, LoggedPrediction, LogSearch
from app.services.audit_log import ids, reading
from app.services.audit_log.blocks import Entry
from app.services.audit_log.reading import Wanted
from app.services.keys import Caller
from app.services.models import registry
from app.services.scoring.answer_csv import AnswerCsv
from app.store.database import Database

_EXPORTED = ("created_at", "alias", "caller", "outcome", "erased_at", "applicant")


def find(connection: Connection, prediction_id: str, caller: Caller) -> Entry:
    entry = reading.by_id(connection, prediction_id)
    if entry is None or confined_to(caller) not in (None, entry.block.caller):
        raise NotFoundError("prediction_not_found", "No prediction that this key may read has that id.")
    return entry


def confined_to(caller: Caller) -> str | None:
    """The caller's name, if it may see only what it has scored or reported itself."""
    return None if caller.may("analyst") else caller.name


def get_prediction(database: Database, prediction_id: str, caller: Caller) -> LoggedPrediction:
    with database.read() as connection:
        return next(_shown(connection, [find(connection, prediction_id, caller)], confined_to(caller)))


def search(database: Database, name: str, query: LogSearch, caller: Caller) -> Page[LoggedPrediction]:
    with database.read() as connection:
        wanted = _wanted(connection, name, query)
        span = wanted.span._replace(before=min(wanted.span.before, query.cursor or wanted.span.before))
        wanted = replace(wanted, span=span, caller=confined_to(caller))
        found, has_more = reading.first_page(
            reading.matching(connection, wanted, newest_first=True), query.limit
        )
        items = list(_shown(connection, found, wanted.caller))
        return Page(items=items, next_cursor=found[-1].id if has_more else None)


def export(database: Database, name: str, query: LogExport, output: BinaryIO) -> bytes:
    """Gives what must be sent before the output."""
    with database.read() as connection:
        table = AnswerCsv(output, extra=_EXPORTED) if query.format == "csv" else None
        for group in reading.in_groups(reading.matching(connection, _wanted(connection, name, query))):
            shown = list(_shown(connection, group, None))
            if table:
                table.add(shown)
            else:
                output.writelines(orjson.dumps(each, asdict, orjson.OPT_APPEND_NEWLINE) for each in shown)
    output.flush()
    return table.preamble if table else b""


def _wanted(connection: Connection, name: str, query: LogFilter) -> Wanted:
    return Wanted(
        ids.span(registry.find_model(connection, name), query.since, query.until),
        version_id=query.version and registry.find_version(connection, name, query.version).id,
        application_id=query.application_id and as_text(query.application_id),
        decision=query.decision,
        alias=query.alias,
        with_shadows=query.alias is not None,
    )


def _shown(
    connection: Connection, entries: Iterable[Entry], only_for: str | None
) -> Iterator[LoggedPrediction]:
    """`only_for` is a caller who sees no outcome that another has reported."""
    for entry, outcome in reading.with_outcomes(connection, entries):
        yield LoggedPrediction(
            **asdict(entry.read_answer()),
            applicant=orjson.loads(entry.applicant),
            alias=entry.block.alias,
            caller=entry.block.caller,
            created_at=ids.made_at(entry.id),
            outcome=outcome.value if only_for in (None, outcome.reporter) else None,
            erased_at=entry.erased_at,
        )
