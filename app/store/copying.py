"""Copies every table into an empty database, in one transaction that commits once the copy is checked."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any

from sqlalchemy import Connection, Table, func, inspect, select, text

from app.errors import ConflictError
from app.store.bulk import insert_rows
from app.store.database import Database
from app.store.diagnosis import check_encoding, naming_the_cause
from app.store.migrate import changing_schema, upgrade
from app.store.tables import metadata

_ROWS_PER_CHUNK = 10_000
_BYTES_PER_CHUNK = 4 * 2**20
# Of the whole work; the rest is checking.
_COPYING_SHARE = 0.75

Rows = list[tuple[Any, ...]]


def copy_database(source: Database, target: Database, progress: Callable[[float], None]) -> dict[str, int]:
    """`source` must be migrated. Gives the number of rows in each table."""
    with naming_the_cause(target), target.read() as connection:
        check_encoding(connection)
        _require_empty(connection)
    with naming_the_cause(source, target), _held_still(source) as (reading, require_unchanged):
        counts = {table: _count(reading, table) for table in metadata.sorted_tables}
        if not (total := sum(counts.values())):
            raise ConflictError(
                "nothing_to_copy",
                "The source is empty. LOANLEAF_DATABASE_URL must name the database to copy.",
            )
        done = 0.0

        def report(rows: float) -> None:
            nonlocal done
            require_unchanged()
            progress(done := done + rows / total)

        with changing_schema(target) as writing:
            upgrade(writing)
            _lock_tables(writing, "EXCLUSIVE")
            _require_empty(writing)
            for table in counts:
                _copy_table(reading, writing, table, report)
                _copy_sequence(reading, writing, table)
            if not target.file:
                writing.exec_driver_sql(f"ANALYZE {', '.join(metadata.tables)}")
            require_unchanged()
    return {table.name: count for table, count in counts.items()}


@contextmanager
def _held_still(source: Database) -> Iterator[tuple[Connection, Callable[[], None]]]:
    """A connection that sees one state of the source, and a check that this is still the latest."""
    with source.read() as reading, source.read() as watching:

        def version() -> object:
            return source.file and watching.exec_driver_sql("PRAGMA data_version").scalar()

        def require_unchanged() -> None:
            if version() != first:
                raise ConflictError(
                    "source_changed",
                    "The source changed, so nothing was copied. Stop every server and worker first.",
                )

        first = version()
        if source.file:
            reading.exec_driver_sql("BEGIN")
        # Postgres has no cheap sign of a change, so there writers are kept out.
        _lock_tables(reading, "SHARE")
        yield reading, require_unchanged


def _lock_tables(connection: Connection, mode: str) -> None:
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"LOCK TABLE {', '.join(metadata.tables)} IN {mode} MODE")


def _require_empty(connection: Connection) -> None:
    for name in sorted(set(inspect(connection).get_table_names()) & set(metadata.tables)):
        if connection.exec_driver_sql(f"SELECT 1 FROM {name} LIMIT 1").first():
            raise ConflictError("target_not_empty", f"The target must be empty, but `{name}` has rows.")


def _count(connection: Connection, table: Table) -> int:
    return connection.execute(select(func.count()).select_from(table)).scalar_one()


def _chunks(connection: Connection, table: Table) -> Generator[Rows, None, None]:
    """The driver's own values. They are read a row at a time, as one row may be a model of many megabytes."""
    query = str(select(table).compile(connection))
    is_sqlite = connection.dialect.name == "sqlite"
    with (
        closing(connection.connection.cursor()) as cursor,
        closing(cursor.execute(query) if is_sqlite else cursor.stream(query, binary=True)) as found,
    ):
        rows: Rows = []
        size = 0
        for row in found:
            rows.append(row)
            size += sum(len(value) for value in row if isinstance(value, str | bytes))
            if size >= _BYTES_PER_CHUNK or len(rows) >= _ROWS_PER_CHUNK:
                yield rows
                rows, size = [], 0
        if rows:
            yield rows


def _copy_table(
    reading: Connection, writing: Connection, table: Table, report: Callable[[float], None]
) -> None:
    """A sum of hashes is the same in any order of rows, and whether true comes back as True or as 1."""
    checksum = 0
    with closing(_chunks(reading, table)) as chunks:
        for rows in chunks:
            insert_rows(writing, table, table.c.keys(), rows)
            checksum += sum(map(hash, rows))
            report(len(rows) * _COPYING_SHARE)
    with closing(_chunks(writing, table)) as chunks:
        for rows in chunks:
            checksum -= sum(map(hash, rows))
            report(len(rows) * (1 - _COPYING_SHARE))
    if checksum:
        raise ConflictError("copy_differs", f"The copy of `{table}` differs, so nothing was kept.")


def _copy_sequence(reading: Connection, writing: Connection, table: Table) -> None:
    """So that the id of a deleted row is not given out again."""
    if not table.dialect_options["sqlite"]["autoincrement"]:
        return
    sequence = func.pg_get_serial_sequence(table.name, "id")
    named = {"name": table.name}
    if reading.dialect.name == "sqlite":
        last = reading.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :name"), named)
    else:
        last = reading.scalar(select(func.pg_sequence_last_value(sequence)))
    if last and writing.dialect.name == "sqlite":
        writing.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), named)
        writing.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), {**named, "last": last})
    elif last:
        writing.execute(select(func.setval(sequence, last)))
