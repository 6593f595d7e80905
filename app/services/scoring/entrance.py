"""The one scoring path. Every protocol starts a run, scores its applicants with it, and records them."""

import asyncio
from bisect import bisect_left
from collections.abc import Awaitable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Raw
from msgspec.json import encode

from app.core.decision.policy import Decision
from app.core.table import Row
from app.errors import GoneError, InvalidError
from app.runtime.limiter import Limiter
from app.runtime.ttl_cache import TtlCache
from app.schemas.scoring import ScoringOptions, VersionChoice
from app.services import idempotency
from app.services.audit_log import blocks, ids, reading
from app.services.audit_log.blocks import NewBlock
from app.services.audit_log.writer import LogWriter, Start
from app.services.idempotency import Claim, Ticket
from app.services.keys import Caller
from app.services.scoring.applicants import Applicants
from app.services.scoring.model_cache import ModelCache
from app.services.scoring.scorer import Serving
from app.store.database import Database


class Scored(NamedTuple):
    decisions: list[Decision | None]
    # JSON without its opening brace, so that a batch can put each row's number first without a copy.
    answers: list[bytes]
    # Empty in a dry run.
    traces: list[str]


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
        verdicts, texts = self.serving.answer(applicants.rows, applicants.notices)
        decisions = [verdict.decision for verdict in verdicts]
        named = map(encode, applicants.ids)
        if self.plan.options.dry_run:
            layout = b'"id":null,"application_id":%b,%b'
            return Scored(decisions, [layout % each for each in zip(named, texts, strict=True)], [])
        layout = b'"id":"%b","application_id":%%b,%%b' % ids.template(self.plan.prefix).encode()
        answers = [layout % each for each in zip(applicants.numbers, named, texts, strict=True)]
        month, bands = ids.month_of(self.plan.prefix), self.serving.tracer.bands(applicants.rows)
        traces = [f"{month}{verdict.traced}{own}" for verdict, own in zip(verdicts, bands, strict=True)]
        return Scored(decisions, answers, traces)

    def blocks(self, applicants: Applicants, scored: Scored) -> list[NewBlock]:
        plan, numbers, made, start = self.plan, applicants.numbers, [], 0
        while start < len(numbers):
            part = slice(start, bisect_left(numbers, ids.first_row(numbers[start]) + ids.ROWS_PER_BLOCK))
            block = NewBlock(
                ids.block_for(plan.prefix, numbers[start]),
                plan.version_id,
                plan.change_id,
                plan.caller,
                applicants.formats,
                encode(numbers[part]).decode(),
                encode(applicants.ids[part]).decode(),
                encode(scored.decisions[part]).decode(),
                encode(scored.traces[part]).decode(),
                blocks.as_array(applicants.sent[part]),
                b"[{%b]" % b",{".join(scored.answers[part]),
            )
            made.append(block)
            start = part.stop
        return made

    def explained(self, answers: list[bytes], rows: Sequence[Row]) -> list[bytes]:
        """An explanation is never stored, as neighbours are other customers."""
        explanations = map(self.serving.explanation, rows)
        return [
            b"%b,%b" % (answer[:-1], encode(more)[1:]) if more else answer
            for answer, more in zip(answers, explanations, strict=True)
        ]


class Scoring:
    """One for each process, made and used on its event loop."""

    def __init__(self, database: Database, start_writer: Start) -> None:
        self.database = database
        self.cache = ModelCache(database)
        self.writer = LogWriter(database, start_writer)
        # More batches at once would finish no sooner, and would hold more memory.
        self.batch_gate = Limiter(4)
        self._current: TtlCache[tuple[str, str | None, int | None], Serving] = TtlCache(
            lambda key: self.cache.current(key[0], VersionChoice(alias=key[1], version=key[2]))
        )

    def serving(self, caller: Caller, name: str, choice: VersionChoice) -> Awaitable[Serving]:
        if choice.version:
            caller.require("analyst", "`version`")
        return self._current.get((name, choice.alias, choice.version))

    async def start(
        self, caller: Caller, name: str, options: ScoringOptions, ticket: Ticket | None = None
    ) -> Run:
        if options.dry_run or options.explain:
            caller.require("analyst", "`dry_run` or `explain`")
        serving = await self.serving(caller, name, options)
        prefix = ids.new_prefix(serving.model_id)
        if ticket is None or options.dry_run:
            return Run(Plan(serving.version_id, serving.change_id, prefix, caller.name, options), serving)
        claim = Claim(ticket, [serving.version_id, serving.change_id, prefix])
        holder: Claim = await self.writer.submit(idempotency.stake, claim)
        version_id, change_id, first_prefix = holder.granted_to(ticket)
        plan = Plan(version_id, change_id, first_prefix, caller.name, options, ticket, first_prefix != prefix)
        return await self.resume(plan) if plan.is_retry else Run(plan, serving)

    async def resume(self, plan: Plan) -> Run:
        return Run(plan, await asyncio.to_thread(self.cache.as_it_was, plan.version_id, plan.change_id))

    async def abandon(self, run: Run) -> None:
        """For a request that is refused before anything is stored."""
        if run.plan.ticket and not run.plan.is_retry:
            await asyncio.to_thread(self._release, run.plan.ticket)

    async def record(self, run: Run, applicants: Applicants, scored: Scored) -> list[bytes]:
        """Gives the answers, explained if asked, once durable. A retry gets those that were first stored."""
        answers = scored.answers
        if scored.traces:
            insert = blocks.insert_if_new if run.plan.ticket else blocks.insert
            await self.writer.submit(insert, run.blocks(applicants, scored), len(answers))
            if run.plan.is_retry:
                answers = await asyncio.to_thread(
                    self._first_stored, ids.for_rows(run.plan.prefix, applicants.numbers)
                )
        return run.explained(answers, applicants.rows) if run.plan.options.explain else answers

    async def predict(
        self, run: Run, application_id: str | None, sent: Mapping[str, object] | Raw
    ) -> tuple[Decision | None, bytes]:
        """One applicant, parsed or as the JSON that was sent."""
        try:
            run.serving.tidy.add(applicant := Applicants(), application_id, sent)
        except InvalidError:
            await self.abandon(run)
            raise
        scored = run.score(applicant)
        return scored.decisions[0], b"{" + (await self.record(run, applicant, scored))[0]

    def _first_stored(self, prediction_ids: Sequence[str]) -> list[bytes]:
        with self.database.read() as connection:
            first = reading.by_ids(connection, prediction_ids)
        if any(entry.erased_at for entry in first):
            raise GoneError(
                "erased", "The answer to this request has been erased. Use a new Idempotency-Key."
            )
        return [entry.answer[1:] for entry in first]

    def _release(self, ticket: Ticket) -> None:
        with self.database.write() as connection:
            idempotency.release(connection, ticket)
