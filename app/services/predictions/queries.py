"""What callers ask of the prediction log: look-up, search, export and replay."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, BinaryIO

import orjson
from sqlalchemy import Connection

from app.core.chunks import in_chunks
from app.core.serving.binding import ApplicantError
from app.core.values import ColumnFormat, as_text
from app.errors import GoneError, NotFoundError
from app.schemas.common import Page
from app.schemas.predictions import LogExport, LogFilter, LoggedPrediction, LogSearch, Replay
from app.schemas.scoring import Answer
from app.services.audit_log import ids, reading
from app.services.audit_log.blocks import Entry
from app.services.audit_log.reading import Outcome, Wanted
from app.services.keys import Caller
from app.services.models import registry
from app.services.scoring.answer_csv import AnswerCsv
from app.services.scoring.model_cache import ModelCache
from app.store.database import Database

_ROWS_PER_WRITE = 1000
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
        return next(_shown(connection, [find(connection, prediction_id, caller)], caller))


def search(database: Database, name: str, query: LogSearch, caller: Caller) -> Page[LoggedPrediction]:
    with database.read() as connection:
        wanted = _wanted(connection, name, query)
        span = wanted.span._replace(before=min(wanted.span.before, query.cursor or wanted.span.before))
        wanted = replace(wanted, span=span, caller=confined_to(caller))
        found = list(islice(reading.matching(connection, wanted, newest_first=True), query.limit + 1))
        return Page(
            items=list(_shown(connection, found[: query.limit], caller)),
            next_cursor=found[-2].id if len(found) > query.limit else None,
        )


def export(database: Database, name: str, query: LogExport, output: BinaryIO) -> bytes:
    """Gives what must be sent before the output."""
    with database.read() as connection:
        found = reading.with_outcomes(
            connection, reading.matching(connection, _wanted(connection, name, query))
        )
        table = AnswerCsv(output, extra=_EXPORTED) if query.format == "csv" else None
        for group in in_chunks(found, _ROWS_PER_WRITE):
            if table:
                table.add(_flat(*each) for each in group)
            else:
                output.writelines(
                    orjson.dumps(_logged(*each), option=orjson.OPT_APPEND_NEWLINE) for each in group
                )
    output.flush()
    return table.preamble if table else b""


def read_formats(stored: str | None) -> dict[str, ColumnFormat]:
    return {name: ColumnFormat(**format) for name, format in orjson.loads(stored or "{}").items()}


def replay(database: Database, cache: ModelCache, prediction_id: str, caller: Caller) -> Replay:
    with database.read() as connection:
        entry = find(connection, prediction_id, caller)
        erasures = registry.version_by_id(connection, entry.block.version_id).erasures
    if entry.erased_at:
        raise GoneError("erased", "This applicant has been erased, so the prediction cannot be replayed.")
    serving = cache.as_it_was(entry.block.version_id, entry.block.alias_change_id)
    try:
        bound = serving.binder_for(read_formats(entry.block.formats)).bind(orjson.loads(entry.applicant))
    except ApplicantError as error:
        raise GoneError(
            "unreadable", f"The stored applicant can no longer be read: {error.faults[0][1]}"
        ) from None
    original = Answer.model_validate_json(entry.answer)
    _, (fields,) = serving.answer([bound.row], {0: bound.notices})
    replayed = Answer(**original.model_dump() | orjson.loads(b"{" + fields))
    # Notices about fields that the model ignores are no part of the result.
    same = original.model_dump(exclude={"warnings"}) == replayed.model_dump(exclude={"warnings"})
    made_at = ids.made_at(entry.id).isoformat()
    by_erasure = not same and any(erasure["erased_at"] > made_at for erasure in erasures)
    detail = "The answer is the same." if same else "The answer differs."
    if by_erasure:
        detail += " Since it was given, a training record has been erased from this version."
    return Replay(
        same=same, changed_by_erasure=by_erasure, detail=detail, original=original, replayed=replayed
    )


def _wanted(connection: Connection, name: str, query: LogFilter) -> Wanted:
    return Wanted(
        ids.span(registry.find_model(connection, name), query.since, query.until),
        version_id=query.version and registry.find_version(connection, name, query.version).id,
        application_id=query.application_id and as_text(query.application_id),
        decision=query.decision,
    )


def _logged(entry: Entry, outcome: Outcome) -> dict[str, Any]:
    return {
        **orjson.loads(entry.answer),
        "applicant": orjson.loads(entry.applicant),
        "alias": entry.block.alias,
        "caller": entry.block.caller,
        "created_at": ids.made_at(entry.id),
        "outcome": outcome.value,
        "erased_at": entry.erased_at,
    }


def _shown(connection: Connection, entries: Iterable[Entry], caller: Caller) -> Iterator[LoggedPrediction]:
    for entry, outcome in reading.with_outcomes(connection, entries):
        is_visible = confined_to(caller) in (None, outcome.reporter)
        yield LoggedPrediction(**_logged(entry, outcome if is_visible else Outcome()))


def _flat(entry: Entry, outcome: Outcome) -> dict[str, Any]:
    return {**_logged(entry, outcome), "applicant": None if entry.erased_at else entry.applicant.decode()}
