"""The worker keeps monitoring gauges, and a version trained on the log keeps a baseline of applicants."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for counter in ("index_rounds", "outcome_reports"):
        op.add_column("models", sa.Column(counter, sa.BigInteger, nullable=False, server_default="0"))
    op.create_table(
        "gauges",
        sa.Column("model_id", sa.Integer, autoincrement=False),
        sa.Column("stamp", sa.Text, nullable=False),
        sa.Column("rests_until", sa.BigInteger, nullable=False),
        sa.Column("readings", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("model_id", name="gauges_pk"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="gauges_model_id_fk"),
    )
    op.create_table(
        "applicant_baselines",
        sa.Column("version_id", sa.Integer, autoincrement=False),
        sa.Column("counts", sa.Text),
        sa.PrimaryKeyConstraint("version_id", name="applicant_baselines_pk"),
        sa.ForeignKeyConstraint(
            ["version_id"], ["versions.id"], name="applicant_baselines_version_id_fk", ondelete="CASCADE"
        ),
    )
