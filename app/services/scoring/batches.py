"""Scoring a file of applicants. A row that cannot be scored fails alone."""

import asyncio
import io
from collections import Counter
from collections.abc import Awaitable, Callable, Generator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from app import importing
from app.core.decision.policy import Decision
from app.core.learner import Progress
from app.runtime.scratch import scratch_file
from app.schemas.answers import Prediction
from app.schemas.datasets import FileOptions
from app.schemas.scoring import BatchOptions
from app.schemas.structs import to_json
from app.services.audit_log import writer
from app.services.datasets import uploads
from app.services.scoring import fast_json, file_rows
from app.services.scoring.answer_csv import AnswerCsv
from app.services.scoring.applicants import Applicants
from app.services.scoring.entrance import Results, ScoringRequest, ScoringService
from app.services.scoring.scorer import Scorer
from app.store.database import Database

# A web process scores a batch of up to this size itself.
_SMALL_ROWS = 5000
_READING_OPTIONS = {*FileOptions.model_fields, "id_column"}


@dataclass
class BatchSummary:
    """What a batch came to. Its answer is `preamble` and then the output file."""

    decisions: Counter[Decision | None] = field(default_factory=Counter)
    failed: int = 0
    preamble: bytes = b""
    # The model and version, if its decisions are new to the log.
    logged_by: tuple[str, int] | None = None


class _NotSmallError(Exception):
    """The file would hold up other requests for too long. Nothing has been done."""


async def score_upload(
    scoring: ScoringService,
    offload: Callable[..., Awaitable[Any]],
    request: ScoringRequest,
    file: BinaryIO,
    as_csv: bool,
) -> tuple[bytes, BinaryIO]:
    """A preamble, and the rest of the answer. `offload` runs a large file's work in another process."""
    output: BinaryIO = io.BytesIO()
    if isinstance(file, io.BytesIO) and not importing.is_packed(file):
        with suppress(_NotSmallError):
            async with scoring.batch_limiter:
                batch = _Batch(scoring.database, request, file, output, as_csv, only_if_small=True)
                return (await batch.score(scoring)).preamble, output
    with ExitStack() as on_failure:
        output = on_failure.enter_context(scratch_file())
        summary: BatchSummary = await offload(score_file, scoring.database, request, file, output, as_csv)
        on_failure.pop_all()
    if summary.logged_by:
        scoring.count(*summary.logged_by, summary.decisions)
    return summary.preamble, output


def score_file(
    database: Database,
    request: ScoringRequest,
    file: BinaryIO,
    output: BinaryIO,
    as_csv: bool,
    progress: Progress = lambda done: None,
    reword: Callable[[str], str] = str,
) -> BatchSummary:
    """A file of any size, in a process that has no event loop. `reword` is applied to a CSV's errors."""
    batch = _Batch(database, request, file, output, as_csv, progress, reword)

    def note_logged(model: str, version: int, _: object) -> None:
        batch.summary.logged_by = model, version

    async def score() -> BatchSummary:
        scoring = ScoringService(database, writer.in_a_thread, note_logged)
        try:
            return await batch.score(scoring)
        finally:
            await scoring.writer.close()

    return asyncio.run(score())


@dataclass
class _Batch:
    """Reads a file for the entrance, and writes what that delivers."""

    database: Database
    request: ScoringRequest
    file: BinaryIO
    output: BinaryIO
    as_csv: bool
    progress: Progress = lambda done: None
    reword: Callable[[str], str] = str
    only_if_small: bool = False
    summary: BatchSummary = field(default_factory=BatchSummary)
    _table: AnswerCsv | None = None

    async def score(self, scoring: ScoringService) -> BatchSummary:
        await scoring.score_many(self.request, self._read, self._write)
        if self._table:
            self.summary.preamble = self._table.preamble
        else:
            self.output.write(b"]}")
        self.output.flush()
        return self.summary

    def _read(self, scorer: Scorer) -> Generator[Applicants, None, None]:
        options, limits = self.request.options, uploads.limits(self.database)
        assert isinstance(options, BatchOptions)
        self._start(scorer)
        if self.only_if_small and options.model_fields_set.isdisjoint(_READING_OPTIONS):
            items = fast_json.split(self.file.read())
            if 0 < len(items) <= min(_SMALL_ROWS, limits.max_rows) and (
                all_ := scorer.json_reader.read(items)
            ):
                yield all_
                return
            self.file.seek(0)
        with importing.read_rows(
            self.file, options.for_reader(), limits, known=scorer.binder.formats
        ) as rows:
            if self.only_if_small and (rows.rows > _SMALL_ROWS or not file_rows.has_short_names(rows)):
                raise _NotSmallError
            yield from file_rows.read(scorer, rows, options.id_column, not options.dry_run, self.progress)

    def _start(self, scorer: Scorer) -> None:
        self.file.seek(0)
        self.output.seek(0)
        self.output.truncate()
        if self.as_csv:
            classes = () if scorer.policy else scorer.profile.classes
            self._table = AnswerCsv(self.output, classes, ["row"], reword=self.reword)
        else:
            self.output.write(b'{"predictions":[')

    def _write(self, results: Results) -> None:
        if self._table:
            self._table.add(results)
        else:
            # Without its brackets, as the chunks make one array.
            self.output.writelines([b"" if results[0].row == 1 else b",", memoryview(to_json(results))[1:-1]])
        decisions = [each.decision for each in results if type(each) is Prediction]
        self.summary.decisions.update(decisions)
        self.summary.failed += len(results) - len(decisions)
