"""Why a database cannot be used, for the operator who is starting a command. Callers are never told this."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, exc, func, select

from app.errors import InvalidError, UnavailableError
from app.store.database import Database
from app.store.tables import metadata

_GRANT = "Its role needs the rights to use and create tables in the schema: make it the database's owner."
_ADVICE_BY_SQLSTATE = {
    "42501": _GRANT,
    "3F000": _GRANT,
    "25006": "It is read-only, so name the primary.",
}


@contextmanager
def naming_the_cause(*databases: Database) -> Iterator[None]:
    """Gives the driver's own message, which has no password in it."""
    faults: tuple[type[Exception], ...] = (UnavailableError, exc.DBAPIError)
    faults += tuple(database.driver.Error for database in databases)
    try:
        yield
    except faults as error:
        cause = error.__cause__ if isinstance(error, UnavailableError) else error
        cause = getattr(cause, "orig", cause)
        # Further lines quote the statement, or a row.
        said = " ".join(str(cause).partition("\n")[0].split()).rstrip(".") or "its lock is held"
        advice = _ADVICE_BY_SQLSTATE.get(getattr(cause, "sqlstate", ""), "Check the database's URL.")
        named = " or ".join(str(database.file or "the Postgres database") for database in databases)
        raise UnavailableError("database_unavailable", f"Cannot use {named}: {said}. {advice}") from error


def check_encoding(connection: Connection) -> None:
    if connection.dialect.name == "sqlite":
        return
    encoding = connection.scalar(select(func.current_setting("server_encoding")))
    if encoding != "UTF8":
        raise InvalidError(
            "database_unusable",
            f"The database's encoding is {encoding}, and Loanleaf needs UTF-8. "
            "Make one with: createdb --encoding UTF8 --template template0 NAME",
        )


def check_rights(connection: Connection) -> None:
    if connection.dialect.name == "sqlite":
        file = str(connection.engine.url.database)
        if not os.access(file, os.W_OK):
            raise InvalidError("database_unusable", f"This user has no permission to write to {file}.")
        return
    needed = [
        (table, right) for table in metadata.tables for right in ("INSERT", "UPDATE", "DELETE", "SELECT")
    ]
    granted = connection.execute(select(*(func.has_table_privilege(*each) for each in needed))).one()
    for (table, right), is_granted in zip(needed, granted, strict=True):
        if not is_granted:
            raise InvalidError(
                "database_unusable", f"There is no permission to {right} in `{table}`. {_GRANT}"
            )
