"""The one scoring path. Every protocol starts a run, scores its applicants with it, and records them."""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection, select

from app.core.policy import Decision
from app.core.serving.binding import ApplicantError, Bound
from app.core.values import as_text
from app.errors import GoneError, InvalidError
from app.schemas.common import MAX_ID_LENGTH, invalid_fields, pointer
from app.schemas.scoring import ScoringOptions, VersionChoice
from app.services import idempotency, prediction_ids
from app.services.answers import Serving, to_json
from app.services.freshness import BriefCache
from app.services.group_commit import GroupCommit
from app.services.idempotency import Claim, Ticket
from app.services.keys import Caller
from app.services.serving_cache import ServingCache
from app.store.bulk import insert_rows
from app.store.database import Database
from app.store.tables import predictions

_DEEPEST_FIELD = 16


class Entry(NamedTuple):
    """A row of the log."""

    id: str
    version_id: int
    alias_change_id: int | None
    caller: str
    application_id: str | None
    decision: Decision | None
    trace: str
    applicant: str
    formats: str | None
    answer: str


class Plan(NamedTuple):
    """What fixes a request's predictions, ids included. A retry is given its first attempt's."""

    version_id: int
    change_id: int | None
    prefix: str
    caller: str
    options: ScoringOptions
    ticket: Ticket | None = None
    is_retry: bool = False


class Run:
    def __init__(self, plan: Plan, serving: Serving) -> None:
        self.plan = plan
        self.serving = serving
        self._month = prediction_ids.month_of(plan.prefix)

    def score(
        self, row: int, application_id: str | None, bound: Bound, sent: str, formats: str | None = None
    ) -> Entry:
        version_id, change_id, prefix, caller, options, _, _ = self.plan
        decision, fields, traced = self.serving.answer(bound)
        if options.dry_run:
            id_, shown_id, trace = "", "null", ""
        else:
            id_ = prediction_ids.for_row(prefix, row)
            shown_id, trace = f'"{id_}"', f"{self._month}{traced}{self.serving.tracer.bands(bound.row)}"
        application = "null" if application_id is None else to_json(application_id)
        answer = f'{{"id":{shown_id},"application_id":{application},{fields}}}'
        return Entry(
            id_, version_id, change_id, caller, application_id, decision, trace, sent, formats, answer
        )

    def explained(self, answer: str, bound: Bound) -> str:
        """The explanation is never stored, as neighbours are other customers."""
        explanation = self.serving.explanation(bound.row)
        return f"{answer[:-1]},{to_json(explanation)[1:]}" if explanation else answer


