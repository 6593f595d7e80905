"""The one entrance to scoring. It checks the caller's rights, scores, logs, counts, and honours retries.

`score_one` takes a single applicant, `score_many` a file or tensors, and `rescore` applicants that are
already in the log. Each of them gets its answers from `Scorer.answer`.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, TypeVar

from msgspec import Raw
from msgspec.structs import asdict

from app.core.decision.policy import Decision
from app.errors import ConflictError, GoneError, InvalidError, NotFoundError, TooLargeError, UnavailableError
from app.runtime.limiter import Limiter
from app.runtime.ttl_cache import TtlCache
from app.schemas.answers import FailedRow, Prediction
from app.schemas.scoring import ScoringOptions, VersionChoice
from app.services import idempotency
from app.services.audit_log import blocks, ids, reading, recording
from app.services.audit_log.blocks import Entry, Origin
from app.services.audit_log.recording import Recording
from app.services.audit_log.writer import LogWriter, RefusedError, Start
from app.services.idempotency import IdempotencyKey, Reservation
from app.services.keys import Caller
from app.services.scoring.applicants import Applicant, Applicants
from app.services.scoring.batcher import Batcher
from app.services.scoring.model_cache import ModelCache
from app.services.scoring.scorer import Scorer
from app.store.database import Database

T = TypeVar("T")
Results = Sequence[Prediction | FailedRow]
# Told of the decisions that were logged, with their model and version.
Count = Callable[[str, int, Iterable[Decision | None] | Mapping[Decision | None, int]], None]

# More would share a commit no better, and would keep the first of a rush waiting for the last.
_MAX_SINGLES_TOGETHER = 32
# More batches at once would finish no sooner, and would hold more memory.
_MAX_BATCHES_AT_ONCE = 4
# While a batch is scored, other requests get a turn about this often.
_TURN_SECONDS, _FIRST_TURN_ROWS = 0.005, 32


class ScoringRequest(NamedTuple):
    caller: Caller
    model: str
    options: ScoringOptions
    idempotency_key: IdempotencyKey | None = None


class _Placement(NamedTuple):
    """What fixes a request's predictions, ids included. An idempotency key is reserved for one."""

    version_id: int
    change_id: int | None
    prefix: str
    first_row: int = 1


class _KeyHeldError(UnavailableError):
    """An earlier request holds the key. A caller sees this only if the key expires at that very moment."""

    def __init__(self, *_: object) -> None:
        super().__init__("overloaded", "This Idempotency-Key has just expired. Retry shortly.")


