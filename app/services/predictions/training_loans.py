"""The logged applications that a version learnt from. Its scores for them prove nothing."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import orjson
from sqlalchemy import select

from app.core.chunks import in_chunks
from app.core.table import Value
from app.core.values import BadValueError, as_text, category_key, cell_reader, name_key
from app.schemas.monitoring import Ending
from app.services.audit_log import index, reading
from app.services.datasets import catalogue, records
from app.services.datasets.catalogue import DatasetRow
from app.services.models import registry
from app.services.models.registry import VersionRow
from app.services.predictions import baselines
from app.services.predictions.outcomes import final_keys, label_keys
from app.store import tables
from app.store.bulk import look_up
from app.store.database import Database
from app.store.tables import log_index

_ROWS_PER_READ = 5000
# Doubtful ids are tried on this many applications. The same person agrees on this share of the features.
_TRIED, _MIN_AGREEMENT = 20, 0.9


class TrainingLoans(dict[int, set[str]]):
    """Each version's id gives the application ids of its training records, which are read at first use."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def __missing__(self, version_id: int) -> set[str]:
        with self._database.read() as connection:
            version = registry.version_by_id(connection, version_id)
            dataset = catalogue.by_id(connection, version.dataset_id)
        self[version_id] = found = _application_ids(self._database, version, dataset)
        return found


def endings(version: VersionRow) -> dict[str | None, Ending]:
    """By an outcome's key. Any other outcome is pending."""
    good, bad = label_keys(version.trained.good_labels), label_keys(version.trained.bad_labels)
    return {key: "bad" if key in bad else "good" for key in good | bad}


def _application_ids(database: Database, version: VersionRow, dataset: DatasetRow) -> set[str]:
    found: set[str] = set()
    is_from_log = baselines.source_log(database, dataset) is not None
    if dataset.id_column:
        positions = dict(_record_ids(database, version, dataset))
        is_sure = is_from_log or not _may_be_row_numbers(positions, version.last_position)
        if is_sure or _are_same_people(database, version, dataset, positions):
            found.update(positions)
    # A file is often uploaded without naming its id column. Training has recognised it all the same.
    identifiers = {each.column for each in version.trained.excluded if each.reason == "identifier"}
    if not found or is_from_log:
        for column in identifiers - {dataset.id_column}:
            positions = dict(_cells(database, version, dataset, column))
            if _are_same_people(database, version, dataset, positions):
                found.update(positions)
    return found


def _record_ids(database: Database, version: VersionRow, dataset: DatasetRow) -> Iterator[tuple[str, int]]:
    """The id and position of each record that the version learnt from."""
    if version.trained.rows_left_out:
        yield from _cells(database, version, dataset, None)
        return
    yield from _records(database, version, "record_id", "position")


def _cells(
    database: Database, version: VersionRow, dataset: DatasetRow, column: str | None
) -> Iterator[tuple[str, int]]:
    """The same with a column's value as the id. A record whose loan had not ended taught it nothing."""
    names, final = [each.name for each in dataset.columns], final_keys(version)
    target, at = names.index(version.trained.target), names.index(column) if column else None
    for record_id, position, cells in _records(database, version, "record_id", "position", "cells"):
        row = orjson.loads(cells)
        value = record_id if at is None else row[at]
        if value is not None and row[target] is not None and category_key(row[target]) in final:
            yield as_text(value), position


def _records(database: Database, version: VersionRow, *columns: str) -> Iterator[Any]:
    """These columns of the records that the dataset had when the version was trained, in short reads."""
    own = select(*tables.records.c[columns]).filter_by(dataset_id=version.dataset_id)
    for start in range(0, version.last_position, _ROWS_PER_READ):
        part = tables.records.c.position.between(
            start + 1, min(start + _ROWS_PER_READ, version.last_position)
        )
        with database.read() as connection:
            rows = connection.execute(own.where(part)).all()
        yield from rows


def _may_be_row_numbers(positions: Mapping[str, int], rows: int) -> bool:
    """Such ids would match any applications that are numbered from 1."""
    longest = len(str(2 * rows))
    return all(each.isdecimal() and len(each) <= longest for each in positions)


def _are_same_people(
    database: Database, version: VersionRow, dataset: DatasetRow, positions: Mapping[str, int]
) -> bool:
    """Whether most applicants who were logged under these ids have the values of those records."""
    with database.read() as connection:
        logged = select(*log_index.c["block_id", "row"]).where(index.of_model(connection, version.model_id))
        places: list[tuple[str, int]] = []
        for ids in in_chunks(filter(None, positions), _ROWS_PER_READ):
            places += map(tuple, look_up(connection, logged, log_index.c.application_id, ids))
            if len(places) >= _TRIED:
                break
        tried = places[:: max(len(places) // _TRIED, 1)]
        agreeing = [
            _agrees(version, dataset, record, orjson.loads(entry.applicant))
            for entry in reading.at_places(connection, tried, damaged=set())
            if (position := positions.get(entry.application_id or index.ANONYMOUS))
            and (record := records.at(connection, dataset.id, position))
        ]
    return 2 * sum(agreeing) > len(agreeing)


def _agrees(version: VersionRow, dataset: DatasetRow, record: list[Value], sent: dict[str, object]) -> bool:
    sent = {name_key(name): cell for name, cell in sent.items()}
    compared = same = 0
    for column, stored in zip(dataset.columns, record, strict=True):
        if column.name in version.trained.input_fields and name_key(column.name) in sent:
            compared += 1
            with suppress(BadValueError):
                value = cell_reader(column.format)(sent[name_key(column.name)])
                same += value == stored or (
                    None not in (value, stored) and category_key(value) == category_key(stored)
                )
    return same >= _MIN_AGREEMENT * compared > 0
