"""The values of a column that might hold the outcome."""

from collections import Counter

from app.core.training.outcomes import MAX_CLASSES
from app.core.values import as_text, category_key, name_key
from app.errors import InvalidError
from app.services.datasets import catalogue, records
from app.store.database import Database


def outcome_values(database: Database, name: str, target: str) -> dict[str, int]:
    """How many records have each, commonest first. Blanks are left out."""
    with database.read() as connection:
        dataset = catalogue.find_ready(connection, name)
    places = {name_key(column.name): at for at, column in enumerate(dataset.columns)}
    if (at := places.get(name_key(target))) is None or dataset.columns[at].distinct > MAX_CLASSES:
        raise InvalidError("target_not_a_class", "Choose the column that says how each loan ended.")
    cells = Counter(
        row[at] for chunk in records.read(database, dataset.id, dataset.last_position) for row in chunk.rows
    )
    cells.pop(None, 0)
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for cell, count in cells.most_common():
        counts[spellings.setdefault(category_key(cell), as_text(cell))] += count
    return dict(counts.most_common())
