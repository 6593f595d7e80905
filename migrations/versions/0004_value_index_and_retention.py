"""A value index for datasets, large artifacts in parts, checksums for log blocks, and retention periods."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson
import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_EXACT_TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_PART_BYTES = 2**19
_ROWS_PER_READ = 2000


def upgrade() -> None:
    op.add_column("models", sa.Column("retain_days", sa.Integer))
    op.add_column("models", sa.Column("needs_purge", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("artifacts", sa.Column("part_ids", sa.Text, nullable=False, server_default="[]"))
    op.add_column("datasets", sa.Column("value_index", sa.Text))
    op.add_column("log_blocks", sa.Column("checksum", sa.BigInteger, nullable=False, server_default="0"))
    op.create_table(
        "damaged_blocks",
        sa.Column("id", _EXACT_TEXT),
        sa.PrimaryKeyConstraint("id", name="damaged_blocks_pk"),
    )
    op.create_table(
        "value_pages",
        sa.Column("dataset_id", sa.Integer),
        sa.Column("id", sa.Text),
        sa.Column("content", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("dataset_id", "id", name="value_pages_pk"),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name="value_pages_dataset_id_fk"),
    )
    parts = op.create_table(
        "artifact_parts",
        sa.Column("version_id", sa.Integer),
        sa.Column("id", sa.Text),
        sa.Column("replaces", sa.Text),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("version_id", "id", name="artifact_parts_pk"),
        sa.ForeignKeyConstraint(
            ["version_id"], ["artifacts.version_id"], name="artifact_parts_version_id_fk", ondelete="CASCADE"
        ),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Its own compression would only cost time.
        for table in ("value_pages", "artifact_parts"):
            op.execute(f"ALTER TABLE {table} ALTER COLUMN content SET STORAGE EXTERNAL")
    _add_checksums()
    _split_artifacts(parts)
    filled = "SELECT id, id_column, columns, last_position FROM datasets WHERE last_position > 0"
    for dataset in _execute(filled).all():
        _index_values(dataset)


def _execute(statement: str, **parameters: Any) -> Any:
    return op.get_bind().execute(sa.text(statement), parameters)


def _add_checksums() -> None:
    page = (
        "SELECT id, version_id, alias_change_id, caller, formats, rows, application_ids, decisions, traces, "
        "erasures FROM log_blocks WHERE id > :after ORDER BY id LIMIT 500"
    )
    setting, after = sa.text("UPDATE log_blocks SET checksum = :checksum WHERE id = :id"), ""
    while blocks := _execute(page, after=after).all():
        sums = [{"id": each.id, "checksum": _checksum(each)} for each in blocks]
        op.get_bind().execute(setting, sums)
        after = blocks[-1].id


def _checksum(block: Any) -> int:
    """A block that is already past reading gets a wrong one, so that it counts as damaged."""
    with suppress(ValueError, TypeError):
        arrays = map(orjson.loads, (block.rows, block.application_ids, block.decisions, block.traces))
        orjson.loads(f"[{block.formats or 0},{block.erasures or 0}]")
        if len(set(map(len, arrays))) == 1:
            return zlib.crc32("\0".join(map(str, block)).encode())
    return 0


def _split_artifacts(parts: sa.Table) -> None:
    large = _execute("SELECT version_id FROM artifacts WHERE length(content) > :most", most=_PART_BYTES)
    for version_id in large.scalars().all():
        content = _execute("SELECT content FROM artifacts WHERE version_id = :id", id=version_id).scalar()
        rest = {
            str(at): content[at : at + _PART_BYTES] for at in range(_PART_BYTES, len(content), _PART_BYTES)
        }
        _execute(
            "UPDATE artifacts SET content = :start, part_ids = :part_ids WHERE version_id = :id",
            start=content[:_PART_BYTES],
            part_ids=orjson.dumps(list(rest)).decode(),
            id=version_id,
        )
        for part_id, piece in rest.items():
            op.get_bind().execute(parts.insert(), {"version_id": version_id, "id": part_id, "content": piece})


def _index_values(dataset: Any) -> None:
    """Through the service's own code, as the index must tell values apart exactly as it does."""
    from app.importing import count_columns
    from app.schemas.datasets import DatasetColumn
    from app.services.datasets.value_index import ValueIndex, with_positions

    positions: dict[str, int] = {}

    def chunks() -> Iterator[list[Any]]:
        for start in range(0, dataset.last_position, _ROWS_PER_READ):
            found = _execute(
                "SELECT record_id, position, cells FROM records "
                "WHERE dataset_id = :id AND position > :start AND position <= :end",
                id=dataset.id,
                start=start,
                end=min(start + _ROWS_PER_READ, dataset.last_position),
            ).all()
            positions.update((record_id, position) for record_id, position, _ in found)
            yield [orjson.loads(cells) for _, _, cells in found]

    connection, columns = op.get_bind(), [DatasetColumn(**each) for each in orjson.loads(dataset.columns)]
    index = ValueIndex.empty(dataset.id, len(columns))
    for at, values in enumerate(count_columns([column.type for column in columns], chunks())):
        is_id = columns[at].name == dataset.id_column
        index.add(connection, at, columns[at], with_positions(values, positions) if is_id else values)
        index.insert(connection, index.take_new_pages())
    index.store(connection)
