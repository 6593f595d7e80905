"""Brings a database to this release's schema, once however many processes start together."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from app import logs
from app.errors import ConflictError
from app.store.database import Database

_POSTGRES_LOCK = int.from_bytes(b"loanleaf")
_PACKAGE = Path(__file__).parent.parent
# The wheel carries the folder inside the package; a checkout has it alongside.
_SCRIPTS = next(path for path in (_PACKAGE / "migrations", _PACKAGE.parent / "migrations") if path.is_dir())


def migrate(database: Database) -> None:
    with database.read() as connection, database.writers_turn():
        if database.file:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            # Rebuilding a table with foreign keys on would act on its child rows.
            connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(select(func.pg_advisory_xact_lock(_POSTGRES_LOCK)))
        connection.detach()  # its settings must not reach the pool
        changed = _upgrade(connection)
        if changed and database.file and connection.exec_driver_sql("PRAGMA foreign_key_check").first():
            raise ConflictError("migration_failed", "The migration would orphan rows, so it was undone.")
        connection.commit()
    if changed:
        logs.info("migrated")


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
    return config


def _upgrade(connection: Connection) -> bool:
    config = alembic_config(connection)
    known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    current = MigrationContext.configure(connection).get_current_revision()
    if current is not None and current not in known:
        raise ConflictError(
            "database_too_new",
            f"This database has schema {current}, from a newer release of Loanleaf. Upgrade Loanleaf.",
        )
    if current != known[0]:
        command.upgrade(config, "head")
    return current != known[0]
