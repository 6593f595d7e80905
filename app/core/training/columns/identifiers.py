"""Recognising columns that name a record and say nothing about it."""

import re
from collections.abc import Collection
from typing import cast

from app.core.column_names import name_words
from app.core.table import Column, Value

_THING = "loan|cust|customer|client|member|account|acct|app|application|contract|user|row|record|case|file"
_ID_NAME = re.compile(
    rf"\b(id|uuid|guid|ref|reference|key|serial|ssn|iban|passport|e ?mail|url|(sur|first|last|full)?name)$"
    rf"|\bid\b|\b({_THING}|phone|mobile|card|policy) ?(id|no|nr|nbr|num|number|code)$"
    r"|^(no|nr|index|row|unnamed( \d+)?)$"
)
_QUANTITY_NAME = re.compile(
    r"income|salary|wage|amount|\bamn?t\b|balance|debt|saving|asset|price|value|limit|score|payment"
    r"|revenue|turnover|rate\b|ratio\b|\bage\b|months|years|days"
)

# In fewer records than these, values are all different, or consecutive, by chance.
_ENOUGH_NAMES = 5
_ENOUGH_NUMBERS = 10
# An id may repeat, as a customer's does on each of their loans, but one with few values is a category.
_MANY_VALUES = 50
_ACCOUNT_NUMBER_DIGITS = 8


def is_identifier(column: Column, distinct: Collection[Value]) -> bool:
    """`distinct` holds the column's values, blank apart."""
    if column.type == "date" or len(distinct) < 2:
        return False
    name = " ".join(name_words(column.name))
    if column.type == "number" and _QUANTITY_NAME.search(name) and not name.endswith(" id"):
        return False
    filled = len(column.values) - column.values.count(None)
    # A column that is mostly blank has few values for that reason alone.
    unique = len(distinct) >= 0.9 * filled and filled >= len(column.values) / 2
    if _ID_NAME.search(name) and (unique or len(distinct) >= max(_MANY_VALUES, filled / 10)):
        return column.type != "number" or all(map(float.is_integer, cast(Collection[float], distinct)))
    if not unique:
        return False
    if column.type == "number":
        return _are_serial_numbers(cast(Collection[float], distinct))
    return len(distinct) >= _ENOUGH_NAMES and not (column.type == "text" and _is_prose(distinct))


def _are_serial_numbers(numbers: Collection[float]) -> bool:
    if len(numbers) < _ENOUGH_NUMBERS or not all(map(float.is_integer, numbers)):
        return False
    low, high = int(min(numbers)), int(max(numbers))
    counted_off = high - low < 1.5 * len(numbers)
    return low >= 0 and (counted_off or len(str(low)) == len(str(high)) >= _ACCOUNT_NUMBER_DIGITS)


def _is_prose(texts: Collection[Value]) -> bool:
    return sum(str(text).count(" ") for text in texts) >= 2 * len(texts)
