"""The prediction log moves into compressed blocks, with an index that the worker builds."""

import json
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any

import sqlalchemy as sa
import zstandard
from alembic import op

revision = "0002"
down_revision = "0001"

_EXACT_TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_ROWS_A_BLOCK = 250


def upgrade() -> None:
    op.add_column("models", sa.Column("log_erasures", sa.Integer(), nullable=False, server_default="0"))
    blocks = op.create_table(
        "log_blocks",
        sa.Column("id", _EXACT_TEXT, nullable=False),
        sa.Column("version_id", sa.Integer(), nullable=False),
        sa.Column("alias_change_id", sa.Integer(), nullable=True),
        sa.Column("caller", sa.Text(), nullable=False),
        sa.Column("is_indexed", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("formats", sa.Text(), nullable=True),
        sa.Column("erasures", sa.Text(), nullable=True),
        sa.Column("decisions", sa.Text(), nullable=False),
        sa.Column("application_ids", sa.Text(), nullable=False),
        sa.Column("rows", sa.Text(), nullable=False),
        sa.Column("traces", sa.Text(), nullable=False),
        sa.Column("applicants", sa.LargeBinary(), nullable=False),
        sa.Column("answers", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["version_id"], ["versions.id"], name="log_blocks_version_id_fk"),
        sa.PrimaryKeyConstraint("id", name="log_blocks_pk"),
    )
    op.create_index("log_blocks_version_id_ix", "log_blocks", ["version_id", "id"])
    waiting = ~sa.column("is_indexed", sa.Boolean())
    op.create_index("log_blocks_id_ix", "log_blocks", ["id"], sqlite_where=waiting, postgresql_where=waiting)
    op.create_table(
        "log_index",
        sa.Column("version_id", sa.Integer(), nullable=False),
        sa.Column("application_id", _EXACT_TEXT, nullable=False),
        sa.Column("block_id", _EXACT_TEXT, nullable=False),
        sa.Column("row", sa.Integer(), nullable=False),
        sa.Column("trace", _EXACT_TEXT, nullable=False),
        sa.PrimaryKeyConstraint("version_id", "application_id", "block_id", "row", name="log_index_pk"),
        sqlite_with_rowid=False,
    )
    if op.get_bind().dialect.name == "postgresql":
        # Its own compression would only cost time.
        for column in ("traces", "applicants", "answers"):
            op.execute(f"ALTER TABLE log_blocks ALTER COLUMN {column} SET STORAGE EXTERNAL")

    packed = (_block(block_id, list(rows)) for block_id, rows in groupby(_predictions(), _block_id))
    while some := list(islice(packed, 100)):
        op.bulk_insert(blocks, some)
    op.drop_table("predictions")


def _predictions() -> Iterator[Any]:
    page, after = sa.text("SELECT * FROM predictions WHERE id > :after ORDER BY id LIMIT 1000"), ""
    while rows := op.get_bind().execute(page, {"after": after}).all():
        yield from rows
        after = rows[-1].id


def _number(prediction: Any) -> int:
    return int(prediction.id[-6:], 16)


def _block_id(prediction: Any) -> str:
    number = _number(prediction)
    return f"{prediction.id[:-6]}{number - (number - 1) % _ROWS_A_BLOCK:06x}"


def _block(block_id: str, rows: list[Any]) -> dict[str, Any]:
    erasures = [(place, row.erased_at) for place, row in enumerate(rows) if row.erased_at]
    return {
        "id": block_id,
        "version_id": rows[0].version_id,
        "alias_change_id": rows[0].alias_change_id,
        "caller": rows[0].caller,
        "formats": next((row.formats for row in rows if row.formats), None),
        "erasures": _json(erasures) if erasures else None,
        "decisions": _json([row.decision for row in rows]),
        "application_ids": _json([row.application_id for row in rows]),
        "rows": _json(list(map(_number, rows))),
        "traces": _json([row.trace or "" for row in rows]),
        "applicants": _compressed([row.applicant or "null" for row in rows]),
        "answers": _compressed([row.answer for row in rows]),
    }


def _json(items: list[Any]) -> str:
    return json.dumps(items, ensure_ascii=False, separators=(",", ":"))


def _compressed(texts: list[str]) -> bytes:
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(f"[{','.join(texts)}]".encode())
