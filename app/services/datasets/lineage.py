"""A dataset's lineage: the logs and datasets that hold the same people, so that erasure can follow them.

A dataset made from a log or from another dataset names these as its sources. `loanleaf train` stores each
edit of a file as a dataset of its own, and those name each other.
"""

import re
from pathlib import Path

from sqlalchemy import Connection, select, update

from app.services.datasets import catalogue
from app.services.datasets.catalogue import DatasetRow
from app.services.keys import COMMAND_LINE
from app.store import tables
from app.store.database import Database

_DIGEST_LENGTH = 8


def log_source(model_id: int) -> str:
    return f"log:{model_id}"


def dataset_source(dataset_id: int) -> str:
    return f"dataset:{dataset_id}"


def copied_id(dataset: DatasetRow, record_id: str) -> str:
    """A record's id in a copy. A row number could pass for an application id, so it names its dataset."""
    return record_id if dataset.id_column else f"{dataset.name}/{record_id}"


def copies_of(connection: Connection, source: str, lock_with: str | None = None) -> list[DatasetRow]:
    """The datasets that name this source, locked together with the one called `lock_with`.

    They are locked in one order, as two datasets can each be a source of the other.
    """
    listed = connection.execute(select(*tables.datasets.c["id", "name", "sources"]).order_by("id")).all()
    for each in listed:
        if source in each.sources or each.name == lock_with:
            catalogue.lock(connection, each.name)
    return [catalogue.by_id(connection, each.id) for each in listed if source in each.sources]


def names_of_copies(connection: Connection, source: str) -> list[str]:
    """The datasets that name this source, but for those being deleted."""
    listed = select(*tables.datasets.c["name", "sources"]).where(catalogue.NOT_DELETED).order_by("name")
    return [name for name, sources in connection.execute(listed) if source in sources]


def name_for(path: str, digest: str) -> str:
    """The name under which `loanleaf train` stores this edit of a file."""
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", Path(path).stem).strip("-")[:80] or "file"
    return f"{stem}-{digest[:_DIGEST_LENGTH]}"


def link(database: Database, name: str, model: str) -> list[str]:
    """Makes the model's edits of one file sources of each other. Gives those that cannot be linked.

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
        family = {dataset_source(newest.id), *newest.sources}
        family.update(source for each in alike for source in (dataset_source(each.id), *each.sources))
        for each in everything:
            known = {own := dataset_source(each.id), *each.sources}
            # This takes in the datasets that were made from an edit, which hold the same people.
            if family & known and family - known:
                sources = sorted((family | known) - {own})
                connection.execute(update(stored).filter_by(id=each.id).values(sources=sources))
    return [each.name for each in others if each not in alike]
