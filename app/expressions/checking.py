"""Names and types: from terms to the tree that is stored."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from app.core.expressions import FieldType
from app.core.expressions.functions import COMPARISONS
from app.core.expressions.sql import written_size
from app.core.expressions.tree import Node, ValueType
from app.core.values import as_text, name_key
from app.core.values.dates import parse_date
from app.expressions.syntax import Term
from app.expressions.tokens import fault

MAX_WRITTEN_NODES = 5000
MAX_NAME_LENGTH = 200
MAX_PLACES = 12

_CONDITIONS = {*COMPARISONS, "and", "or", "not", "is", "is_null", "in", "between", "truth"}
_VALUE_TYPES: dict[FieldType, ValueType] = {
    "number": "number",
    "date": "date",
    "category": "category",
    "text": "category",
    "flag": "category",
}
_QUOTING = "Text goes in single quotes; double quotes make a name."


class Checker:
    """Types one expression. A field that is not known takes its type from the first use that implies one."""

    def __init__(self, known: Mapping[str, FieldType], allow_unknown: bool) -> None:
        self._allow_unknown = allow_unknown
        self._types = dict(known)
        self._known = frozenset(known)
        self._spellings = {name_key(name): name for name in known}
        self._used: dict[str, None] = {}
        self._guessing = False

    def check(self, term: Term, want: str) -> tuple[Node, ValueType]:
        # In `a = b AND b > 0`, only a later use says what `a` is. So only the last pass guesses.
        for guessing in (False, False, True):
            self._guessing = guessing
            type: ValueType | None = (
                "condition" if want == "condition" else self._shared_type([term], "number")
            )
            tree = self._node(term, type)
        assert type is not None
        if written_size(tree, MAX_WRITTEN_NODES) > MAX_WRITTEN_NODES:
            raise fault("nests too many functions", hint="Split it into simpler ones.")
        return (["flag_text", tree], "category") if type == "condition" and want == "value" else (tree, type)

    def fields(self) -> dict[str, FieldType]:
        return {name: self._types[name] for name in self._used}

    def _resolve(self, term: Term) -> str:
        key = name_key(term.value)
        if not 0 < len(key) <= MAX_NAME_LENGTH:
            raise term.fault(f"must have 1 to {MAX_NAME_LENGTH} characters to be a name")
        if key not in self._spellings and not self._allow_unknown:
            near = get_close_matches(key, self._spellings, n=1)
            hint = f"Did you mean `{self._spellings[near[0]]}`?" if near else ""
            raise term.fault("is not a known field", hint or (_QUOTING if term.double_quoted else ""))
        name = self._spellings.setdefault(key, term.value.strip())
        self._types.setdefault(name, "any")
        self._used[name] = None
        return name

    def _shared_type(self, terms: Sequence[Term], guess: ValueType | None) -> ValueType | None:
        """The one type of these terms. A literal gives way: `term = 36` may compare categories."""
        leaves = [leaf for term in terms for leaf in _results(term)]
        if any(leaf.kind in _CONDITIONS for leaf in leaves):
            return "condition"
        for leaf in sorted(leaves, key=lambda leaf: leaf.kind in ("number", "text")):
            if type := self._own_type(leaf):
                return type
        return guess if self._guessing else None

    def _own_type(self, term: Term) -> ValueType | None:
        if term.kind == "name":
            return _VALUE_TYPES.get(self._types[self._resolve(term)])
        if term.kind == "text":
            return "date" if _is_date(term.value) else "category" if term.value else None
        return None if term.kind == "null" else "condition" if term.kind in _CONDITIONS else "number"

    def _node(self, term: Term, type: ValueType | None, compared: bool = False) -> Node:
        """`term` as a value of `type`, which is None while nothing says what it should be."""
        if term.kind == "name":
            return self._field(term, type, compared)
        if not term.operands:
            return _constant(term, type, compared)
        if term.kind in ("case", "coalesce", "nullif"):
            return self._choice(term, type, compared)
        if type not in (None, own := self._own_type(term)):
            raise term.fault(f"is a {own}, but a {type} is needed here")
        return self._condition(term) if own == "condition" else self._arithmetic(term)

    def _field(self, term: Term, type: ValueType | None, compared: bool) -> Node:
        name = self._resolve(term)
        if type and self._types[name] == "any":
            self._types[name] = "flag" if type == "condition" else type
        own = _VALUE_TYPES.get(self._types[name])
        if type == "condition" and own == "category" and (compared or self._types[name] == "flag"):
            return ["flag", ["field", name, own]]
        if type not in (None, own):
            hint = "Compare it with something." if type == "condition" and not compared else ""
            raise term.fault(f"is a {own}, but a {type} is needed here", hint)
        return ["field", name, own or "any"]

    def _choice(self, term: Term, type: ValueType | None, compared: bool) -> Node:
        if term.kind == "nullif":
            value = self._node(term.operands[0], type, compared)
            other = self._node(term.operands[1], type, compared=True)
            return ["case", _comparison("=", type, value, [other]), ["null", type], value]
        self._refuse_misquoted(_results(term)[1:], type)
        tests = range(0, len(term.operands) - 1, 2) if term.kind == "case" else ()
        return [
            term.kind,
            *(
                self._node(operand, "condition") if place in tests else self._node(operand, type, compared)
                for place, operand in enumerate(term.operands)
            ),
        ]

    def _arithmetic(self, term: Term) -> Node:
        operands = [self._node(operand, "number") for operand in term.operands]
        if term.kind == "round":
            places = term.operands[1].value if len(operands) == 2 else 0
            if places not in range(-MAX_PLACES, MAX_PLACES + 1):
                raise term.fault(f"needs a whole number of places, from -{MAX_PLACES} to {MAX_PLACES}")
            return ["round", operands[0], int(places)]
        return _in_pairs(term.kind, operands) if len(operands) > 1 else [term.kind, *operands]

    def _condition(self, term: Term) -> Node:
        if term.kind in ("and", "or", "not"):
            return [term.kind, *(self._node(operand, "condition") for operand in term.operands)]
        if term.kind == "is_null":
            guess: ValueType | None = "category" if term.operands[0].operands else None
            return ["is_null", self._node(term.operands[0], self._shared_type(term.operands, guess))]
        ordered = term.kind not in ("=", "<>", "in", "is")
        type = self._shared_type(term.operands, "number" if ordered else "category")
        if ordered and type in ("category", "condition"):
            hint = "List categories with IN, write dates like '2024-01-31', and numbers without quotes."
            raise term.fault("needs numbers or dates, as only they have an order", hint)
        self._refuse_misquoted(term.operands[1:], type)
        left, *others = (self._node(operand, type, compared=True) for operand in term.operands)
        if term.kind in ("=", "<>") and "null" in (left[0], others[0][0]):
            raise term.fault("is never true", "Test for a blank with IS NULL or IS NOT NULL.")
        return _comparison(term.kind, type, left, others)

    def _refuse_misquoted(self, terms: Sequence[Term], type: ValueType | None) -> None:
        """In `region = "north"`, a new field called north is far less likely than a slip."""
        for term in terms:
            if type == "category" and term.double_quoted and self._resolve(term) not in self._known:
                raise term.fault(
                    "is not a known field", f"{_QUOTING} If it is a field, write [{term.value}]."
                )


def _results(term: Term) -> list[Term]:
    """The terms whose value this one may take."""
    chosen = {
        "case": (*term.operands[1::2], *term.operands[-1:]),
        "coalesce": term.operands,
        "nullif": term.operands,
    }.get(term.kind)
    return [leaf for operand in chosen for leaf in _results(operand)] if chosen else [term]


def _constant(term: Term, type: ValueType | None, compared: bool) -> Node:
    own = {"truth": "condition", "text": "category"}.get(term.kind, term.kind)
    if term.kind == "null" or term.value == "":
        return ["null", type]
    if type in (None, own) or (type == "date" and own == "category" and _is_date(term.value)):
        return ["constant", term.value]
    if type == "category" and own == "number" and compared:
        return ["constant", as_text(term.value)]
    hint = {"date": "Write a date like '2024-01-31'.", "number": "Write numbers without quotes."}
    own = "text" if own == "category" else f"a {own}"
    raise term.fault(f"is {own}, but a {type} is needed here", hint.get(type or "", ""))


def _comparison(kind: str, type: ValueType | None, left: Node, others: list[Node]) -> Node:
    if kind == "between":
        return ["and", [">=", left, others[0]], ["<=", left, others[1]]]
    if kind == "is":
        return ["coalesce", ["=", left, others[0]], ["constant", False]]
    if kind != "in" and type != "category":
        return [kind, left, others[0]]
    if left[0] == "constant" and len(others) == 1:
        left, others = others[0], [left]
    member, equal = ("among", "same") if type == "category" else ("in", "=")
    listed = [other[1] for other in others if other[0] == "constant"]
    tests = [[member, left, listed]] if listed else []
    tests += [[equal, left, other] for other in others if other[0] != "constant"]
    test = tests[0] if len(tests) == 1 else ["or", *tests]
    return ["not", test] if kind == "<>" else test


def _in_pairs(operator: str, operands: list[Node]) -> Node:
    """A balanced tree, as the SQL for LEAST repeats its operands at each level."""
    half = len(operands) // 2
    if not half:
        return operands[0]
    return [operator, _in_pairs(operator, operands[:half]), _in_pairs(operator, operands[half:])]


def _is_date(text: str) -> bool:
    return parse_date(text).get(True) == text