class Scoring:
    """One for each process, made and used on its event loop."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.cache = ServingCache(database)
        self._log = GroupCommit(database, _insert)
        # Only a request with an Idempotency-Key can meet its own rows, and the plain insert is faster.
        self._keyed_log = GroupCommit(database, partial(_insert, on_conflict="ON CONFLICT DO NOTHING"))
        self._claims = GroupCommit(database, partial(idempotency.stake, database))
        self.writers = (self._claims, self._keyed_log, self._log)
        self._current: BriefCache[tuple[str, str | None, int | None], Serving] = BriefCache(
            lambda key: self.cache.current(key[0], VersionChoice(alias=key[1], version=key[2]))
        )

    async def close(self) -> None:
        for writer in self.writers:
            await writer.close()

    async def serving(self, caller: Caller, name: str, choice: VersionChoice) -> Serving:
        if choice.version:
            caller.require("analyst", "`version`")
        return await self._current.get((name, choice.alias, choice.version))

    async def start(
        self, caller: Caller, name: str, options: ScoringOptions, ticket: Ticket | None = None
    ) -> Run:
        if options.dry_run or options.explain:
            caller.require("analyst", "`dry_run` or `explain`")
        serving = await self.serving(caller, name, options)
        prefix = prediction_ids.new_prefix(serving.model_id)
        if ticket is None or options.dry_run:
            return Run(Plan(serving.version_id, serving.change_id, prefix, caller.name, options), serving)
        (holder,) = await self._claims.submit(
            [Claim(ticket, [serving.version_id, serving.change_id, prefix])]
        )
        version_id, change_id, first_prefix = holder.granted_to(ticket)
        plan = Plan(version_id, change_id, first_prefix, caller.name, options, ticket, first_prefix != prefix)
        return await self.resume(plan) if plan.is_retry else Run(plan, serving)

    async def resume(self, plan: Plan) -> Run:
        return Run(plan, await asyncio.to_thread(self.cache.as_it_was, plan.version_id, plan.change_id))

    async def abandon(self, run: Run) -> None:
        """For a request that is refused before anything is stored."""
        if run.plan.ticket and not run.plan.is_retry:
            await asyncio.to_thread(self._release, run.plan.ticket)

    def record(self, run: Run, entries: Sequence[Entry]) -> Awaitable[Sequence[Entry]]:
        """Starts storing the entries. Gives them back once durable; a retry gets those first stored."""
        if run.plan.options.dry_run or not entries:
            return asyncio.sleep(0, entries)
        if run.plan.ticket is None:
            return self._log.submit(entries)
        stored = self._keyed_log.submit(entries)
        return self._first_stored(stored) if run.plan.is_retry else stored

    async def predict(
        self, run: Run, application_id: str | None, applicant: Mapping[str, object]
    ) -> tuple[Entry, str]:
        """The log's entry, and the answer to give."""
        try:
            bound = run.serving.binder.bind(applicant)
            sent = as_sent(applicant, bound)
        except ApplicantError as error:
            await self.abandon(run)
            raise applicant_error(error, "applicant") from None
        (entry,) = await self.record(run, [run.score(1, application_id, bound, sent)])
        return entry, run.explained(entry.answer, bound) if run.plan.options.explain else entry.answer

    async def _first_stored(self, stored: Awaitable[Sequence[Entry]]) -> list[Entry]:
        return await asyncio.to_thread(self._read_back, await stored)

    def _read_back(self, entries: Sequence[Entry]) -> list[Entry]:
        span = predictions.c.id.between(entries[0].id, entries[-1].id)
        with self.database.read() as connection:
            first = {row.id: row for row in connection.execute(select(predictions).where(span))}
        if any(row.erased_at for row in first.values()):
            raise GoneError(
                "erased", "The answer to this request has been erased. Use a new Idempotency-Key."
            )
        return [entry._replace(answer=first[entry.id].answer) for entry in entries]

    def _release(self, ticket: Ticket) -> None:
        with self.database.write() as connection:
            idempotency.release(connection, ticket)


def read_application_id(cell: object) -> str | None:
    """Raises ApplicantError. A blank is no id."""
    is_exact = isinstance(cell, str) or type(cell) is int or (type(cell) is float and abs(cell) < 2**53)
    if cell is None or (is_exact and len(text := as_text(cell)) <= MAX_ID_LENGTH):
        return None if cell is None else text or None
    detail = f"`application_id` must be text of at most {MAX_ID_LENGTH} characters."
    raise ApplicantError([("application_id", detail)])


def as_sent(applicant: Mapping[str, object], bound: Bound) -> str:
    if len(applicant) > len(bound.row):
        _refuse_deep_nesting(applicant)
    return to_json(applicant)


def applicant_error(error: ApplicantError, *within: str) -> InvalidError:
    return invalid_fields(
        "invalid_applicant", [(pointer(*within, field), why) for field, why in error.faults]
    )


def _refuse_deep_nesting(applicant: Mapping[str, object]) -> None:
    for field, value in applicant.items():
        level, depth = [value], 0
        while level := [part for part in level if isinstance(part, dict | list)]:
            if (depth := depth + 1) > _DEEPEST_FIELD:
                raise ApplicantError([(field, f"A field may nest at most {_DEEPEST_FIELD} deep.")])
            level = [inner for part in level for inner in (part.values() if isinstance(part, dict) else part)]


def _insert(connection: Connection, entries: list[Entry], on_conflict: str = "") -> list[Entry]:
    insert_rows(connection, predictions, Entry._fields, entries, on_conflict)
    return entries
