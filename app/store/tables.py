"""The tables. A change here needs a migration; a test holds the two equal."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
    UniqueConstraint,
    false,
)

from app.store.types import ExactText, Json, Moment

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ix": "%(table_name)s_%(column_0_name)s_ix",
    }
)


def _numbered(name: str, *parts: Any) -> Table:
    """A table whose ids are never reused, so that an id is safe to cache by."""
    return Table(name, metadata, Column("id", Integer, primary_key=True), *parts, sqlite_autoincrement=True)


def _required(name: str, *parts: Any, **options: Any) -> Column[Any]:
    return Column(name, *parts, nullable=False, **options)


def _authorship() -> tuple[Column[Any], ...]:
    return _required("created_at", Moment), _required("created_by", Text)


api_keys = _numbered(
    "api_keys",
    _required("name", Text),
    _required("role", Text),
    _required("hash", Text, unique=True),
    Column("revoked_at", Moment),
    *_authorship(),
)

sessions = Table(
    "sessions",
    metadata,
    Column("hash", Text, primary_key=True),
    _required("key_hash", Text),
    _required("expires_at", Moment),
)

jobs = _numbered(
    "jobs",
    _required("kind", Text),
    _required("payload", Json),
    # The dataset that it writes or learns from.
    Column("dataset_id", Integer),
    _required("status", Text, index=True),
    _required("progress", Double),
    _required("attempts", Integer),
    # Attempts whose process died. A restart that we asked for is not one.
    _required("crashes", Integer),
    Column("upload_id", Text),
    Column("lease_until", Moment),
    Column("error", Json),
    *_authorship(),
)

# A file on its way to a worker, which may be on another machine. It is deleted when its job ends.
uploads = Table(
    "uploads",
    metadata,
    Column("id", Text, primary_key=True),
    Column("part", Integer, primary_key=True),
    _required("created_at", Moment),
    _required("content", LargeBinary),
)

datasets = _numbered(
    "datasets",
    _required("name", ExactText, unique=True),
    _required("job_id", ForeignKey("jobs.id")),
    _required("digest", Text),
    # The logs and datasets that its records were copied from, so that erasure can follow them.
    _required("sources", Json),
    Column("id_column", Text),
    _required("columns", Json),
    _required("skipped", Json),
    _required("warnings", Json),
    _required("rows", Integer),
    # Records past this position belong to an unfinished import, and do not exist yet.
    _required("last_position", Integer),
    *_authorship(),
    # For each column, its pages in force; see services/datasets/value_index.py.
    Column("value_index", Json),
)

value_pages = Table(
    "value_pages",
    metadata,
    Column("dataset_id", ForeignKey("datasets.id"), primary_key=True),
    Column("id", Text, primary_key=True),
    # Two JSON arrays: some of a column's values in order, and their counts.
    _required("content", Text),
)

# No index on record_id: ids arrive in any order, and keeping one would make large imports superlinear.
# The value index, which is written in order, finds a record by its id.
records = Table(
    "records",
    metadata,
    Column("dataset_id", ForeignKey("datasets.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    _required("record_id", ExactText),
    # A JSON array in the order of the dataset's columns.
    _required("cells", Text),
)

# A row outlives its versions, so that their numbers are never reused.
models = _numbered(
    "models",
    _required("name", ExactText, unique=True),
    _required("last_version", Integer),
    # A count, by which whoever is indexing the log sees that what it has read is stale.
    _required("log_erasures", Integer, server_default="0"),
    # Null keeps the log for good.
    Column("retain_days", Integer),
    # Retention has deleted rows, of which SQLite's files may still hold copies.
    _required("needs_purge", Boolean, server_default=false()),
    # Counts, by which the worker sees that the gauges are out of date.
    _required("index_rounds", BigInteger, server_default="0"),
    _required("outcome_reports", BigInteger, server_default="0"),
)

versions = _numbered(
    "versions",
    _required("model_id", ForeignKey("models.id")),
    _required("number", Integer),
    _required("job_id", ForeignKey("jobs.id")),
    _required("dataset_id", ForeignKey("datasets.id")),
    _required("last_position", Integer),
    _required("request", Json),
    # Null until the version is ready.
    Column("artifact_hash", Text),
    Column("result", Json),
    _required("erasures", Json),
    *_authorship(),
    UniqueConstraint("model_id", "number"),
)

artifacts = Table(
    "artifacts",
    metadata,
    Column("version_id", ForeignKey("versions.id"), primary_key=True, autoincrement=False),
    _required("report", Json),
    # The model, or the start of it; see services/models/artifacts.py.
    _required("content", LargeBinary),
    _required("part_ids", Json, server_default="[]"),
)

artifact_parts = Table(
    "artifact_parts",
    metadata,
    Column("version_id", ForeignKey("artifacts.version_id", ondelete="CASCADE"), primary_key=True),
    Column("id", Text, primary_key=True),
    # The hash of the artifact that an erasure wrote this part to replace.
    Column("replaces", Text),
    _required("content", LargeBinary),
)

# Only ever added to. An alias's latest row is its present state.
alias_changes = _numbered(
    "alias_changes",
    _required("model_id", ForeignKey("models.id")),
    _required("alias", ExactText),
    _required("action", Text),
    # Null once the alias is removed.
    Column("version", Integer),
    Column("policy", Json),
    # The part of the policy that the lender set, which outlasts a change of version.
    Column("chosen_policy", Json),
    # A shadow's answers are trials, and not the lender's decisions.
    _required("shadow", Boolean, server_default=false()),
    Column("note", Text),
    *_authorship(),
    Index(None, "model_id", "alias", "id"),
)

# The predictions that were scored together. The columns that are searched come before the long ones.
log_blocks = Table(
    "log_blocks",
    metadata,
    # Sorts by model and then by time; see services/audit_log/ids.py.
    Column("id", ExactText, primary_key=True),
    _required("version_id", ForeignKey("versions.id")),
    # Null when scored by version number, under the version's suggested policy.
    Column("alias_change_id", Integer),
    _required("caller", Text),
    _required("is_indexed", Boolean, server_default=false()),
    # JSON: the formats of the applicants' file, where they differ from training's.
    Column("formats", Text),
    # JSON: for each tombstone, its place in the arrays and its time in microseconds.
    Column("erasures", Text),
    # JSON arrays with an item for each prediction. The last two are compressed with Zstandard.
    _required("decisions", Text),
    _required("application_ids", Text),
    _required("rows", Text),
    _required("traces", Text),
    _required("applicants", LargeBinary),
    _required("answers", LargeBinary),
    # Of the columns that are not compressed; see services/audit_log/damage.py.
    _required("checksum", BigInteger, server_default="0"),
    Index(None, "version_id", "id"),
)
Index(None, log_blocks.c.id, sqlite_where=~log_blocks.c.is_indexed, postgresql_where=~log_blocks.c.is_indexed)

# The blocks that were too damaged to be indexed.
damaged_blocks = Table("damaged_blocks", metadata, Column("id", ExactText, primary_key=True))

# Made from the blocks; see services/audit_log/index.py.
log_index = Table(
    "log_index",
    metadata,
    Column("version_id", Integer),
    Column("application_id", ExactText),
    Column("block_id", ExactText),
    Column("row", Integer),
    # All that monitoring reads, so that it never touches the blocks; see core/serving/traces.py.
    _required("trace", ExactText),
    Column("alias_change_id", Integer),
    PrimaryKeyConstraint("version_id", "application_id", "block_id", "row"),
    sqlite_with_rowid=False,
)

# The referred predictions that may still wait for a review. Made from the blocks, as the index is.
referrals = Table(
    "referrals",
    metadata,
    Column("prediction_id", ExactText, primary_key=True),
    _required("block_id", ExactText),
    _required("row", Integer),
    _required("application_id", ExactText),
    _required("alias_change_id", Integer),
    sqlite_with_rowid=False,
)

# Only ever added to. An erasure blanks the application id, the note and the reasons.
reviews = _numbered(
    "reviews",
    _required("model_id", ForeignKey("models.id")),
    _required("prediction_id", ExactText, index=True),
    # Copied from the prediction, so that counting and filtering reviews unpacks no block.
    _required("version_id", Integer),
    Column("alias_change_id", Integer),
    Column("application_id", ExactText),
    _required("scored_by", Text),
    _required("original_decision", Text),
    # The review that this one replaces.
    Column("supersedes", Integer),
    _required("decision", Text),
    Column("note", Text),
    _required("reasons", Json),
    *_authorship(),
    Index(None, "model_id", "created_at"),
)

outcomes = Table(
    "outcomes",
    metadata,
    Column("model_id", ForeignKey("models.id"), primary_key=True),
    Column("application_id", ExactText, primary_key=True),
    _required("outcome", Text),
    # The outcome as labels are compared, whatever its case and spacing.
    _required("outcome_key", Text),
    *_authorship(),
    sqlite_with_rowid=False,
)

# What /metrics shows of a model's monitoring; see services/predictions/gauges.py.
gauges = Table(
    "gauges",
    metadata,
    Column("model_id", ForeignKey("models.id"), primary_key=True, autoincrement=False),
    _required("stamp", Json),
    _required("rests_until", Moment),
    _required("readings", Json),
)

# For a version that was trained on the log; see services/predictions/baselines.py.
applicant_baselines = Table(
    "applicant_baselines",
    metadata,
    Column(
        "version_id", ForeignKey("versions.id", ondelete="CASCADE"), primary_key=True, autoincrement=False
    ),
    # Null if the log had too few applicants.
    Column("counts", Json),
)

idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    # A hash of the caller and the key, which callers often build from a customer's details.
    Column("id", Text, primary_key=True),
    _required("request_hash", Text),
    _required("claim", Json),
    _required("expires_at", Moment, index=True),
)