class ScoringService:
    """One for each process, made and used on its event loop."""

    def __init__(self, database: Database, start_writer: Start, count: Count = lambda *_: None) -> None:
        self.database = database
        self.cache = ModelCache(database)
        self.writer = LogWriter(database, start_writer)
        self.count = count
        self.batch_limiter = Limiter(_MAX_BATCHES_AT_ONCE)
        self._singles = Batcher(self._score_singles, _MAX_SINGLES_TOGETHER)
        self._current: TtlCache[tuple[str, str | None, int | None], Scorer] = TtlCache(
            lambda key: self.cache.current(key[0], VersionChoice(alias=key[1], version=key[2]))
        )

    def scorer(self, caller: Caller, name: str, choice: VersionChoice) -> Awaitable[Scorer]:
        """What serves an alias or a version now."""
        if choice.version:
            caller.require("analyst", "`version`")
        return self._current.get((name, choice.alias, choice.version))

    def score_one(
        self, request: ScoringRequest, application_id: str | None, sent: Mapping[str, object] | Raw
    ) -> Awaitable[Prediction]:
        """One applicant, parsed or as the JSON that was sent. The answer comes once it is durably stored."""

        async def attempt(scorer: Scorer, first: _Placement | None) -> Prediction:
            applicant = scorer.json_reader.read_one(sent)
            if first:
                (alone := Applicants()).append(first.first_row, application_id, applicant)
                answer: Prediction | None = (await self._repeat(request, scorer, first, alone))[0]
            else:
                group = (scorer, request.caller.name, request.options.dry_run)
                item = (application_id, applicant, request.idempotency_key)
                try:
                    answer = await self._singles.submit(group, item)
                except RefusedError:  # alone, only the one at fault will fail
                    (answer,) = await self._score_singles(group, [item])
            if answer is None:
                raise _KeyHeldError
            if request.options.explain:
                scorer.explain(answer, applicant[0])
            return answer

        return self._once(request, attempt)

    def score_many(
        self,
        request: ScoringRequest,
        read: Callable[[Scorer], Generator[Applicants, None, None]],
        deliver: Callable[[Results], None],
    ) -> Awaitable[None]:
        """Each chunk's results are delivered in order, once stored. For a retry, `read` is called again."""

        async def attempt(scorer: Scorer, first: _Placement | None) -> None:
            placement, key = first or _new_placement(scorer), request.idempotency_key
            with closing(read(scorer)) as chunks:
                for applicants in chunks:
                    if first:
                        answers = await self._repeat(request, scorer, first, applicants)
                    elif request.options.dry_run:
                        answers = await _answer_in_turns(scorer, applicants, None)
                    else:
                        answers = await _answer_in_turns(scorer, applicants, placement.prefix)
                        # The key is reserved in the commit of the first chunk.
                        keys, key = [((key, placement[:]), applicants.numbers)] if key else [], None
                        caller, prefix = request.caller.name, placement.prefix
                        if not all(await self._record(scorer, caller, prefix, applicants, answers, keys)):
                            raise _KeyHeldError
                        self.count(scorer.name, scorer.number, [answer.decision for answer in answers])
                    if request.options.explain:
                        for answer, row in zip(answers, applicants.rows, strict=True):
                            scorer.explain(answer, row)
                    deliver(_in_row_order(applicants, answers))

        return self._once(request, attempt)

    async def _once(
        self, request: ScoringRequest, attempt: Callable[[Scorer, _Placement | None], Awaitable[T]]
    ) -> T:
        """Takes a request as new, which spares it a look-up. If its key proves held, it is a retry."""
        caller, name, options, key = request
        if options.dry_run or options.explain:
            caller.require("analyst", "`dry_run` or `explain`")
        try:
            return await attempt(await self.scorer(caller, name, options), None)
        # The first attempt's version may have taken what the present one refuses.
        except (_KeyHeldError, InvalidError, TooLargeError, NotFoundError, ConflictError):
            first = None if not key or options.dry_run else await asyncio.to_thread(self._placement_of, key)
            if first is None:
                raise
        return await attempt(await asyncio.to_thread(self.cache.as_it_was, *first[:2]), first)

    async def _score_singles(
        self,
        group: tuple[Scorer, str, bool],
        items: list[tuple[str | None, Applicant, IdempotencyKey | None]],
    ) -> Sequence[Prediction | None]:
        """None stands for one whose key an earlier request holds."""
        scorer, caller, dry_run = group
        placement, applicants = _new_placement(scorer), Applicants()
        keys: list[tuple[Reservation, Sequence[int]]] = []
        for number, (application_id, applicant, key) in enumerate(items, 1):
            applicants.append(number, application_id, applicant)
            if key:
                keys.append(((key, (*placement[:3], number)), (number,)))
        answers = _answer(scorer, applicants, None if dry_run else placement.prefix)
        if dry_run:
            return answers
        granted = await self._record(scorer, caller, placement.prefix, applicants, answers, keys)
        stored: list[Prediction | None] = [*answers]
        for (_, (number,)), is_granted in zip(keys, granted, strict=True):
            if not is_granted:
                stored[number - 1] = None
        self.count(scorer.name, scorer.number, [answer.decision for answer in stored if answer])
        return stored

    async def _repeat(
        self, request: ScoringRequest, scorer: Scorer, first: _Placement, applicants: Applicants
    ) -> list[Prediction]:
        """The answers that were first stored. A batch that was cut off has its other rows stored now."""
        wanted = ids.for_rows(first.prefix, applicants.numbers)
        if len(stored := await asyncio.to_thread(self._stored, wanted)) < len(wanted):
            answers = await _answer_in_turns(scorer, applicants, first.prefix)
            await self._record(scorer, request.caller.name, first.prefix, applicants, answers, is_retry=True)
            stored = await asyncio.to_thread(self._stored, wanted)
        if any(entry.erased_at for entry in stored):
            raise GoneError(
                "erased", "The answer to this request has been erased. Use a new Idempotency-Key."
            )
        return [Prediction(**asdict(entry.read_answer())) for entry in stored]

    def _record(
        self,
        scorer: Scorer,
        caller: str,
        prefix: str,
        applicants: Applicants,
        answers: Sequence[Prediction],
        keys: Sequence[tuple[Reservation, Sequence[int]]] = (),
        is_retry: bool = False,
    ) -> Awaitable[list[bool]]:
        """Done once the answers are durable. Says of each key whether it was free."""
        origin = Origin(scorer.version_id, scorer.change_id, caller, applicants.formats)
        traces = scorer.traces(ids.month_of(prefix), answers, applicants.rows)
        new = blocks.pack(origin, prefix, applicants.numbers, applicants.sent, answers, traces)
        return self.writer.submit(recording.store, Recording(new, keys, is_retry), len(answers))

    def _placement_of(self, key: IdempotencyKey) -> _Placement | None:
        with self.database.read() as connection:
            reserved = idempotency.reserved_for(connection, key)
        return _Placement(*reserved) if reserved else None

    def _stored(self, prediction_ids: Sequence[str]) -> list[Entry]:
        with self.database.read() as connection:
            return reading.by_ids(connection, prediction_ids)


