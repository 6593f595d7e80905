"""Reviews and the referrals that wait for them; shadow aliases; notes on changes."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_EXACT_TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_BLOCKS_PER_READ = 500


def upgrade() -> None:
    op.add_column("alias_changes", sa.Column("shadow", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("alias_changes", sa.Column("note", sa.Text))
    op.add_column("log_index", sa.Column("alias_change_id", sa.Integer))
    op.execute(
        "UPDATE log_index SET alias_change_id = "
        "(SELECT alias_change_id FROM log_blocks WHERE log_blocks.id = log_index.block_id)"
    )
    op.create_table(
        "reviews",
        sa.Column("id", sa.Integer),
        sa.Column("model_id", sa.Integer, nullable=False),
        sa.Column("prediction_id", _EXACT_TEXT, nullable=False),
        sa.Column("version_id", sa.Integer, nullable=False),
        sa.Column("alias_change_id", sa.Integer),
        sa.Column("application_id", _EXACT_TEXT),
        sa.Column("scored_by", sa.Text, nullable=False),
        sa.Column("original_decision", sa.Text, nullable=False),
        sa.Column("supersedes", sa.Integer),
        sa.Column("decision", sa.Text, nullable=False),
        sa.Column("note", sa.Text),
        sa.Column("reasons", sa.Text, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("created_by", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="reviews_pk"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="reviews_model_id_fk"),
        sqlite_autoincrement=True,
    )
    op.create_index("reviews_prediction_id_ix", "reviews", ["prediction_id"])
    op.create_index("reviews_model_id_ix", "reviews", ["model_id", "created_at"])
    _list_referrals(
        op.create_table(
            "referrals",
            sa.Column("prediction_id", _EXACT_TEXT),
            sa.Column("block_id", _EXACT_TEXT, nullable=False),
            sa.Column("row", sa.Integer, nullable=False),
            sa.Column("application_id", _EXACT_TEXT, nullable=False),
            sa.Column("alias_change_id", sa.Integer, nullable=False),
            sa.PrimaryKeyConstraint("prediction_id", name="referrals_pk"),
            sqlite_with_rowid=False,
        )
    )


def _list_referrals(referrals: sa.Table) -> None:
    """Those of the blocks that are already indexed. The indexer adds the others."""
    connection, after = op.get_bind(), ""
    referring = sa.text(
        "SELECT id, alias_change_id, rows, application_ids, decisions, traces FROM log_blocks "
        "WHERE id > :after AND is_indexed AND alias_change_id IS NOT NULL AND decisions LIKE '%refer%' "
        f"ORDER BY id LIMIT {_BLOCKS_PER_READ}"
    )
    while blocks := connection.execute(referring, {"after": after}).all():
        found = [
            {
                "prediction_id": f"{block_id[:-6]}{row:06x}",
                "block_id": block_id,
                "row": row,
                "application_id": application_id or "",
                "alias_change_id": change_id,
            }
            for block_id, change_id, *arrays in blocks
            for row, application_id, decision, trace in zip(*map(json.loads, arrays), strict=True)
            if decision == "refer" and trace  # an erased prediction has no trace
        ]
        if found:
            connection.execute(referrals.insert(), found)
        after = blocks[-1].id
