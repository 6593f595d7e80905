"""A tree as a CASE expression that SQLite and Postgres both accept."""

from collections.abc import Sequence
from typing import Literal

from app.core.export.predicates import predicates
from app.core.id3.model import DecisionTree
from app.core.id3.tree import STOP
from app.core.learner import BAD


def to_sql(model: DecisionTree, class_names: Sequence[str]) -> str:
    """The probability of bad; for a plain classifier, a select list with a column for each class."""
    *clauses, (_, last) = _clauses(model)

    def case(label: int) -> str:
        nodes = model.tree.nodes
        whens = [f"  WHEN {test} THEN {nodes[index].probabilities[label]!r}\n" for test, index in clauses]
        whens = whens or ["  WHEN 1 = 0 THEN NULL\n"]  # A single leaf has no test, and CASE needs one.
        return f"CASE\n{''.join(whens)}  ELSE {nodes[last].probabilities[label]!r}\nEND"

    if model.signature.credit:
        return case(BAD) + "\n"
    return ",\n".join(f"{case(label)} AS {_name(name)}" for label, name in enumerate(class_names)) + "\n"


def _clauses(model: DecisionTree) -> list[tuple[str, int]]:
    """Tests to try in order, each with the node that answers; the last is empty.

    Engines limit how deep an expression nests, so the tree is flattened. A node's largest branch comes last
    and needs no test of its own, which keeps every clause to about log2(leaves) terms.
    """
    nodes, dialect = model.tree.nodes, _Sql(model)
    sizes = [1] * len(nodes)
    for child, parent in sorted(model.tree.parents.items(), reverse=True):
        sizes[parent] += sizes[child]
    clauses = []
    stack: list[tuple[int, list[str]]] = [(0, [])]
    while stack:
        index, terms = stack.pop()
        node = nodes[index]
        if not node.split:
            clauses.append((" AND ".join(terms), index))
            continue
        tests = predicates(node.split, len(node.children), dialect)
        if tests[STOP]:
            clauses.append((" AND ".join([*terms, tests[STOP]]), index))
        largest = max(node.children, key=sizes.__getitem__)
        stack.append((largest, terms))
        branches = zip(node.children, tests, strict=False)
        stack += reversed([(child, [*terms, test]) for child, test in branches if child != largest])
    return clauses


class _Sql:
    def __init__(self, model: DecisionTree) -> None:
        self._columns = [
            _name(name) if is_number else f"NULLIF(LOWER(TRIM(CAST({_name(name)} AS TEXT))), '')"
            for name, is_number in zip(model.signature.features, model.signature.numeric, strict=True)
        ]

    def blank(self, feature: int) -> str:
        return f"{self._columns[feature]} IS NULL"

    def among(self, feature: int, values: Sequence[float | str]) -> str:
        return f"{self._columns[feature]} IN ({_literals(values)})"

    def not_among(self, feature: int, values: Sequence[float | str]) -> str:
        column = self._columns[feature]
        return f"{column} NOT IN ({_literals(values)})" if values else f"{column} IS NOT NULL"

    def compare(self, feature: int, threshold: float, above: bool) -> str:
        return f"{self._columns[feature]} {'>' if above else '<='} {threshold!r}"

    def join(self, operator: Literal["and", "or"], parts: Sequence[str]) -> str:
        return "(" + f" {operator.upper()} ".join(parts) + ")"


def _name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _literals(values: Sequence[float | str]) -> str:
    return ", ".join(
        "'" + one.replace("'", "''") + "'" if isinstance(one, str) else repr(one) for one in values
    )
