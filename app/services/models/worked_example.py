"""A k-NN version that is small enough to follow by hand: its records, their distances and their votes."""

from typing import NamedTuple

import orjson

from app.core.table import Value
from app.schemas.answers import Prediction
from app.services.datasets import catalogue, records
from app.services.models import artifacts, inspection, policies, registry
from app.services.scoring.scorer import Scorer
from app.store.database import Database

MAX_RECORDS = 20


class WorkedRecord(NamedTuple):
    """A training record, with its distance to each of the others and its answer as an applicant."""

    id: str
    values: dict[str, Value]
    distances: list[float]
    answer: Prediction


def worked_example(database: Database, name: str, number: int) -> list[WorkedRecord]:
    """In the dataset's order. Empty for any other version."""
    with database.read() as connection:
        version = registry.find_ready(connection, name, number)
        columns = [column.name for column in catalogue.by_id(connection, version.dataset_id).columns]
    if version.training_request.algorithm != "knn" or (version.trained.rows or 0) > MAX_RECORDS:
        return []
    distances = orjson.loads(inspection.distances_json(database, name, number))
    matrix = dict(zip(distances["ids"], distances["matrix"], strict=True))
    scorer = Scorer(version, None, artifacts.load(database, version.id), policies.suggested_policy(version))
    shown = {*version.trained.input_fields, version.trained.target}
    worked = []
    for chunk in records.read(database, version.dataset_id, version.last_position):
        for record_id, cells in zip(*chunk, strict=True):
            if record_id in matrix:
                values = {
                    column: cell for column, cell in zip(columns, cells, strict=True) if column in shown
                }
                row, _ = scorer.binder.bind(values)
                (answer,) = scorer.answer([None], [record_id], [row], [()])
                scorer.explain(answer, row)
                worked.append(WorkedRecord(record_id, values, matrix[record_id], answer))
    return worked
