"""Making a dataset for retraining out of logged applicants whose loans have ended."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import orjson
from sqlalchemy.exc import IntegrityError

from app.core.chunks import in_chunks
from app.core.table import Value
from app.core.values import BadValueError, ColumnFormat, cell_reader, fold
from app.errors import ConflictError, InvalidError
from app.schemas.datasets import CollectRequest
from app.schemas.scoring import VersionChoice
from app.services.audit_log import ids, reading
from app.services.datasets import catalogue, imports, records
from app.services.datasets.catalogue import DatasetRow
from app.services.jobs.queue import Attempt
from app.services.keys import Caller
from app.services.models import registry
from app.services.models.registry import VersionRow
from app.services.predictions import queries
from app.services.predictions.outcomes import final_keys
from app.services.scoring.model_cache import choose
from app.store.database import Database
from app.store.types import now

_ID_COLUMN = "application_id"


def log_source(model_id: int) -> str:
    return f"log:{model_id}"


def dataset_source(dataset_id: int) -> str:
    return f"dataset:{dataset_id}"


def copied_id(dataset: DatasetRow, record_id: str) -> str:
    """Row numbers could be mistaken for application ids, so a copy's id says which dataset it counts in."""
    return record_id if dataset.id_column else f"{dataset.name}/{record_id}"


def start_collection(database: Database, name: str, request: CollectRequest, caller: Caller) -> int:
    version, _ = choose(database, name, VersionChoice(version=request.version))
    catalogue.drop_failed_import(database, request.name)
    payload = {"version_id": version.id, "include_original": request.include_original}
    digest = hashlib.sha256(orjson.dumps([payload, now()])).hexdigest()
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


def run_collection(attempt: Attempt) -> None:
    database = attempt.database
    with database.read() as connection:
        version = registry.version_by_id(connection, attempt.payload["version_id"])
        base = catalogue.by_id(connection, version.dataset_id)
    formats = {column.name: column.format for column in catalogue.columns_of(base)}
    id_column = base.id_column or next((name for name in formats if fold(name) == _ID_COLUMN), _ID_COLUMN)
    formats[id_column] = ColumnFormat("text")
    id_index = list(formats).index(id_column)
    logged_ids: set[str] = set()

    def logged() -> Iterator[list[Value]]:
        for application_id, row in _logged_rows(database, version, formats):
            row[id_index] = application_id
            logged_ids.add(application_id)
            yield row
        if not logged_ids:
            raise InvalidError(
                "no_outcomes",
                f"No application has a good or bad outcome yet. "
                f"Report them with POST /v1/models/{version.model}/outcomes.",
            )

    def original() -> Iterator[list[Value]]:
        for chunk in records.read(
            database, base.id, version.last_position * attempt.payload["include_original"]
        ):
            for record_id, row in zip(chunk.ids, chunk.rows, strict=True):
                # Where both have a loan, the log has its newer outcome.
                if (own_id := copied_id(base, record_id)) not in logged_ids:
                    row[id_index : id_index + 1] = [own_id]
                    yield row

    chunks = in_chunks(chain(logged(), original()), records.rows_per_transaction(len(formats)))
    count = max(records.write(attempt, chunks, 0, id_index))
    columns = records.describe(formats, records.read(database, attempt.dataset_id, count))
    imports.finish(attempt, columns, count, count, id_column=id_column)


def _logged_rows(
    database: Database, version: VersionRow, formats: dict[str, ColumnFormat]
) -> Iterator[tuple[str, list[Value]]]:
    final, keys = final_keys(version), list(map(fold, formats))
    target, dated = fold(version.result["target"]), fold(version.request["date_column"] or "")
    for entry, outcome in reading.latest_applications(database, ids.span(version.model_id)):
        if entry.application_id and outcome.key in final:
            sent = {fold(field): cell for field, cell in orjson.loads(entry.applicant).items()}
            sent[target] = outcome.value
            if dated and sent.get(dated) is None:
                sent[dated] = ids.made_at(entry.id).date().isoformat()
            own = formats | queries.read_formats(entry.block.formats)
            yield (
                entry.application_id,
                [_read(own[name], sent.get(key)) for name, key in zip(formats, keys, strict=True)],
            )


def _read(format: ColumnFormat, cell: object) -> Value:
    """Scoring never checked the columns that were no features; what cannot be read there is blank."""
    with suppress(BadValueError):
        return cell_reader(format)(cell)
    return None
