"""sqlglot's syntax tree, cut down to terms of the few kinds that an expression may have."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError

from app.core.expressions import ExpressionError
from app.core.values import as_text
from app.expressions.tokens import ARITIES, FUNCTION_MARK, checked_tokens, fault

MAX_DEPTH = 40
MAX_TERMS = 1000

_BINARY: dict[type, str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.Mod: "mod",
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}


@dataclass(frozen=True)
class Term:
    """An operator and its operands, or a leaf with a value: a name, number, text, truth or null."""

    kind: str
    source: Any
    operands: tuple["Term", ...] = ()
    value: Any = None
    double_quoted: bool = False

    def fault(self, problem: str, hint: str = "") -> ExpressionError:
        return _fault_at(self.source, problem, hint)


def read(text: str) -> Term:
    tokens = checked_tokens(text)
    try:
        roots = Dialect().parser().parse(tokens, text)
    except ParseError as error:
        found = error.errors[0] if error.errors else {}
        near, before = found.get("highlight") or text, found.get("start_context") or ""
        hint = "Look for a missing value, operator or bracket. A name with spaces needs double quotes."
        raise fault(
            "is where the expression stops making sense", near, text.find(before + near) + len(before), hint
        ) from None
    except RecursionError:
        raise fault(f"is nested more than {MAX_DEPTH} deep") from None
    if not roots or not roots[0]:
        raise fault("cannot be read", text)
    return _term(roots[0], text, 0, count(1))


def _term(node: Any, text: str, depth: int, terms: Iterator[int]) -> Term:
    if next(terms) > MAX_TERMS:
        raise fault(f"has more than {MAX_TERMS:,} terms")
    if depth > MAX_DEPTH:
        raise fault(f"is nested more than {MAX_DEPTH} deep")
    node = node.unnest()
    if leaf := _leaf(node, text):
        return leaf
    kind, parts = _operation(node)
    term = Term(kind, node, tuple(_term(part, text, depth + 1, terms) for part in parts))
    return Term("not", node, (term,)) if node.args.get("negate") else term


def _leaf(node: Any, text: str) -> Term | None:
    match node:
        case exp.Column(this=exp.Identifier() as name) if name.quoted and not node.table:
            return Term("name", node, value=name.name, double_quoted=text[name.meta["start"]] == '"')
        case exp.Literal(is_string=True) | exp.Cast(this=exp.Literal(is_string=True)):
            return Term("text", node, value=as_text(node.name))
        case exp.Literal() | exp.Neg(this=exp.Literal(is_string=False)):
            number = float(node.name) if isinstance(node, exp.Literal) else -float(node.this.name)
            if not math.isfinite(number):
                raise _fault_at(node, "is too large a number")
            return Term("number", node, value=number)
        case exp.Boolean():
            return Term("truth", node, value=node.this)
        case exp.Null():
            return Term("null", node)
    return None


def _operation(node: Any) -> tuple[str, list[Any]]:
    if type(node) in _BINARY:
        return _BINARY[type(node)], [node.this, node.expression]
    match node:
        case exp.And() | exp.Or():
            return node.key, list(node.flatten())
        case exp.Not() | exp.Neg():
            return "not" if isinstance(node, exp.Not) else "negate", [node.this]
        case exp.Is(expression=exp.Null()):
            return "is_null", [node.this]
        case exp.Is(expression=exp.Boolean()):
            return "is", [node.this, node.expression]
        case exp.Between() if node.args.get("low") and node.args.get("high"):
            return "between", [node.this, node.args["low"], node.args["high"]]
        case exp.In() if node.expressions:
            return "in", [node.this, *node.expressions]
        case exp.Case():
            return "case", _branches(node)
        case exp.Anonymous() if node.name.startswith(FUNCTION_MARK) and node.name[1:] in ARITIES:
            return _call(node), node.expressions
    hint = "Look for a missing operator or bracket. A name with spaces needs double quotes."
    raise _fault_at(node, "cannot be read", hint)


def _branches(case: Any) -> list[Any]:
    """WHEN, THEN, ..., ELSE. In `CASE x WHEN y`, each test is `x = y`."""
    parts = []
    for branch in case.args["ifs"]:
        test = exp.EQ(this=case.this, expression=branch.this) if case.this else branch.this
        parts += [test, branch.args["true"]]
    return [*parts, case.args.get("default") or exp.Null()]


def _call(node: Any) -> str:
    name: str = node.name.removeprefix(FUNCTION_MARK)
    fewest, most = ARITIES[name]
    if not fewest <= len(node.expressions) <= most:
        wanted = str(most) if fewest == most else f"{fewest} to {most}"
        raise _fault_at(node, "has the wrong number of arguments", f"{name.upper()} takes {wanted}.")
    return name


def _fault_at(node: Any, problem: str, hint: str = "") -> ExpressionError:
    shown = node.copy()
    for part in shown.walk():
        if isinstance(part, exp.Identifier):
            part.set("quoted", not part.name.isidentifier())
        elif isinstance(part, exp.Anonymous):
            part.set("this", part.name.removeprefix(FUNCTION_MARK))
        elif isinstance(part, exp.Alias):
            return fault(
                "needs an operator before it", part.alias, part.args["alias"].meta.get("start"), hint
            )
    start = min((part.meta["start"] for part in node.walk() if "start" in part.meta), default=None)
    return fault(problem, shown.sql(), start, hint)
