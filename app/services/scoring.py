"""The one scoring path. Every protocol starts a run, scores its applicants with it, and records them."""

import asyncio
from collections.abc import Mapping, Sequence
from itertools import repeat
from operator import itemgetter
from typing import NamedTuple

import orjson
from msgspec import Raw
from sqlalchemy import Connection, select

from app.core.policy import Decision
from app.core.serving.binding import ApplicantError
from app.core.table import Row
from app.errors import GoneError
from app.schemas.scoring import ScoringOptions, VersionChoice
from app.services import idempotency, prediction_ids
from app.services.answers import Serving
from app.services.applicants import Applicants, applicant_error
from app.services.freshness import BriefCache
from app.services.group_commit import GroupCommit, RefusedError, Start
from app.services.idempotency import Claim, Ticket
from app.services.keys import Caller
from app.services.serving_cache import ServingCache
from app.store.bulk import insert_rows
from app.store.database import Database
from app.store.tables import predictions

# A row of the log. A plain tuple, as one is made for every applicant.
Entry = tuple[str, int, int | None, str, str | None, Decision | None, str, str, str | None, str]
_COLUMNS = (
    "id",
    "version_id",
    "alias_change_id",
    "caller",
    "application_id",
    "decision",
    "trace",
    "applicant",
    "formats",
    "answer",
)


# Small enough that the first requests of a rush are being stored while the rest are scored.
_BURST_SIZE = 12


class Scored(NamedTuple):
    decisions: list[Decision | None]
    answers: list[bytes]
    # Empty in a dry run.
    entries: list[Entry]


class Plan(NamedTuple):
    """What fixes a request's predictions, ids included. A retry is given its first attempt's."""

    version_id: int
    change_id: int | None
    prefix: str
    caller: str
    options: ScoringOptions
    ticket: Ticket | None = None
    is_retry: bool = False


class Run(NamedTuple):
    plan: Plan
    serving: Serving

    def score(self, applicants: Applicants) -> Scored:
        version_id, change_id, prefix, caller, options, _, _ = self.plan
        verdicts, texts = self.serving.answer(applicants.rows, applicants.notices)
        decisions = [verdict.decision for verdict in verdicts]
        named = zip(map(orjson.dumps, applicants.ids), texts, strict=True)
        if options.dry_run:
            return Scored(decisions, [b'{"id":null,"application_id":%b,%b' % each for each in named], [])
        month, bands = prediction_ids.month_of(prefix), self.serving.tracer.bands(applicants.rows)
        ids = prediction_ids.for_rows(prefix, applicants.numbers)
        answers = [
            b'{"id":"%b","application_id":%b,%b' % (id_.encode(), *each)
            for id_, each in zip(ids, named, strict=True)
        ]
        entries = zip(
            ids,
            repeat(version_id),
            repeat(change_id),
            repeat(caller),
            applicants.ids,
            decisions,
            [f"{month}{verdict.traced}{own}" for verdict, own in zip(verdicts, bands, strict=True)],
            [str(sent, "utf-8") for sent in applicants.sent],
            repeat(applicants.formats),
            map(bytes.decode, answers),
        )
        return Scored(decisions, answers, list(entries))

    def explained(self, answers: list[bytes], rows: Sequence[Row]) -> list[bytes]:
        """If that was asked for. An explanation is never stored, as neighbours are other customers."""
        if not self.plan.options.explain:
            return answers
        explanations = map(self.serving.explanation, rows)
        return [
            b"%b,%b" % (answer[:-1], orjson.dumps(more)[1:]) if more else answer
            for answer, more in zip(answers, explanations, strict=True)
        ]


class _Burst:
    """Single applicants that arrived together. They are scored as one batch, which costs each far less."""

    scored: Scored

    def __init__(self, run: Run) -> None:
        self.run = run
        self.applicants = Applicants()
        self.stored: asyncio.Future[Sequence[object]] = asyncio.get_running_loop().create_future()


