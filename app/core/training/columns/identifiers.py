# ruff: noqa: RUF001
"""Recognising columns that name a record or a customer, and say nothing about them."""

import re
from collections.abc import Collection
from typing import cast

from app.core.column_names import name_words
from app.core.table import Column, Value
from app.core.training.columns.terms import Terms, plain

_THING = (
    "loan|cust|customer|client|member|borrower|applicant|account|acct|app|application|contract|user|row"
    "|record|case|file|listing|agreement|order|request|facility|transaction|phone|mobile|card|policy"
)
_ID_NAME = re.compile(
    rf"\b(id|uuid|guid|ref|reference|key|serial|ssn|iban|passport|e ?mail|url|(sur|first|last|full)?name)$"
    rf"|\bid\b|\b({_THING}) ?(id|no|nr|nbr|num|number|code)$"
    r"|^(no|nr|index|row|unnamed( \d+)?)$"
)
_QUANTITY_NAME = re.compile(
    r"income|salary|wage|amount|\bamn?t\b|balance|debt|saving|asset|price|value|limit|score|payment"
    r"|revenue|turnover|rate\b|ratio\b|\bage\b|months|years|days"
)
_CUSTOMERS = Terms(
    """
    cust, customer, client, member, borrower, applicant, person, user, debtor, obligor, party, cliente, socio
    emprunteur, kunde, kunden, klant, klient, klienta, клиент, клиента, заемщика, müşteri, nasabah, debitur
    客户, 用户, 顧客, 会員
    """
)
_ID_WORDS = Terms(
    """
    id, no, nr, nbr, num, number, code, key, ref, reference, uuid, hash, name, número, nro, código, cod
    nummer, codice, numer, номер, код, numarası, nomor, 编号, 号, 番号
    """
)
_PERSONAL_NUMBERS = Terms(
    """
    ssn, national id, tax id, passport, cif, cust id, customer id, client id, member id, borrower id, user id
    dni, nif, curp, cpf, kundennummer, kundennr, codice fiscale, bsn, klantnummer, pesel, инн, снилс, tckn
    nik, 身份证
    """
)

# In fewer records than these, values are all different, or consecutive, by chance.
_ENOUGH_NAMES = 5
_ENOUGH_NUMBERS = 10
# An id may repeat, as a customer's does on each of their loans, but one with few values is a category.
_MANY_VALUES = 50
_MANY_CUSTOMERS = 20
_ACCOUNT_NUMBER_DIGITS = 8


def why_identifier(column: Column, distinct: Collection[Value]) -> str | None:
    """What shows it, if anything does. `distinct` holds the column's values, blank apart."""
    if column.type == "date" or len(distinct) < 2:
        return None
    if identifies_customer(column, distinct):
        return "It identifies the customer."
    name = " ".join(name_words(column.name))
    if column.type == "number" and is_named_as_quantity(name) and not name.endswith(" id"):
        return None
    filled = len(column.values) - column.values.count(None)
    # A column that is mostly blank has few values for that reason alone.
    unique = len(distinct) >= 0.9 * filled and filled >= len(column.values) / 2
    if _ID_NAME.search(name) and (unique or len(distinct) >= max(_MANY_VALUES, filled / 10)):
        return "It is named like an id, and has many values." if _are_labels(column, distinct) else None
    if not unique:
        return None
    if column.type == "number":
        return "It holds serial numbers." if _are_serial_numbers(cast(Collection[float], distinct)) else None
    are_names = len(distinct) >= _ENOUGH_NAMES and not (column.type == "text" and _is_prose(distinct))
    return "Nearly every record has a value of its own." if are_names else None


def identifies_customer(column: Column, distinct: Collection[Value]) -> bool:
    if column.type == "date" or len(distinct) < _MANY_CUSTOMERS:
        return False
    name = plain(column.name)
    others = _CUSTOMERS.removed_from(name)
    is_named = others != name and _ID_WORDS.removed_from(others) in ("", "de", "del", "do")
    return (is_named or _PERSONAL_NUMBERS.found_in(name)) and _are_labels(column, distinct)


def is_named_as_quantity(name: str) -> bool:
    return bool(_QUANTITY_NAME.search(name))


def _are_labels(column: Column, distinct: Collection[Value]) -> bool:
    return column.type != "number" or all(map(float.is_integer, cast(Collection[float], distinct)))


def _are_serial_numbers(numbers: Collection[float]) -> bool:
    if len(numbers) < _ENOUGH_NUMBERS or not all(map(float.is_integer, numbers)):
        return False
    low, high = int(min(numbers)), int(max(numbers))
    counted_off = high - low < 1.5 * len(numbers)
    return low >= 0 and (counted_off or len(str(low)) == len(str(high)) >= _ACCOUNT_NUMBER_DIGITS)


def _is_prose(texts: Collection[Value]) -> bool:
    return sum(str(text).count(" ") for text in texts) >= 2 * len(texts)
