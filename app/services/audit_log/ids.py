"""A prediction's id is 32 hex digits: model (6), microsecond (13), random (7) and row (6).

So one index finds a prediction, a request's predictions, and a model's log for any period.
"""

import random
import re
import time
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_

from app.store.types import from_micros, to_micros

# Part of the stored format: a block holds rows of only one such run, which bounds the search for it.
ROWS_PER_BLOCK = 250

_SHAPE = re.compile("[0-9a-f]{32}")
_ROW_DIGITS = 6
_LAST_MICROSECOND = 16**13 - 1
_MICROS_PER_DAY = 86_400_000_000


class Span(NamedTuple):
    """The ids between these two."""

    after: str
    before: str

    def holds(self, column: ColumnElement[str]) -> ColumnElement[bool]:
        return and_(column > self.after, column < self.before)


def new_prefix(model_id: int) -> str:
    """What the ids of one request's predictions share."""
    return f"{model_id:06x}{time.time_ns() // 1000:013x}{random.getrandbits(28):07x}"


def template(prefix: str) -> str:
    """Gives an id when it is applied to a row's number with `%`."""
    return prefix + "%06x"


def for_rows(prefix: str, rows: Iterable[int]) -> list[str]:
    return list(map(template(prefix).__mod__, rows))


def prefix_of(prediction_id: str) -> str:
    return prediction_id[:-_ROW_DIGITS]


def first_row(row: int) -> int:
    """Of those that can share a block with this one."""
    return row - (row - 1) % ROWS_PER_BLOCK


def is_well_formed(text: str) -> bool:
    return bool(_SHAPE.fullmatch(text))


def row_of(prediction_id: str) -> int:
    return int(prediction_id[-_ROW_DIGITS:], 16)


def first_in_block(prediction_id: str) -> str:
    """The lowest id that the block of this prediction can have. The highest is the prediction's own."""
    return template(prefix_of(prediction_id)) % first_row(row_of(prediction_id))


def model_of(prediction_id: str) -> int:
    return int(prediction_id[:6], 16)


def made_at(prediction_id: str) -> datetime:
    return from_micros(int(prediction_id[6:19], 16))


def month_of(prefix: str) -> str:
    """As YYYYMM, in UTC."""
    return _month_of_day(int(prefix[6:19], 16) // _MICROS_PER_DAY)


@lru_cache(maxsize=4)
def _month_of_day(day: int) -> str:
    return f"{from_micros(day * _MICROS_PER_DAY):%Y%m}"


def span(model_id: int, since: datetime | None = None, until: datetime | None = None) -> Span:
    """The model's predictions from `since` up to, and not including, `until`."""
    return Span(_boundary(model_id, since or from_micros(0)), _boundary(model_id, until))


def _boundary(model_id: int, moment: datetime | None) -> str:
    """Sorts after the model's ids from before that moment, and before the rest. None is the end of time."""
    micros = min(max(to_micros(moment), 0), _LAST_MICROSECOND) if moment else _LAST_MICROSECOND
    return f"{model_id:06x}{micros:013x}"
