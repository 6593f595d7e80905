"""Looks at what a server has stored, without going through it."""

import json
from pathlib import Path

import zstandard
from sqlalchemy import func, select

from app.store import tables


def row_counts(server):
    with server.database() as connection:
        return {
            table.name: connection.scalar(select(func.count()).select_from(table))
            for table in tables.metadata.sorted_tables
        }


def count_rows(server, table):
    with server.database() as connection:
        return connection.scalar(select(func.count()).select_from(tables.metadata.tables[table]))


def places_holding(server, text):
    """The tables, and SQLite's files, in which the text appears in any letter case."""
    wanted = text.lower()
    with server.database() as connection:
        places = [
            table.name
            for table in tables.metadata.sorted_tables
            if wanted
            in repr([list(map(_readable, row)) for row in connection.execute(select(table))]).lower()
        ]
    if server.database_url.startswith("sqlite"):
        file = Path(server.database_url.removeprefix("sqlite:///"))
        places += [
            each.name
            for each in file.parent.glob(f"{file.name}*")
            if wanted.encode() in each.read_bytes().lower()
        ]
    return places


def logged_ids(server):
    """(application id, prediction id) for the whole log, sorted."""
    with server.database() as connection:
        stored = connection.scalars(select(tables.log_blocks.c.answers)).all()
    return sorted(
        (each["application_id"], each["id"]) for block in stored for each in json.loads(_readable(block))
    )


def is_indexing(server):
    with server.database() as connection:
        return connection.scalar(select(func.count()).where(~tables.log_blocks.c.is_indexed)) > 0


def _readable(cell):
    is_compressed = isinstance(cell, bytes) and cell.startswith(zstandard.FRAME_HEADER)
    return zstandard.decompress(cell) if is_compressed else cell
