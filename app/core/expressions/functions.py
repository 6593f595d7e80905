"""Arithmetic, each operation in Python beside its SQL, which SQLite and Postgres must both accept."""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

# Beyond e to this power a result overflows or underflows, which Postgres would raise as an error.
_MAX_EXPONENT = 700


class Function(NamedTuple):
    """`apply` gets no blanks, and raises ArithmeticError or ValueError where the result is blank."""

    apply: Callable[..., float]
    sql: str


def _exp(x: float) -> float:
    return 0.0 if x < -_MAX_EXPONENT else math.exp(x) if x <= _MAX_EXPONENT else math.inf


def _power(x: float, y: float) -> float:
    result = math.pow(x, y)
    exponent = y * math.log(abs(x)) if x else 0.0
    return result if abs(exponent) <= _MAX_EXPONENT else _exp(exponent)


def rounded(x: float, scale: float) -> float:
    """To the nearest 1 / scale, with halves going away from zero."""
    return math.copysign(math.floor(abs(x) * scale + 0.5), x) / scale


ROUNDED_SQL = "(SIGN({0}) * TRUNC(ABS({0}) * {1} + 0.5) / {1})"
_EXPONENT_SQL = "{1} * LN(NULLIF(ABS({0}), 0))"

FUNCTIONS = {
    "+": Function(operator.add, "({0} + {1})"),
    "-": Function(operator.sub, "({0} - {1})"),
    "*": Function(operator.mul, "({0} * {1})"),
    "/": Function(operator.truediv, "({0} / NULLIF({1}, 0))"),
    "mod": Function(lambda x, y: x - y * math.trunc(x / y), "({0} - {1} * TRUNC({0} / NULLIF({1}, 0)))"),
    "negate": Function(operator.neg, "(- {0})"),
    "abs": Function(abs, "ABS({0})"),
    "sign": Function(lambda x: float((x > 0) - (x < 0)), "SIGN({0})"),
    # On SQLite, SQLAlchemy replaces FLOOR with a function that fails on a blank.
    "floor": Function(lambda x: float(math.floor(x)), "(- CEIL(- {0}))"),
    "ceil": Function(lambda x: float(math.ceil(x)), "CEIL({0})"),
    "sqrt": Function(math.sqrt, "CASE WHEN {0} >= 0 THEN SQRT({0}) END"),
    "ln": Function(math.log, "CASE WHEN {0} > 0 THEN LN({0}) END"),
    "log10": Function(math.log10, "CASE WHEN {0} > 0 THEN LOG10({0}) END"),
    "exp": Function(
        _exp, f"CASE WHEN {{0}} < -{_MAX_EXPONENT} THEN 0 WHEN {{0}} <= {_MAX_EXPONENT} THEN EXP({{0}}) END"
    ),
    "power": Function(
        _power,
        "CASE WHEN ({0} < 0 AND {1} <> TRUNC({1})) OR ({0} = 0 AND {1} < 0)"
        f" OR {_EXPONENT_SQL} > {_MAX_EXPONENT} THEN NULL WHEN {_EXPONENT_SQL} < -{_MAX_EXPONENT} THEN 0"
        " WHEN {0} + {1} IS NOT NULL THEN POWER({0}, {1}) END",
    ),
    # Postgres's own LEAST and GREATEST skip blanks, and SQLite has neither.
    "least": Function(min, "CASE WHEN {0} <= {1} THEN {0} WHEN {0} > {1} THEN {1} END"),
    "greatest": Function(max, "CASE WHEN {0} >= {1} THEN {0} WHEN {0} < {1} THEN {1} END"),
}

COMPARISONS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
