"""Keyset paging: a page costs the same however deep it lies."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from sqlalchemy import Column, Connection, Integer, Row, Select

from app.errors import InvalidError
from app.schemas.common import Page, PageQuery

T = TypeVar("T")


def page_of(
    connection: Connection,
    statement: Select[*tuple[Any, ...]],
    key: Column[Any],
    query: PageQuery,
    show: Callable[[Row[*tuple[Any, ...]]], T],
    newest_first: bool = False,
) -> Page[T]:
    if query.cursor:
        after = _position(key, query.cursor)
        statement = statement.where(key < after if newest_first else key > after)
    statement = statement.order_by(key.desc() if newest_first else key).limit(query.limit + 1)
    rows = connection.execute(statement).all()
    cursor = str(rows[-2]._mapping[key]) if len(rows) > query.limit else None
    return Page(items=[show(row) for row in rows[: query.limit]], next_cursor=cursor)


def _position(key: Column[Any], cursor: str) -> int | str:
    if not isinstance(key.type, Integer):
        return cursor
    if not re.fullmatch(r"[0-9]{1,9}", cursor):
        raise InvalidError("invalid_cursor", "`cursor` must be the `next_cursor` of the page before.")
    return int(cursor)
