"""An expression as nested closures over a row. None is SQL's NULL, with its three-valued logic."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from math import isfinite
from operator import itemgetter
from typing import Any

from app.core.expressions.flags import FLAGS
from app.core.expressions.functions import COMPARISONS, FUNCTIONS, rounded
from app.core.expressions.tree import Expression, Node
from app.core.table import Row, Value
from app.core.values import category_key

Step = Callable[[Row], Any]

_MAX_CACHED_LENGTH = 60
_cached_key = lru_cache(maxsize=4096)(category_key)


def evaluator(expression: Expression, positions: Mapping[str, int]) -> Callable[[Row], Value | bool]:
    """`positions` says where in a row each of `expression.fields` is. A flag is held as a category."""
    return _step(expression.tree, positions)


def _step(node: Node, positions: Mapping[str, int]) -> Step:
    match node:
        case ["constant", value]:
            return lambda _: value
        case ["null", _]:
            return lambda _: None
        case ["field", name, _]:
            return itemgetter(positions[name])
        case [operator, operand, ["constant", value]] if operator in COMPARISONS:
            return _compare_with(COMPARISONS[operator], _step(operand, positions), value)
        case ["in", operand, values]:
            return _is_in(_step(operand, positions), frozenset(values))
        case ["among", operand, values]:
            return _look_up(_step(operand, positions), dict.fromkeys(map(category_key, values), True), False)
        case ["round", operand, places]:
            return _unary(partial(rounded, scale=10.0**places), _step(operand, positions))
    operator, operands = node[0], [_step(operand, positions) for operand in node[1:]]
    if operator in FUNCTIONS:
        apply = FUNCTIONS[operator].apply
        return _unary(apply, *operands) if len(operands) == 1 else _binary(apply, *operands)
    if operator in COMPARISONS:
        return _compare(COMPARISONS[operator], *operands)
    return _OTHERS[operator](*operands)


def _unary(apply: Callable[[float], float], operand: Step) -> Step:
    def step(row: Row) -> float | None:
        if (x := operand(row)) is None:
            return None
        try:
            result = apply(x)
        except (ArithmeticError, ValueError):
            return None
        return result if isfinite(result) else None

    return step


def _binary(apply: Callable[[float, float], float], left: Step, right: Step) -> Step:
    def step(row: Row) -> float | None:
        if (x := left(row)) is None or (y := right(row)) is None:
            return None
        try:
            result = apply(x, y)
        except (ArithmeticError, ValueError):
            return None
        return result if isfinite(result) else None

    return step


def _compare(holds: Callable[[Any, Any], bool], left: Step, right: Step) -> Step:
    return lambda row: None if (x := left(row)) is None or (y := right(row)) is None else holds(x, y)


def _compare_with(holds: Callable[[Any, Any], bool], operand: Step, value: object) -> Step:
    return lambda row: None if (x := operand(row)) is None else holds(x, value)


def _is_in(operand: Step, values: frozenset[object]) -> Step:
    return lambda row: None if (x := operand(row)) is None else x in values


def _look_up(operand: Step, by_key: Mapping[str, bool], otherwise: bool | None) -> Step:
    def step(row: Row) -> bool | None:
        if (x := operand(row)) is None:
            return None
        is_short = type(x) is str and len(x) <= _MAX_CACHED_LENGTH
        return by_key.get(_cached_key(x) if is_short else category_key(x), otherwise)

    return step


def _connect(decisive: bool, *operands: Step) -> Step:
    """AND if False is decisive, and OR if True is."""

    def step(row: Row) -> Any:
        result: bool | None = not decisive
        for operand in operands:
            if (x := operand(row)) is None:
                result = None
            elif x is decisive:
                return decisive
        return result

    return step


def _coalesce(*operands: Step) -> Step:
    def step(row: Row) -> Any:
        for operand in operands:
            if (x := operand(row)) is not None:
                return x
        return None

    return step


def _case(*operands: Step) -> Step:
    branches, otherwise = list(zip(operands[:-1:2], operands[1::2], strict=True)), operands[-1]

    def step(row: Row) -> Any:
        for when, then in branches:
            if when(row):
                return then(row)
        return otherwise(row)

    return step


_OTHERS: dict[str, Callable[..., Step]] = {
    "and": partial(_connect, False),
    "or": partial(_connect, True),
    "not": lambda operand: lambda row: None if (x := operand(row)) is None else not x,
    "is_null": lambda operand: lambda row: operand(row) is None,
    "same": partial(_compare, lambda x, y: category_key(x) == category_key(y)),
    "flag": lambda operand: _look_up(operand, FLAGS, None),
    "flag_text": lambda operand: lambda row: None if (x := operand(row)) is None else category_key(x),
    "coalesce": _coalesce,
    "case": _case,
}
