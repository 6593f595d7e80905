"""Making a dataset for retraining out of logged applicants whose loans have ended."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import orjson
from pydantic import BaseModel
from sqlalchemy.exc import IntegrityError

from app.core.chunks import in_chunks
from app.core.table import Row, Value
from app.core.values import ColumnFormat, name_key, read_column
from app.errors import ConflictError, InvalidError
from app.importing import FileWarning, count_columns
from app.schemas.datasets import CollectRequest
from app.schemas.scoring import VersionChoice
from app.services.audit_log import blocks, damage, ids, reading
from app.services.audit_log.blocks import Entry
from app.services.datasets import catalogue, imports, records
from app.services.datasets.addition import Addition
from app.services.datasets.lineage import copied_id, dataset_source, log_source
from app.services.jobs.queue import Attempt
from app.services.keys import Caller
from app.services.models import registry
from app.services.models.registry import VersionRow
from app.services.predictions.outcomes import final_keys
from app.services.scoring.model_cache import choose
from app.store.database import Database
from app.store.types import now

_ID_COLUMN = "application_id"
# Few enough to stay in the processor's cache.
_APPLICANTS_PER_READ = 250
_MAX_CACHED_CELLS = 200_000


class FromLogJob(BaseModel):
    """The payload of a `collect` job."""

    version_id: int
    include_original: bool


def start_dataset_from_log(database: Database, name: str, request: CollectRequest, caller: Caller) -> int:
    """Adds the empty dataset, and gives the id of the job that fills it."""
    version, _ = choose(database, name, VersionChoice(version=request.version))
    catalogue.drop_failed_import(database, request.name)
    payload = FromLogJob(version_id=version.id, include_original=request.include_original)
    digest = hashlib.sha256(orjson.dumps([payload.model_dump(), now()])).hexdigest()
    try:
        with database.write() as connection:
            registry.find_model(connection, name, lock=True)
            catalogue.lock(connection, version.dataset)
            base = catalogue.by_id(connection, version.dataset_id)
            copied = [dataset_source(base.id), *base.sources] if request.include_original else []
            sources = [log_source(version.model_id), *copied]
            return imports.add_dataset(
                connection, request.name, digest, "collect", payload, caller, sources=sources
            )
    except IntegrityError:
        raise ConflictError(
            "dataset_exists", f"There is already a dataset `{request.name}`. Use a new name."
        ) from None


def run_dataset_from_log(attempt: Attempt) -> None:
    database, job = attempt.database, FromLogJob(**attempt.payload)
    with database.read() as connection:
        version = registry.version_by_id(connection, job.version_id)
        base = catalogue.by_id(connection, version.dataset_id)
    formats = {column.name: column.format for column in base.columns}
    id_column = base.id_column or next((name for name in formats if name_key(name) == _ID_COLUMN), _ID_COLUMN)
    formats[id_column] = ColumnFormat("text")
    addition = Addition.to_new_dataset(attempt, formats, id_column)
    id_index, size = list(formats).index(id_column), records.rows_per_transaction(len(formats))

    damaged: set[str] = set()

    def original() -> Iterator[Row]:
        for chunk in records.read(database, base.id, version.last_position if job.include_original else 0):
            for record_id, row in zip(chunk.ids, chunk.rows, strict=True):
                # Where both have a loan, the log has its newer outcome.
                if (own_id := copied_id(base, record_id)) not in addition.positions:
                    row[id_index : id_index + 1] = [own_id]
                    yield row

    def written() -> Iterator[Sequence[Row]]:
        for rows in (_logged_rows(database, version, formats, id_column, damaged), original()):
            for chunk in in_chunks(rows, size):
                addition.write(chunk)
                yield chunk
            if not addition.rows:
                if damaged:
                    raise InvalidError(damage.CODE, damage.describe(min(damaged)))
                raise InvalidError(
                    "no_outcomes",
                    f"No application has a good or bad outcome yet. "
                    f"Report them with POST /v1/models/{version.model}/outcomes.",
                )

    def warnings() -> Iterator[FileWarning]:
        """Read once the log has been."""
        yield from (FileWarning(damage.CODE, damage.describe(each)) for each in sorted(damaged))

    counts = count_columns([format.type for format in formats.values()], written())
    addition.finish(counts, warnings=warnings())


def _logged_rows(
    database: Database,
    version: VersionRow,
    formats: dict[str, ColumnFormat],
    id_column: str,
    damaged: set[str],
) -> Iterator[Row]:
    """A record for each application whose loan has ended."""
    final = final_keys(version)
    target, dated = version.trained.target, name_key(version.training_request.date_column or "")
    latest = reading.latest_applications(database, ids.span(version.model_id), damaged=damaged)
    ended = (each for each in latest if each[0].application_id and each[1].key in final)
    for stored_formats, alike in groupby(ended, lambda each: each[0].block.formats):
        own_formats = formats | blocks.read_formats(stored_formats)
        caches: dict[str, dict[Any, Value]] = {name: {} for name in formats}
        for chunk in in_chunks(alike, _APPLICANTS_PER_READ):
            entries, outcomes = zip(*chunk, strict=True)
            sent = _sent_columns(entries, set(map(name_key, formats)))
            sent[name_key(target)] = [outcome.value for outcome in outcomes]
            if dated:
                sent[dated] = [
                    ids.made_at(entry.id).date().isoformat() if cell is None else cell
                    for entry, cell in zip(entries, sent[dated], strict=True)
                ]
            # Scoring never checked the columns that were no features; what cannot be read there is blank.
            columns: list[Sequence[Value]] = [
                [entry.application_id for entry in entries]
                if name == id_column
                else read_column(sent[name_key(name)], own_formats[name], caches[name]).values
                for name in formats
            ]
            yield from zip(*columns, strict=True)
            if sum(map(len, caches.values())) > _MAX_CACHED_CELLS:
                max(caches.values(), key=len).clear()


def _sent_columns(entries: Sequence[Entry], names: set[str]) -> dict[str, list[Any]]:
    """The applicants' cells for each of these folded names, however each caller spelt the field."""
    applicants = [orjson.loads(entry.applicant) for entry in entries]
    columns: dict[str, list[Any]] = {name: [] for name in names}
    for fields, group in groupby(applicants, tuple):
        alike = list(group)
        cells = dict(zip(map(name_key, fields), zip(*map(dict.values, alike), strict=True), strict=True))
        for name, column in columns.items():
            column += cells.get(name) or [None] * len(alike)
    return columns
