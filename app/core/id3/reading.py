"""A tree in the shapes that people read: nested nodes, rules, and one applicant's path."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from app.core.entropy import entropy
from app.core.id3.tree import Node, Split, Tree
from app.core.table import Row

Operator = Literal["=", "in", "not in", "<=", ">", "is blank", "is not blank"]


@dataclass(frozen=True)
class Condition:
    feature: str
    op: Operator
    value: float | str | list[float | str] | None
    # Whether a blank goes this way.
    blank: bool
    # With a threshold: the special codes that go this way, and those that do not, whatever their size.
    codes: list[float]
    other_codes: list[float]
    text: str


@dataclass(frozen=True)
class Summary:
    records: int
    counts: dict[str, int]
    probabilities: dict[str, float]
    # The most probable class; None when the top classes tie.
    label: str | None


@dataclass(frozen=True)
class TreeNode(Summary):
    entropy: float
    feature: str | None
    gains: dict[str, float]
    branches: list["Branch"]


@dataclass(frozen=True)
class Branch:
    condition: Condition
    node: TreeNode


@dataclass(frozen=True)
class Rule(Summary):
    conditions: list[Condition]
    text: str


@dataclass(frozen=True)
class Step(Summary):
    """A condition that the applicant met, and the node to which it led."""

    condition: Condition


class TreeReader:
    def __init__(self, tree: Tree, features: Sequence[str], class_names: Sequence[str]) -> None:
        self.tree = tree
        self.features = features
        self.class_names = class_names
        self._conditions: dict[int, Condition] = {}

    def describe(self) -> TreeNode:
        described = [
            TreeNode(
                **vars(self._summary(node)),
                entropy=entropy(node.counts),
                feature=self.features[node.split.feature] if node.split else None,
                gains={self.features[feature]: gain for feature, gain in node.gains.items()},
                branches=[],
            )
            for node in self.tree.nodes
        ]
        for child, parent in self.tree.parents.items():
            described[parent].branches.append(Branch(self._condition(child), described[child]))
        return described[0]

    def rules(self, label: str | None) -> list[Rule]:
        rules = []
        stack = [0]
        while stack:
            node = self.tree.nodes[index := stack.pop()]
            stack += reversed(node.children)
            summary = self._summary(node)
            if not node.split and label in (None, summary.label):
                conditions = list(map(self._condition, self.tree.path_to(index)[1:]))
                premise = " and ".join(condition.text for condition in conditions)
                verdict = "a tie" if summary.label is None else summary.label
                text = f"If {premise}, then {verdict}" if premise else f"Always {verdict}"
                rules.append(Rule(**vars(summary), conditions=conditions, text=text))
        return rules

    def path(self, row: Row) -> list[Step]:
        return [
            Step(**vars(self._summary(self.tree.nodes[index])), condition=self._condition(index))
            for index in self.tree.path_to(self.tree.ends([row])[0])[1:]
        ]

    def _summary(self, node: Node) -> Summary:
        probabilities = dict(zip(self.class_names, node.probabilities, strict=True))
        top = [name for name, share in probabilities.items() if share == max(node.probabilities)]
        counts = dict(zip(self.class_names, node.counts, strict=True))
        return Summary(sum(node.counts), counts, probabilities, top[0] if len(top) == 1 else None)

    def _condition(self, index: int) -> Condition:
        """What leads from a node's parent to it."""
        if index not in self._conditions:
            parent = self.tree.nodes[self.tree.parents[index]]
            assert parent.split
            values = parent.split.listed(len(parent.children))
            name = self.features[parent.split.feature]
            for branch, child in enumerate(parent.children):
                self._conditions[child] = _condition(name, parent.split, branch, values[branch])
        return self._conditions[index]


def _condition(name: str, split: Split, branch: int, own: list[float | str]) -> Condition:
    blank = split.branch(None) == branch
    others: list[float | str] = []
    if split.takes_unlisted(branch):
        others = [value for value, to in split.routes.items() if to != branch and value is not None]
    extras = ["blank"] * blank
    codes: list[float] = []
    other_codes: list[float] = []
    op: Operator
    value: float | str | list[float | str] | None
    if split.threshold is not None:
        op, value = ">" if branch else "<=", split.threshold
        codes, other_codes = list(map(float, own)), list(map(float, others))
        extras += [f"code {_shown(code)}" for code in codes]
    elif split.otherwise == branch:
        op, value = ("not in", others) if others or blank else ("is not blank", None)
    elif own:
        op, value = ("=", own[0]) if len(own) == 1 else ("in", own)
    else:
        op, value, extras = "is blank", None, []
    text = f"{name} {op}" if value is None else f"{name} {op} {_shown(value)}"
    if other_codes:
        text += f" except {_shown(others)}"
    if extras:
        text = f"({' or '.join([text, *extras])})"
    return Condition(name, op, value, blank, codes, other_codes, text)


def _shown(value: float | str | list[float | str]) -> str:
    if isinstance(value, list):
        return "{" + ", ".join(map(_shown, value)) + "}"
    return value if isinstance(value, str) else repr(value).removesuffix(".0")
