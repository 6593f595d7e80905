"""Scoring a file of applicants. A row that cannot be scored fails alone."""

import asyncio
import io
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, BinaryIO

import orjson

from app import importing
from app.core.decision.policy import Decision
from app.core.learner import Progress
from app.core.values import ColumnFormat, fold
from app.errors import InvalidError, TooLargeError
from app.importing import BrokenRow
from app.schemas.datasets import FileOptions
from app.schemas.scoring import BatchOptions
from app.services.audit_log import ids, writer
from app.services.datasets import uploads
from app.services.keys import Caller
from app.services.scoring import fast_json
from app.services.scoring.answer_csv import AnswerCsv
from app.services.scoring.applicants import Applicants
from app.services.scoring.entrance import Plan, Run, Scored, Scoring
from app.services.scoring.model_cache import choose
from app.services.scoring.scorer import Serving
from app.store.database import Database
from app.store.types import to_json

# A web process scores a batch of up to this size itself.
_SMALL_ROWS = 5000
# A header is sent once and logged with every row, so a small file could fill the memory.
_MAX_HEADER_BYTES, _HEADER_BYTES_PER_CHUNK = 2**17, 2**23
_BLOCKS_PER_CHUNK = 4
# Other requests get a turn about this often.
_TURN_SECONDS, _FIRST_TURN_ROWS = 0.005, 32
_READING_OPTIONS = {*FileOptions.model_fields, "id_column"}
_row_opening = lru_cache(_SMALL_ROWS)(b',{"row":%d,'.__mod__)


@dataclass
class Tally:
    """What a batch came to. Its answer is `preamble` and then the output file."""

    decisions: Counter[Decision | None] = field(default_factory=Counter)
    failed: int = 0
    preamble: bytes = b""


async def score_if_small(
    scoring: Scoring, run: Run, file: BinaryIO, options: BatchOptions, output: BinaryIO, as_csv: bool
) -> Tally | None:
    """None, with nothing done, if the file would hold up other requests for too long."""
    if not isinstance(file, io.BytesIO) or importing.is_packed(file):
        return None
    most_rows = min(_SMALL_ROWS, scoring.database.settings.max_rows)
    async with scoring.batch_gate:
        has_options = not options.model_fields_set.isdisjoint(_READING_OPTIONS)
        items = [] if has_options else fast_json.split(file.getvalue())
        if 0 < len(items) <= most_rows and (applicants := run.serving.tidy.read(items)):
            return await _score(scoring, run, [applicants], _Writer(run, output, as_csv))
        with _open_rows(scoring.database, run, file, options) as rows:
            if rows.rows <= _SMALL_ROWS and rows.rows * _header_bytes(rows) <= _HEADER_BYTES_PER_CHUNK:
                chunks = _read(run.serving, rows, options.id_column)
                return await _score(scoring, run, chunks, _Writer(run, output, as_csv))
    file.seek(0)
    return None


def plan_for(database: Database, name: str, options: BatchOptions, caller: Caller) -> Plan:
    version, change = choose(database, name, options)
    prefix = ids.new_prefix(version.model_id)
    return Plan(version.id, change.id if change else None, prefix, caller.name, options)


def score_file(
    database: Database,
    plan: Plan,
    file: BinaryIO,
    options: BatchOptions,
    output: BinaryIO,
    as_csv: bool,
    progress: Progress = lambda done: None,
) -> Tally:
    """A file of any size, in a process that has no event loop."""

    async def score() -> Tally:
        scoring = Scoring(database, writer.in_a_thread)
        try:
            run = await scoring.resume(plan)
            with _open_rows(database, run, file, options) as rows:
                chunks = _read(run.serving, rows, options.id_column, progress)
                return await _score(scoring, run, chunks, _Writer(run, output, as_csv))
        finally:
            await scoring.writer.close()

    return asyncio.run(score())


async def score_all(scoring: Scoring, run: Run, records: Sequence[dict[str, object]]) -> list[dict[str, Any]]:
    """For a protocol that cannot fail one row alone: every answer, or an error and nothing stored."""
    applicants = _RowReader(run.serving, {}, None).read(records, 1)
    for number, failure in applicants.failures.items():
        error = orjson.loads(b"{" + failure)["error"]
        raise InvalidError(error["code"], f"Row {number}: {error['detail']}")
    answers = await scoring.record(run, applicants, await _score_in_turns(run, applicants))
    return [orjson.loads(b"{" + answer) for answer in answers]


def _open_rows(
    database: Database, run: Run, file: BinaryIO, options: BatchOptions
) -> AbstractContextManager[importing.Rows]:
    known = {feature.name: feature.format for feature in run.serving.profile.features}
    return importing.read_rows(file, options.for_reader(), uploads.limits(database), known=known)


