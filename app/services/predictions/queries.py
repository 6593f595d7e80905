"""What callers ask of the prediction log: look-up, search and export."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import BinaryIO

import orjson
from msgspec import Struct
from msgspec.structs import asdict
from pydantic import BaseModel
from sqlalchemy import Connection, exists, select

from app.core.values import as_text
from app.schemas.predictions import LogExport, LogFilter, LoggedPrediction, LogPage, LogSearch, MissingBlock
from app.services.audit_log import damage, ids, index, reading
from app.services.audit_log.blocks import Entry
from app.services.audit_log.reading import Wanted
from app.services.keys import Caller
from app.services.models import registry
from app.services.paging import page_of
from app.services.predictions import referrals, reviews
from app.services.predictions.access import confined_to, find
from app.services.scoring.answer_csv import AnswerCsv
from app.store import tables
from app.store.database import Database

_EXPORTED = ("created_at", "alias", "caller", "outcome", "erased_at", "applicant")
_REVIEWED = ("final_decision", "reviewed_at", "reviews")


def get_prediction(database: Database, prediction_id: str, caller: Caller) -> LoggedPrediction:
    with database.read() as connection:
        return next(_shown(connection, [find(connection, prediction_id, caller)], confined_to(caller)))


def search(database: Database, name: str, query: LogSearch, caller: Caller) -> LogPage:
    damaged: set[str] = set()
    with database.read() as connection:
        wanted = replace(_wanted(connection, name, query), caller=confined_to(caller))
        span = wanted.span
        if query.reviewed_since:
            return _reviewed_since(connection, wanted, query)
        if query.open:
            index.catch_up(database, ids.model_of(span.after))
            later = replace(wanted, span=span._replace(after=max(span.after, query.cursor or "")))
            entries = referrals.waiting(connection, later, query.limit + 1, damaged)
        else:
            earlier = replace(
                wanted, span=span._replace(before=min(span.before, query.cursor or span.before))
            )
            entries = reading.matching(connection, earlier, newest_first=True, damaged=damaged)
        found, has_more = reading.first_page(entries, query.limit)
        items = list(_shown(connection, found, wanted.caller))
        return LogPage(
            items=items, next_cursor=found[-1].id if has_more else None, damaged_blocks=sorted(damaged)
        )


def export(database: Database, name: str, query: LogExport, output: BinaryIO) -> bytes:
    """Gives what must be sent before the output. Each damaged block gets a line at the end."""
    damaged: set[str] = set()
    with database.read() as connection:
        table = AnswerCsv(output, extra=_EXPORTED, last=_REVIEWED) if query.format == "csv" else None
        found = reading.matching(connection, _wanted(connection, name, query), damaged=damaged)
        for group in reading.in_groups(found):
            shown = list(_shown(connection, group, None))
            if table:
                table.add(shown)
            else:
                output.writelines(orjson.dumps(each, _as_data, orjson.OPT_APPEND_NEWLINE) for each in shown)
    missing = [MissingBlock(id=each, error=damage.failure(each)) for each in sorted(damaged)]
    if table:
        table.add(missing)
    else:
        output.writelines(each.model_dump_json(exclude_defaults=True).encode() + b"\n" for each in missing)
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


def _reviewed_since(connection: Connection, wanted: Wanted, query: LogSearch) -> LogPage:
    """In the order of their latest reviews."""
    own, later, model_id = tables.reviews.c, tables.reviews.alias().c, ids.model_of(wanted.span.after)
    exact = {
        "model_id": model_id,
        "version_id": wanted.version_id,
        "scored_by": wanted.caller,
        "application_id": wanted.application_id,
        "original_decision": wanted.decision,
    }
    latest = select(own.id, own.prediction_id).where(
        *(own[column] == value for column, value in exact.items() if value is not None),
        own.created_at >= query.reviewed_since,
        wanted.span.holds(own.prediction_id),
        reading.scored_by(own.alias_change_id, model_id, wanted.alias),
        ~exists().where(later.prediction_id == own.prediction_id, later.id > own.id),
    )
    page = page_of(connection, latest, own.id, query, lambda row: (row.prediction_id, row.id))
    review_ids, damaged = dict(page.items), set[str]()
    entries = (entry for each in review_ids if (entry := reading.by_id(connection, each, damaged)))
    found, is_cut_short = reading.first_page(entries, query.limit)
    return LogPage(
        items=list(_shown(connection, found, wanted.caller)),
        next_cursor=str(review_ids[found[-1].id]) if is_cut_short else page.next_cursor,
        damaged_blocks=sorted(damaged),
    )


def _shown(
    connection: Connection, entries: Sequence[Entry], only_for: str | None
) -> Iterator[LoggedPrediction]:
    """`only_for` is a calling system, which sees no reviewer's note and no outcome that another reported."""
    reviewed = reviews.of_predictions(connection, [entry.id for entry in entries])
    for entry, outcome in reading.with_outcomes(connection, entries):
        own = reviewed.get(entry.id, [])
        yield LoggedPrediction(
            **asdict(entry.read_answer()),
            applicant=orjson.loads(entry.applicant),
            alias=entry.block.alias,
            caller=entry.block.caller,
            created_at=ids.made_at(entry.id),
            outcome=outcome.value if only_for in (None, outcome.reporter) else None,
            erased_at=entry.erased_at,
            final_decision=own[-1].decision if own else entry.decision,
            review_reasons=own[-1].reasons if own else [],
            reviewed_at=own[-1].created_at if own else None,
            reviews=None if only_for else own,
        )


def _as_data(value: Struct | BaseModel) -> object:
    return asdict(value) if isinstance(value, Struct) else value.model_dump()
