"""From a database URL to an SQLAlchemy engine."""

import re
import sqlite3
from pathlib import Path
from urllib.parse import quote, unquote

from sqlalchemy import URL, Engine, create_engine, event, exc, make_url

from app.errors import InvalidError

# Fixed when an SQLite file is made.
PAGE_BYTES = 8192
OWNER_ONLY = 0o600
# How long anything waits for a lock before the caller is told to retry.
LOCK_SECONDS = 5
# The connections to Postgres that a process keeps open. It makes up to ten more while it needs them.
POOL_SIZE = 5

_OLDEST_SQLITE = (3, 35)  # the first with RETURNING
_POSTGRES_SCHEME = re.compile(r"^postgres(ql)?(\+\w+)?://")
_PASSWORD = re.compile(r"^([^:/@]*:)([^@?]*)(?=@)")
_POSTGRES_DEFAULTS = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "5"}


def engine_for(url: str) -> Engine:
    return _postgres_engine(url) if _POSTGRES_SCHEME.match(url) else _sqlite_engine(_sqlite_file(url))


def on_connect(engine: Engine, *pragmas: str) -> None:
    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in pragmas:
            connection.execute(f"PRAGMA {pragma}")


def _postgres_engine(url: str) -> Engine:
    """libpq reads the URL, as SQLAlchemy knows neither its form for a socket nor that for several hosts."""
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    # Generated passwords hold `/` and `%`, which libpq wants escaped.
    rest = _PASSWORD.sub(lambda at: at[1] + quote(unquote(at[2]), safe=""), _POSTGRES_SCHEME.sub("", url))
    try:
        given = conninfo_to_dict(f"postgresql://{rest}")
    except ProgrammingError as error:
        # What libpq quotes after the colon may be the whole URL, with its password.
        raise _bad_url(f" ({str(error).partition(':')[0]})") from None
    of_several = {"target_session_attrs": "read-write"} if "," in str(given.get("host")) else {}
    # A pooler such as PgBouncer may run each transaction on a connection that lacks a prepared statement.
    fixed = {"client_encoding": "utf8", "prepare_threshold": None}
    return create_engine(
        "postgresql+psycopg://",
        connect_args={**_POSTGRES_DEFAULTS, **of_several, **given, **fixed},
        hide_parameters=True,
        pool_size=POOL_SIZE,
        pool_timeout=3,
    )


def _sqlite_file(text: str) -> Path:
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        raise _bad_url() from None
    if url.get_backend_name() != "sqlite" or not url.database or url.database == ":memory:":
        raise _bad_url()
    return Path(url.database).resolve()


def _sqlite_engine(file: Path) -> Engine:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        found, needed = (".".join(map(str, each)) for each in (sqlite3.sqlite_version_info, _OLDEST_SQLITE))
        raise InvalidError(
            "database_unusable",
            f"This Python has SQLite {found}, and Loanleaf needs {needed} or later. "
            "Use a Python with a newer one, the Docker image, or Postgres.",
        )
    try:
        if not file.exists():
            file.touch(OWNER_ONLY)  # SQLite gives its side files the same mode
    except OSError as error:
        raise InvalidError("invalid_settings", f"Cannot create {file}: {error.strerror}.") from error
    engine = create_engine(
        URL.create("sqlite", database=str(file)),
        hide_parameters=True,
        max_overflow=-1,
        # The driver starts no transactions; Database.write does.
        connect_args={"isolation_level": None, "timeout": LOCK_SECONDS},
    )
    # On macOS, a flush without `fullfsync` stops at the disk's cache.
    durable = ("synchronous=FULL", "fullfsync=ON")
    on_connect(engine, f"page_size={PAGE_BYTES}", *durable, "foreign_keys=ON", "secure_delete=ON")
    return engine


def _bad_url(reason: str = "") -> InvalidError:
    return InvalidError(
        "invalid_settings",
        f"The database URL cannot be read{reason}. LOANLEAF_DATABASE_URL must look like "
        "sqlite:///loanleaf.db or postgresql://user:password@host/name.",
    )