def _header_bytes(rows: importing.Rows) -> int:
    if (size := len(orjson.dumps(list(rows.names)))) > _MAX_HEADER_BYTES:
        raise TooLargeError(
            "names_too_long", f"The columns' names pass {_MAX_HEADER_BYTES:,} bytes together. Shorten them."
        )
    return size


def _read(
    serving: Serving, rows: importing.Rows, id_column: str | None, progress: Progress = lambda done: None
) -> Iterator[Applicants]:
    reader, done = _RowReader(serving, rows.formats, id_column), 0
    # A chunk is stored as whole blocks of the log.
    blocks = _HEADER_BYTES_PER_CHUNK // (_header_bytes(rows) * ids.ROWS_PER_BLOCK)
    for records in rows.chunks(ids.ROWS_PER_BLOCK * min(max(blocks, 1), _BLOCKS_PER_CHUNK)):
        if (
            id_column
            and not done
            and not any(isinstance(each, dict) and reader.id_field(each) for each in records)
        ):
            raise InvalidError("unknown_column", f"id_column names `{id_column}`, which the file lacks.")
        yield reader.read(records, done + 1)
        progress((done := done + len(records)) / rows.rows)


async def _score(scoring: Scoring, run: Run, chunks: Iterable[Applicants], writer: "_Writer") -> Tally:
    for applicants in chunks:
        scored = await _score_in_turns(run, applicants)
        writer.add(applicants, scored.decisions, await scoring.record(run, applicants, scored))
    return writer.finish()


async def _score_in_turns(run: Run, applicants: Applicants) -> Scored:
    whole, done, size = Scored([], [], []), 0, _FIRST_TURN_ROWS
    while done < len(applicants.rows):
        started = time.perf_counter()
        part = run.score(applicants.part(done, done + size))
        whole.decisions.extend(part.decisions)
        whole.answers.extend(part.answers)
        whole.traces.extend(part.traces)
        done += size
        spent = time.perf_counter() - started
        size = max(round(size * _TURN_SECONDS / spent), 1)
        if spent > _TURN_SECONDS / 2 and done < len(applicants.rows):
            await asyncio.sleep(0)
    return whole


class _RowReader:
    def __init__(self, serving: Serving, formats: Mapping[str, ColumnFormat], id_column: str | None) -> None:
        features = serving.profile.features
        own = {
            each.name: formats[each.name]
            for each in features
            if formats.get(each.name, each.format) != each.format
        }
        self._formats = to_json(own) if own else None
        self._binder = serving.binder_for(own, id_column)
        self._id_names = (
            [id_column] if id_column else ["application_id", serving.profile.id_column or "application_id"]
        )

    def read(self, records: Sequence[dict[str, object] | BrokenRow], first_number: int) -> Applicants:
        applicants, names, id_field = Applicants(formats=self._formats), None, None
        for number, record in enumerate(records, first_number):
            if isinstance(record, BrokenRow):
                applicants.fail(number, None, InvalidError("invalid_row", record.detail))
                continue
            if names != (names := tuple(record)):
                id_field = self.id_field(record)
            applicants.add_row(number, None if id_field is None else record[id_field], record, self._binder)
        return applicants

    def id_field(self, record: dict[str, object]) -> str | None:
        spelt = {fold(name): name for name in record}
        return next((spelt[fold(name)] for name in self._id_names if fold(name) in spelt), None)


class _Writer:
    def __init__(self, run: Run, output: BinaryIO, as_csv: bool) -> None:
        self._output = output
        self._tally = Tally()
        classes = () if run.serving.policy else run.serving.profile.classes
        self._csv = AnswerCsv(output, classes, ["row"]) if as_csv else None
        if not as_csv:
            output.write(b'{"predictions":[')

    def add(self, applicants: Applicants, decisions: list[Decision | None], answers: Sequence[bytes]) -> None:
        numbers: Sequence[int] = applicants.numbers
        if applicants.failures:
            numbers, answers = zip(
                *sorted([*zip(numbers, answers, strict=True), *applicants.failures.items()]), strict=True
            )
        pieces = [b""] * (2 * len(numbers))
        pieces[::2], pieces[1::2] = map(_row_opening, numbers), answers
        if self._csv or numbers[0] == 1:
            pieces[0] = pieces[0].removeprefix(b",")
        if self._csv:
            self._csv.add(orjson.loads(b"".join([b"[", *pieces, b"]"])))
        else:
            self._output.write(b"".join(pieces))
        self._tally.decisions.update(decisions)
        self._tally.failed += len(applicants.failures)

    def finish(self) -> Tally:
        if self._csv:
            self._tally.preamble = self._csv.preamble
        else:
            self._output.write(b"]}")
        self._output.flush()
        return self._tally
