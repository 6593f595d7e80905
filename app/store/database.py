"""Connections and transactions, with the differences between SQLite and Postgres kept in one place."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from app.errors import InvalidError, UnavailableError
from app.settings import Settings

# Fixed when an SQLite file is made.
PAGE_BYTES = 8192

_OWNER_ONLY = 0o600
_POSTGRES_DEFAULTS = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "5"}


class Database:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        url = _parse_url(settings.database_url.get_secret_value())
        self.file = Path(url.database or "").resolve() if url.get_backend_name() == "sqlite" else None
        self.engine = _sqlite_engine(self.file) if self.file else _postgres_engine(url)
        # Bulk work goes to the driver itself, whose errors SQLAlchemy does not wrap.
        driver = self.engine.dialect.loaded_dbapi
        self._outages: tuple[type[Exception], ...] = (
            *(
                getattr(source, name)
                for source in (exc, driver)
                for name in ("OperationalError", "InterfaceError")
            ),
            exc.TimeoutError,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets connections of its own."""
        return Database, (self.settings,)

    @property
    def driver_modules(self) -> list[str]:
        """What SQLAlchemy imports only when it first connects."""
        return [type(self.engine.dialect).__module__, self.engine.dialect.loaded_dbapi.__name__]

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except self._outages as error:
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
            _on_connect(other.engine, "cache_size=-32000", "temp_store=MEMORY", *flushing)
        return other

    def writers_turn(self) -> AbstractContextManager[None]:
        """SQLite's own waiters sleep and poll, so an import would starve scoring; a file lock wakes them.

        It also keeps writes and checkpoints apart, which race in SQLite before 3.51.3.
        """
        return _locked(f"{self.file}-lock") if self.file else nullcontext()


@contextmanager
def _locked(path: str) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, _OWNER_ONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _parse_url(text: str) -> URL:
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        url = None
    if url and url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg", query={**_POSTGRES_DEFAULTS, **url.query})
    if url and url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise InvalidError(
        "invalid_settings",
        "LOANLEAF_DATABASE_URL must look like sqlite:///loanleaf.db or postgresql://user:password@host/name.",
    )


def _postgres_engine(url: URL) -> Engine:
    return create_engine(url, hide_parameters=True, pool_pre_ping=True, pool_timeout=5)


def _sqlite_engine(file: Path) -> Engine:
    try:
        if not file.exists():
            file.touch(_OWNER_ONLY)  # SQLite gives its side files the same mode
    except OSError as error:
        raise InvalidError("invalid_settings", f"Cannot create {file}: {error.strerror}.") from error
    engine = create_engine(
        URL.create("sqlite", database=str(file)),
        hide_parameters=True,
        max_overflow=-1,
        # The driver starts no transactions; Database.write does.
        connect_args={"isolation_level": None, "timeout": 5},
    )
    _on_connect(engine, f"page_size={PAGE_BYTES}", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON")
    return engine


def _on_connect(engine: Engine, *pragmas: str) -> None:
    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in pragmas:
            connection.execute(f"PRAGMA {pragma}")
