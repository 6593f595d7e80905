"""Scoring a file of applicants. A row that cannot be scored fails alone."""

import asyncio
import io
import time
from collections import Counter
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import orjson

from app import importing
from app.core.learner import Progress
from app.core.policy import Decision
from app.core.serving.binding import ApplicantError, Bound
from app.core.values import ColumnFormat, fold
from app.errors import InvalidError
from app.importing import BrokenRow
from app.schemas.scoring import BatchOptions
from app.services import prediction_ids, uploads
from app.services.answer_csv import AnswerCsv
from app.services.answers import to_json
from app.services.keys import Caller
from app.services.scoring import Entry, Plan, Run, Scoring, applicant_error, as_sent, read_application_id
from app.services.serving_cache import choose
from app.store.database import Database

_ROWS_A_CHUNK = 1000
PACKED = (b"\x1f\x8b", b"PK", b"\xd0\xcf")
# Other requests get a turn after this long, which is checked every so many rows.
_TURN_SECONDS, _ROWS_A_CHECK = 0.008, 16


@dataclass
class Tally:
    """What a batch came to. Its answer is `preamble` and then the output file."""

    decisions: Counter[Decision | None] = field(default_factory=Counter)
    failed: int = 0
    preamble: bytes = b""


@dataclass
class _Chunk:
    first_row: int
    entries: list[Entry] = field(default_factory=list)
    # For each row: its entry's values, or the JSON of its failure.
    results: list[Bound | str] = field(default_factory=list)


def is_quick_to_open(file: BinaryIO) -> bool:
    """A small gzip file or workbook can unpack to a great deal."""
    return isinstance(file, io.BytesIO) and not file.getvalue().startswith(PACKED)


@contextmanager
def open_rows(
    database: Database, run: Run, file: BinaryIO, options: BatchOptions
) -> Iterator[importing.Rows]:
    known = {feature.name: feature.format for feature in run.serving.profile.features}
    with importing.read_rows(file, options.for_reader(), uploads.limits(database), known=known) as rows:
        yield rows


async def score_rows(
    scoring: Scoring,
    run: Run,
    rows: importing.Rows,
    id_column: str | None,
    output: BinaryIO,
    as_csv: bool,
    progress: Progress = lambda done: None,
) -> Tally:
    scorer, writer = _RowScorer(run, rows.formats, id_column), _Writer(run, output, as_csv)
    # One chunk is being stored while the next is scored.
    storing: tuple[_Chunk, Awaitable[Sequence[Entry]]] | None = None
    done = 0
    for applicants in rows.chunks(_ROWS_A_CHUNK):
        chunk = await scorer.score(applicants, done + 1)
        if storing:
            writer.add(storing[0], await storing[1])
        storing = chunk, scoring.record(run, chunk.entries)
        done += len(applicants)
        progress(done / rows.rows)
    if storing:
        writer.add(storing[0], await storing[1])
    return writer.finish()


def plan_for(database: Database, name: str, options: BatchOptions, caller: Caller) -> Plan:
    version, change = choose(database, name, options)
    return Plan(
        version.id,
        change.id if change else None,
        prediction_ids.new_prefix(version.model_id),
        caller.name,
        options,
    )


def score_file(
    database: Database,
    plan: Plan,
    file: BinaryIO,
    options: BatchOptions,
    output: BinaryIO,
    as_csv: bool,
    progress: Progress = lambda done: None,
) -> Tally:
    """The same, for a process that has no event loop."""

    async def score() -> Tally:
        scoring = Scoring(database)
        try:
            run = await scoring.resume(plan)
            with open_rows(database, run, file, options) as rows:
                return await score_rows(scoring, run, rows, options.id_column, output, as_csv, progress)
        finally:
            await scoring.close()

    return asyncio.run(score())


async def score_all(
    scoring: Scoring, run: Run, applicants: Sequence[dict[str, object]]
) -> list[dict[str, Any]]:
    """For a protocol that cannot fail one row alone: every answer, or an error and nothing stored."""
    chunk = await _RowScorer(run, {}, None).score(applicants, 1)
    if failure := next((orjson.loads(result) for result in chunk.results if isinstance(result, str)), None):
        raise InvalidError(failure["error"]["code"], f"Row {failure['row']}: {failure['error']['detail']}")
    return [orjson.loads(entry.answer) for entry in await scoring.record(run, chunk.entries)]


