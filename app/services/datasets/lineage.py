"""`loanleaf train` stores each edit of a file as a dataset of its own, and erasure must reach them all."""

import re
from pathlib import Path

from sqlalchemy import select, update

from app.services.datasets import catalogue
from app.services.datasets.from_log import dataset_source
from app.services.keys import COMMAND_LINE
from app.store import tables
from app.store.database import Database

_DIGEST_LENGTH = 8


def name_for(path: str, digest: str) -> str:
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", Path(path).stem).strip("-")[:80] or "file"
    return f"{stem}-{digest[:_DIGEST_LENGTH]}"


def link(database: Database, name: str, model: str) -> list[str]:
    """Makes this edition and the model's others sources of each other. Gives those that cannot be linked.

    Only a shared id column shows that two records are one person: an edit shifts the records' numbers.
    """
    stored, stem = tables.datasets, name[:-_DIGEST_LENGTH]
    used = select(tables.versions.c.dataset_id).join(tables.models).where(tables.models.c.name == model)
    with database.write() as connection:
        everything = connection.execute(
            select(*stored.c["id", "name", "digest", "id_column", "sources", "created_by"])
            .order_by(stored.c.id)
            .with_for_update(key_share=True)
        ).all()
        newest, used_ids = catalogue.find_ready(connection, name), set(connection.scalars(used))
        others = [
            each
            for each in everything
            if each.id in used_ids - {newest.id}
            and each.created_by == COMMAND_LINE.name
            and each.name == stem + each.digest[:_DIGEST_LENGTH]
        ]
        alike = [each for each in others if newest.id_column and each.id_column == newest.id_column]
        family = {source for each in (newest, *alike) for source in (dataset_source(each.id), *each.sources)}
        for each in everything:
            known = {own := dataset_source(each.id), *each.sources}
            # This takes in the datasets that were made from an edition, which hold the same people.
            if family & known and family - known:
                sources = sorted((family | known) - {own})
                connection.execute(update(stored).filter_by(id=each.id).values(sources=sources))
    return [each.name for each in others if each not in alike]
