"""A tree's rules and first splits, as a report lists them."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from app.core.id3 import DecisionTree, Rule, TreeNode
from app.core.id3.conditions import Condition

_MAX_RULES = 200
_SPLITS_WITH_GAINS = 7
# Every rule repeats the names, so a longer one is shortened there.
_MAX_NAME_LENGTH, _KEPT_OF_A_NAME = 32, 18


class Listing(NamedTuple):
    rules: list[Rule]
    # For applicants who fit no branch of an inner node.
    stops: list[Rule]
    all_stops: int
    # Each with the conditions that lead to it.
    splits: list[tuple[list[Condition], TreeNode]]
    short_names: dict[str, str]

    def brief(self, condition: Condition) -> str:
        name = condition.feature
        return condition.text.replace(name, self.short_names.get(name, name), 1)


def listing(tree: DecisionTree, root: TreeNode, classes: Sequence[str]) -> Listing:
    rules, stops = _largest(tree.rules(classes)), tree.stop_rules(classes)
    used = dict.fromkeys(condition.feature for rule in (*rules, *stops) for condition in rule.conditions)
    long_names = [name for name in used if len(name) > _MAX_NAME_LENGTH]
    return Listing(
        rules,
        _largest(stops),
        len(stops),
        list(islice(_splits_from_the_top(root), _SPLITS_WITH_GAINS)),
        {name: f"{name[:_KEPT_OF_A_NAME].rstrip()}… [{at}]" for at, name in enumerate(long_names, 1)},
    )


def _largest(rules: list[Rule]) -> list[Rule]:
    return sorted(rules, key=lambda rule: -rule.records)[:_MAX_RULES]


def _splits_from_the_top(root: TreeNode) -> Iterator[tuple[list[Condition], TreeNode]]:
    waiting: deque[tuple[list[Condition], TreeNode]] = deque([([], root)])
    while waiting:
        conditions, node = waiting.popleft()
        if node.branches:
            yield conditions, node
            waiting.extend(([*conditions, branch.condition], branch.node) for branch in node.branches)