class Scoring:
    """One for each process, made and used on its event loop."""

    def __init__(self, database: Database, start_writer: Start) -> None:
        self.database = database
        self.cache = ServingCache(database)
        self.writer = GroupCommit(database, start_writer)
        self._bursts: dict[tuple[Serving, str], _Burst] = {}
        self._current: BriefCache[tuple[str, str | None, int | None], Serving] = BriefCache(
            lambda key: self.cache.current(key[0], VersionChoice(alias=key[1], version=key[2]))
        )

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
        (holder,) = await self.writer.submit(
            idempotency.stake, [Claim(ticket, [serving.version_id, serving.change_id, prefix])]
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

    async def record(self, run: Run, scored: Scored) -> list[bytes]:
        """Gives the answers once they are durable. A retry gets those that were first stored."""
        if scored.entries:
            await self.writer.submit(_insert_unless_there if run.plan.ticket else _insert, scored.entries)
            if run.plan.is_retry:
                return await asyncio.to_thread(self._first_stored, [entry[0] for entry in scored.entries])
        return scored.answers

    async def predict(
        self, run: Run, application_id: str | None, applicant: Mapping[str, object] | Raw
    ) -> tuple[Decision | None, bytes]:
        """One applicant, parsed or as the JSON that was sent."""
        _, _, _, caller, options, ticket, _ = run.plan
        is_plain = not (ticket or options.dry_run or options.explain)
        burst = (is_plain and self._bursts.get((run.serving, caller))) or _Burst(run)
        place = len(burst.applicants.rows)
        try:
            run.serving.tidy.add(burst.applicants, application_id, applicant)
        except ApplicantError as error:
            await self.abandon(run)
            raise applicant_error(error, "applicant") from None
        if not is_plain:
            scored = run.score(burst.applicants)
            return scored.decisions[0], run.explained(await self.record(run, scored), burst.applicants.rows)[
                0
            ]
        if not place:
            self._bursts[run.serving, caller] = burst
            asyncio.get_running_loop().call_soon(self._close, burst)
        elif place + 1 == _BURST_SIZE:
            self._close(burst)
        try:
            await burst.stored
        except RefusedError:
            await self.writer.submit(_insert, [burst.scored.entries[place]])
        return burst.scored.decisions[place], burst.scored.answers[place]

    def _close(self, burst: "_Burst") -> None:
        if self._bursts.get(key := (burst.run.serving, burst.run.plan.caller)) is burst:
            del self._bursts[key]
            try:
                burst.scored = burst.run.score(burst.applicants)
                self.writer.submit(_insert, burst.scored.entries, burst.stored)
            except Exception as error:
                burst.stored.set_exception(error)

    def _first_stored(self, ids: Sequence[str]) -> list[bytes]:
        stored = select(predictions).where(predictions.c.id >= ids[0], predictions.c.id <= ids[-1])
        with self.database.read() as connection:
            first = {row.id: row for row in connection.execute(stored)}
        if any(row.erased_at for row in first.values()):
            raise GoneError(
                "erased", "The answer to this request has been erased. Use a new Idempotency-Key."
            )
        return [first[id_].answer.encode() for id_ in ids]

    def _release(self, ticket: Ticket) -> None:
        with self.database.write() as connection:
            idempotency.release(connection, ticket)


def _insert(database: Database, connection: Connection, entries: list[Entry]) -> tuple[()]:
    insert_rows(connection, predictions, _COLUMNS, entries)
    return ()


def _insert_unless_there(database: Database, connection: Connection, entries: list[Entry]) -> tuple[()]:
    """Only a request with an Idempotency-Key can meet its own rows, and the plain insert is faster."""
    insert_rows(
        connection, predictions, _COLUMNS, sorted(entries, key=itemgetter(0)), "ON CONFLICT DO NOTHING"
    )
    return ()
