"""Brings a database to this release's schema, once however many processes start together."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from app import logs
from app.errors import ConflictError
from app.store.database import Database
from app.store.diagnosis import check_encoding, check_rights, naming_the_cause

_POSTGRES_LOCK = int.from_bytes(b"loanleaf")
# Another process may be migrating a large database.
_WAIT_SECONDS = 3600
_PACKAGE = Path(__file__).parent.parent
# The wheel carries the folder inside the package; a checkout has it alongside.
_SCRIPTS = next(path for path in (_PACKAGE / "migrations", _PACKAGE.parent / "migrations") if path.is_dir())


def migrate(database: Database) -> None:
    """Also names the cause if this database can never work."""
    with naming_the_cause(database):
        with database.read() as connection:
            check_encoding(connection)
            # A backup of an SQLite file comes back in another journal mode.
            has_log = not database.file or connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
            is_ready = has_log and _is_current(connection)
        if not is_ready:
            with changing_schema(database) as connection:
                changed = upgrade(connection)
            if changed:
                logs.info("migrated")
        with database.read() as connection:
            check_rights(connection)


@contextmanager
def changing_schema(database: Database) -> Iterator[Connection]:
    """One transaction, for which any other process that opens the database waits."""
    with database.read() as connection, database.writers_turn(_WAIT_SECONDS):
        connection.detach()  # its settings must not reach the pool
        if database.file:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            # Rebuilding a table with foreign keys on would act on its child rows.
            connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{_WAIT_SECONDS}s'")
            connection.execute(select(func.pg_advisory_xact_lock(_POSTGRES_LOCK)))
        yield connection
        connection.commit()


def upgrade(connection: Connection) -> bool:
    """Whether there was anything to do."""
    if _is_current(connection):
        return False
    command.upgrade(alembic_config(connection), "head")
    if connection.dialect.name == "sqlite" and connection.exec_driver_sql("PRAGMA foreign_key_check").first():
        raise ConflictError("migration_failed", "The migration would orphan rows, so it was undone.")
    return True


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
    return config


def _is_current(connection: Connection) -> bool:
    scripts = ScriptDirectory.from_config(alembic_config(connection))
    known = [script.revision for script in scripts.walk_revisions()]
    current = MigrationContext.configure(connection).get_current_revision()
    if current is not None and current not in known:
        raise ConflictError(
            "database_too_new",
            f"This database has schema {current}, from a newer release of Loanleaf. Upgrade Loanleaf.",
        )
    return current == known[0]
