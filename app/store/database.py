"""Connections and transactions, with the differences between SQLite and Postgres kept in one place."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, exc

from app.errors import UnavailableError
from app.settings import Settings
from app.store.engines import LOCK_SECONDS, POOL_SIZE, engine_for, on_connect
from app.store.file_lock import locked

_READ_ONLY = "25006"


class Database:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.engine = engine_for(settings.database_url.get_secret_value())
        self.file = Path(str(self.engine.url.database)) if self.engine.name == "sqlite" else None
        # Bulk work goes to the driver itself, whose errors SQLAlchemy does not wrap.
        self.driver = self.engine.dialect.loaded_dbapi

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets connections of its own."""
        return Database, (self.settings,)

    @property
    def driver_modules(self) -> list[str]:
        """What SQLAlchemy imports only when it first connects."""
        return [type(self.engine.dialect).__module__, self.driver.__name__]

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self._connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError, self.driver.Error) as error:
            cause = getattr(error, "orig", error)
            if getattr(cause, "sqlstate", None) == _READ_ONLY:
                self.close()  # after a failover, only a new connection finds the new primary
            elif not isinstance(
                cause, (self.driver.OperationalError, self.driver.InterfaceError, exc.TimeoutError)
            ):
                raise
            raise UnavailableError(
                "database_unavailable", "The database cannot be reached or written to. Retry shortly."
            ) from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, durable once the block is left. Keep it short: on SQLite scoring waits for it."""
        with self.read() as connection, self.writers_turn(), connection.begin():
            if self.file:
                connection.connection.cursor().execute("BEGIN IMMEDIATE")
            yield connection

    def for_heavy_writing(self, durable: bool = True) -> "Database":
        """The same database, through connections that spend memory to write faster.

        Unless `durable`, a power cut may undo its last transactions, each of them whole.
        """
        other = Database(self.settings)
        if other.file:
            # Scoring waits for a checkpoint, so they come often and stay short.
            flushing = (
                ["wal_autocheckpoint=500"] if durable else ["synchronous=NORMAL", "wal_autocheckpoint=100"]
            )
            on_connect(other.engine, "cache_size=-32000", "temp_store=MEMORY", *flushing)
        return other

    @contextmanager
    def writers_turn(self, seconds: float = LOCK_SECONDS) -> Iterator[None]:
        """SQLite's own waiters sleep and poll, so an import would starve scoring; a file lock wakes them.

        It also keeps writes and checkpoints apart, which race in SQLite before 3.51.3.
        """
        with ExitStack() as turn:
            try:
                if self.file:
                    turn.enter_context(locked(f"{self.file}-lock", seconds))
            except OSError as error:
                raise UnavailableError(
                    "database_unavailable",
                    "Another process, perhaps a suspended one, holds the database's lock. Retry shortly.",
                ) from error
            yield

    def _connect(self) -> Connection:
        # Every connection in the pool may have died since it was last used.
        for _ in range(POOL_SIZE + 1):
            connection = self.engine.connect()
            if self.file or self._begin_on_postgres(connection):
                return connection
            connection.invalidate()
            connection.close()
        raise self.driver.OperationalError("the connection was closed at once")

    def _begin_on_postgres(self, connection: Connection) -> bool:
        """One round trip, through libpq. Each transaction sets the limit, as a pooler keeps none."""
        libpq = connection.connection.pgconn
        with suppress(self.driver.OperationalError):
            return not libpq.exec_(b"BEGIN; SET LOCAL lock_timeout = '%ds'" % LOCK_SECONDS).error_message
        return False