class _RowScorer:
    def __init__(self, run: Run, formats: Mapping[str, ColumnFormat], id_column: str | None) -> None:
        self._run = run
        profile = run.serving.profile
        own = {
            each.name: formats[each.name]
            for each in profile.features
            if formats.get(each.name, each.format) != each.format
        }
        self._formats = to_json(own) if own else None
        self._id_column = id_column
        self._id_names = (
            [id_column] if id_column else ["application_id", profile.id_column or "application_id"]
        )
        self._id_fields: dict[tuple[str, ...], str | None] = {}
        self._binder = run.serving.binder_for(own, id_column)

    async def score(self, applicants: Sequence[dict[str, object] | BrokenRow], first_row: int) -> _Chunk:
        chunk = _Chunk(first_row)
        if first_row == 1:
            self._check_id_column(applicants)
        turn_ends = time.perf_counter() + _TURN_SECONDS
        for row, applicant in enumerate(applicants, first_row):
            chunk.results.append(self._score_one(row, applicant, chunk.entries))
            if not row % _ROWS_A_CHECK and time.perf_counter() > turn_ends:
                await asyncio.sleep(0)
                turn_ends = time.perf_counter() + _TURN_SECONDS
        return chunk

    def _score_one(
        self, row: int, applicant: dict[str, object] | BrokenRow, entries: list[Entry]
    ) -> Bound | str:
        if isinstance(applicant, BrokenRow):
            return _failure(row, None, InvalidError("invalid_row", applicant.detail))
        application_id = None
        try:
            if id_field := self._id_field(applicant):
                application_id = read_application_id(applicant[id_field])
            bound = self._binder.bind(applicant)
            sent = "" if self._run.plan.options.dry_run else as_sent(applicant, bound)
        except ApplicantError as error:
            return _failure(row, application_id, applicant_error(error))
        entries.append(self._run.score(row, application_id, bound, sent, self._formats))
        return bound

    def _id_field(self, applicant: dict[str, object]) -> str | None:
        names = tuple(applicant)
        if names not in self._id_fields:
            spelt = {fold(name): name for name in names}
            found = next((spelt[fold(name)] for name in self._id_names if fold(name) in spelt), None)
            self._id_fields = {names: found}
        return self._id_fields[names]

    def _check_id_column(self, applicants: Sequence[dict[str, object] | BrokenRow]) -> None:
        if self._id_column and not any(
            isinstance(each, dict) and self._id_field(each) for each in applicants
        ):
            raise InvalidError(
                "unknown_column", f"id_column names `{self._id_column}`, which the file lacks."
            )


def _failure(row: int, application_id: str | None, error: InvalidError) -> str:
    return to_json({"row": row, "application_id": application_id, "error": error.as_data()})


class _Writer:
    def __init__(self, run: Run, output: BinaryIO, as_csv: bool) -> None:
        self._run = run
        self._output = output
        self._tally = Tally()
        classes = () if run.serving.policy else run.serving.profile.classes
        self._csv = AnswerCsv(output, classes, ["row"]) if as_csv else None

    def add(self, chunk: _Chunk, entries: Sequence[Entry]) -> None:
        self._tally.decisions.update([entry.decision for entry in entries])
        self._tally.failed += len(chunk.results) - len(entries)
        items = ",".join(self._items(chunk, iter(entries)))
        if self._csv:
            self._csv.add(orjson.loads(f"[{items}]"))
        else:
            self._output.write(b"," * (chunk.first_row > 1))
            self._output.write(items.encode())

    def _items(self, chunk: _Chunk, entries: Iterator[Entry]) -> Iterator[str]:
        explain = self._run.plan.options.explain
        for row, result in enumerate(chunk.results, chunk.first_row):
            if isinstance(result, str):
                yield result
            else:
                answer = next(entries).answer
                yield f'{{"row":{row},{(self._run.explained(answer, result) if explain else answer)[1:]}'

    def finish(self) -> Tally:
        if not self._csv:
            self._output.write(b"]}")
        self._tally.preamble = self._csv.preamble if self._csv else b'{"predictions":['
        self._output.flush()
        return self._tally