def rescore(scorer: Scorer, entries: Sequence[Entry]) -> Results:
    """A result for each logged applicant, as this scorer would give it. Nothing is stored or counted."""
    results: list[Prediction | FailedRow] = []
    for formats, alike in groupby(entries, lambda entry: entry.block.formats):
        applicants = scorer.read_logged([entry.applicant for entry in alike], formats)
        results += _in_row_order(applicants, _answer(scorer, applicants, None))
    return results


def _new_placement(scorer: Scorer) -> _Placement:
    return _Placement(scorer.version_id, scorer.change_id, ids.new_prefix(scorer.model_id))


def _answer(
    scorer: Scorer, applicants: Applicants, prefix: str | None, part: slice = slice(None)
) -> list[Prediction]:
    """Without a prefix the answers have no ids, as in a dry run."""
    numbers = applicants.numbers[part]
    own_ids = ids.for_rows(prefix, numbers) if prefix else [None] * len(numbers)
    return scorer.answer(own_ids, applicants.ids[part], applicants.rows[part], applicants.warnings[part])


async def _answer_in_turns(scorer: Scorer, applicants: Applicants, prefix: str | None) -> list[Prediction]:
    answers: list[Prediction] = []
    size = _FIRST_TURN_ROWS
    while (done := len(answers)) < len(applicants.rows):
        started = time.perf_counter()
        answers += _answer(scorer, applicants, prefix, slice(done, done + size))
        spent = time.perf_counter() - started
        size = max(round(size * _TURN_SECONDS / spent), 1)
        if spent > _TURN_SECONDS / 2 and len(answers) < len(applicants.rows):
            await asyncio.sleep(0)
    return answers


def _in_row_order(applicants: Applicants, answers: list[Prediction]) -> Results:
    for answer, number in zip(answers, applicants.numbers, strict=True):
        answer.row = number
    if applicants.failures:
        return sorted([*answers, *applicants.failures], key=attrgetter("row"))
    return answers
