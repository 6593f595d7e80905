"""A tree in the shapes that people read: nested nodes, rules, and one applicant's path."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from app.core.entropy import entropy
from app.core.id3.conditions import Condition, combined, condition_of
from app.core.id3.tree import STOP, Node, Split, Tree
from app.core.table import Row


@dataclass(frozen=True)
class Summary:
    """A node's training records, as really counted, and the estimate that it gives."""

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
    # Who fits no branch, and so gets this inner node's own probabilities. None if nobody can.
    stop: Condition | None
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
                stop=self._stop(index),
                branches=[],
            )
            for index, node in enumerate(self.tree.nodes)
        ]
        for child, parent in self.tree.parents.items():
            described[parent].branches.append(Branch(self._condition(child), described[child]))
        return described[0]

    def rules(self, label: str | None, stops: bool = False) -> list[Rule]:
        """A rule for each leaf or, with `stops`, for each inner node at which somebody can stop."""
        rules = []
        stack = [0]
        while stack:
            node = self.tree.nodes[index := stack.pop()]
            stack += reversed(node.children)
            summary = self._summary(node)
            if (self._stop(index) if stops else not node.split) and label in (None, summary.label):
                conditions = self._premise(index)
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

    def _turns(self, end: int) -> dict[int, list[tuple[Split, int]]]:
        """By feature, the branches taken by an applicant who ends at this node. The last may be STOP."""
        turns = defaultdict(list)
        for above, below in pairwise([*self.tree.path_to(end), None]):
            if above is not None and (split := self.tree.nodes[above].split):
                branch = STOP if below is None else self.tree.nodes[above].children.index(below)
                turns[split.feature].append((split, branch))
        return turns

    def _stop(self, index: int) -> Condition | None:
        split = self.tree.nodes[index].split
        if not split:
            return None
        stopping = combined(self.features[split.feature], self._turns(index)[split.feature])
        return stopping[-1] if stopping else None

    def _premise(self, end: int) -> list[Condition]:
        """What leads to this end, with nothing that a later condition replaces."""
        conditions = []
        steps = {step.feature: step for step in map(self._condition, self.tree.path_to(end)[1:])}
        for feature, turns in self._turns(end).items():
            name = self.features[feature]
            # A lone branch has its condition ready, which matters in a split with thousands of them.
            conditions += [steps[name]] if len(turns) == 1 and name in steps else combined(name, turns)
        return conditions

    def _condition(self, index: int) -> Condition:
        """What leads from a node's parent to it."""
        if index not in self._conditions:
            parent = self.tree.nodes[self.tree.parents[index]]
            assert parent.split
            values = parent.split.listed(len(parent.children))
            name = self.features[parent.split.feature]
            for branch, child in enumerate(parent.children):
                self._conditions[child] = condition_of(name, parent.split, branch, values[branch])
        return self._conditions[index]
