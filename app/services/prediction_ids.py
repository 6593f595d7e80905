"""A prediction's id is 32 hex digits: model (6), microsecond (13), random (7) and row (6).

So one index finds a prediction, a request's predictions, and a model's log for any period.
"""

import random
import time
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

from sqlalchemy import ColumnElement, FromClause, and_, bindparam

from app.store.tables import predictions
from app.store.types import from_micros, to_micros

AFTER = "after"

_LAST_MICROSECOND = 16**13 - 1
_MICROS_A_DAY = 86_400_000_000


def new_prefix(model_id: int) -> str:
    """What the ids of one request's predictions share."""
    return f"{model_id:06x}{time.time_ns() // 1000:013x}{random.getrandbits(28):07x}"


def for_rows(prefix: str, rows: Iterable[int]) -> list[str]:
    return [f"{prefix}{row:06x}" for row in rows]


def made_at(prediction_id: str) -> datetime:
    return from_micros(int(prediction_id[6:19], 16))


def month_of(prefix: str) -> str:
    """As YYYYMM, in UTC."""
    return _month_of_day(int(prefix[6:19], 16) // _MICROS_A_DAY)


@lru_cache(maxsize=4)
def _month_of_day(day: int) -> str:
    return f"{from_micros(day * _MICROS_A_DAY):%Y%m}"


def in_period(
    model_id: int, since: datetime | None = None, until: datetime | None = None, log: FromClause = predictions
) -> ColumnElement[bool]:
    """The model's predictions from `since` up to, and not including, `until`."""
    first = _boundary(model_id, since or from_micros(0))
    # A reader moves AFTER on from page to page. Given a second lower bound, SQLite would seek by the first.
    start = bindparam(AFTER, first) if log is predictions else first
    return and_(log.c.id > start, log.c.id < _boundary(model_id, until))


def _boundary(model_id: int, moment: datetime | None) -> str:
    """Sorts after the model's ids from before that moment, and before the rest. None is the end of time."""
    micros = min(max(to_micros(moment), 0), _LAST_MICROSECOND) if moment else _LAST_MICROSECOND
    return f"{model_id:06x}{micros:013x}"
