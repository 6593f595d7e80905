"""Reading and writing many rows, without SQLAlchemy's cost for each."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import Any

from sqlalchemy import (
    ARRAY,
    Column,
    Connection,
    Insert,
    Result,
    Select,
    Table,
    Text,
    func,
    literal,
    select,
    true,
)
from sqlalchemy.dialects import postgresql, sqlite

from app.core.chunks import in_chunks
from app.store.types import to_json

# Within the 32,766 parameters that SQLite allows a statement.
_ROWS_PER_STATEMENT = 1000


def insert_rows(
    connection: Connection,
    table: Table,
    columns: Sequence[str],
    rows: Sequence[Sequence[Any]],
    on_conflict: str = "",
) -> None:
    """Values go to the driver as they are, so they must be text, numbers or None."""
    names = ", ".join(columns)
    target = f"{table.name} ({names})"
    if connection.dialect.name == "sqlite":
        insert_values(connection, table, columns, rows, on_conflict)
    elif on_conflict:
        # COPY cannot handle a conflict, and one JSON parameter is far quicker to send than thousands.
        source = f"SELECT {names} FROM json_populate_recordset(NULL::{table.name}, %s::json)"
        content = to_json([dict(zip(columns, row, strict=True)) for row in rows])
        connection.exec_driver_sql(f"INSERT INTO {target} {source} {on_conflict}", (content,))
    else:
        _copy(connection, target, rows)


def insert_values(
    connection: Connection,
    table: Table,
    columns: Sequence[str],
    rows: Sequence[Sequence[Any]],
    ending: str = "",
) -> list[Any]:
    """Also takes bytes, and gives the rows of a RETURNING clause. On Postgres it suits only a few rows."""
    returned: list[Any] = []
    marks = ",".join(["?" if connection.dialect.name == "sqlite" else "%s"] * len(columns))
    for group in in_chunks(rows, _ROWS_PER_STATEMENT):
        values = ",".join([f"({marks})"] * len(group))
        statement = f"INSERT INTO {table.name} ({', '.join(columns)}) VALUES {values} {ending}"
        with closing(connection.connection.cursor()) as cursor:
            cursor.execute(statement, tuple(chain.from_iterable(group)))
            returned += cursor.fetchall() if cursor.description else ()
    return returned


def _copy(connection: Connection, target: str, rows: Sequence[Sequence[Any]]) -> None:
    with (
        closing(connection.connection.cursor()) as cursor,
        cursor.copy(f"COPY {target} FROM STDIN") as copy,
    ):
        for row in rows:
            copy.write_row(row)


def stream(connection: Connection, statement: Select[*tuple[Any, ...]], size: int) -> Iterator[list[Any]]:
    """The driver's own tuples, `size` at a time. Parameters must be text or numbers."""
    compiled = statement.compile(connection, compile_kwargs={"render_postcompile": True})
    parameters = (
        [compiled.params[name] for name in compiled.positiontup] if compiled.positiontup else compiled.params
    )
    options: dict[str, Any] = {}
    if connection.dialect.name == "postgresql":
        # Only a named cursor leaves the result on the server. Its planner then favours a quick start, which
        # for a whole table means a million index probes where one merge would do.
        options = {"name": "stream", "binary": True}
        connection.exec_driver_sql("SET LOCAL enable_nestloop = off; SET LOCAL jit = off")
    with closing(connection.connection.cursor(**options)) as cursor:
        cursor.execute(compiled.string, parameters)
        while rows := cursor.fetchmany(size):
            yield list(rows)


def look_up(
    connection: Connection, statement: Select[*tuple[Any, ...]], key: Column[str], values: Collection[str]
) -> Result[*tuple[Any, ...]]:
    """For each value that the statement has rows for, at least one of them."""
    if connection.dialect.name == "sqlite":
        listed = select(func.json_each(to_json(list(values))).table_valued("value"))
        return connection.execute(statement.where(key.in_(listed)))
    # Given IN, Postgres reads the whole of a table that has grown since it was last analysed.
    wanted = func.unnest(literal(list(values), ARRAY(Text))).table_valued("value").render_derived()
    probe = statement.where(key == wanted.c.value).limit(1).lateral()
    return connection.execute(select(probe).select_from(wanted).join(probe, true()))


def keep_index_order(connection: Connection) -> None:
    """Postgres takes rows that it has not analysed yet for few, and would sort them all for one page."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL enable_sort = off")


def insert_if_new(connection: Connection, table: Table) -> Insert:
    dialect = sqlite if connection.dialect.name == "sqlite" else postgresql
    statement: Insert = dialect.insert(table).on_conflict_do_nothing()
    return statement
