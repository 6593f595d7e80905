"""A grown tree as a flat list of nodes, and the one way in which a value is routed through it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from math import inf, nextafter
from typing import Any, NamedTuple

from app.core.entropy import information_gain
from app.core.table import Row, Value

# In place of a branch: the node has no evidence on this value, and answers from its own records.
STOP = -1


class Split(NamedTuple):
    feature: int
    # Blanks, special codes and categories, each with its branch.
    routes: dict[Value, int]
    # Any other number takes branch 0 up to the threshold and branch 1 above it.
    threshold: float | None = None
    # Without a threshold, the branch of any other value.
    otherwise: int = STOP

    def branch(self, value: Any) -> int:
        if value in self.routes:
            return self.routes[value]
        if value is None:
            return STOP
        return self.otherwise if self.threshold is None else int(value > self.threshold)

    def listed(self, branches: int) -> list[list[float | str]]:
        """The categories or special codes of each branch, and last, at index STOP, those that stop."""
        values: list[list[float | str]] = [[] for _ in range(branches + 1)]
        for value, branch in self.routes.items():
            if value is not None:
                values[branch].append(value)
        return values

    def takes_unlisted(self, branch: int) -> bool:
        return branch == self.otherwise if self.threshold is None else branch != STOP

    def without_stops(self, branch: int) -> "Split":
        """The same split, but whatever would stop takes this branch."""
        routes = {value: branch if to == STOP else to for value, to in {None: STOP, **self.routes}.items()}
        unlisted_stop = self.threshold is None and self.otherwise == STOP
        return self._replace(routes=routes, otherwise=branch if unlisted_stop else self.otherwise)


def with_placeholders(by_value: Mapping[Value, int], erased: Collection[Value]) -> dict[Value, int]:
    """The same entries in the same order, with a placeholder for the name of each erased category."""
    names = (name for number in count(1) if (name := f"(erased {number})") not in by_value)
    return {next(names) if value in erased else value: entry for value, entry in by_value.items()}


def stand_ins(thresholds: Iterable[float], listed: Collection[Value]) -> list[float]:
    """A number for each range between ascending thresholds. The last also stands for an unlisted category."""
    numbers = []
    for number in thresholds:
        while number in listed:  # A special code is routed as a code, and cannot stand for a quantity.
            number = nextafter(number, -inf)
        numbers.append(number)
    return [*numbers, inf]


def distinctions(splits: Collection[Split]) -> tuple[set[Value], list[float]]:
    """All that some splits on one feature tell apart: the values that they list, and their thresholds."""
    listed: set[Value] = {None}.union(*(split.routes for split in splits))
    return listed, sorted({split.threshold for split in splits if split.threshold is not None})


@dataclass(slots=True)
class Node:
    counts: Sequence[int]
    probabilities: tuple[float, ...] = ()
    split: Split | None = None
    children: range = range(0)
    # By feature position, for each feature that could split this node's records.
    gains: dict[int, float] = field(default_factory=dict)
    # While a distilled tree is being fitted: the teacher's counts.
    teacher_counts: Sequence[int] = ()
    # In a boosted tree, in place of probabilities: what the node adds to the log-odds of a bad loan.
    step: int = 0


class Tree:
    """The root comes first, and children after their parent, in the order in which they were grown."""

    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes

    def forks(self) -> Iterator[tuple[int, Node, Split]]:
        """The nodes that split, parents first."""
        return ((index, node, node.split) for index, node in enumerate(self.nodes) if node.split)

    @cached_property
    def parents(self) -> dict[int, int]:
        return {child: index for index, node, _ in self.forks() for child in node.children}

    def path_to(self, index: int) -> list[int]:
        """The nodes from the root down to this one."""
        line = [index]
        while index:
            line.append(index := self.parents[index])
        return line[::-1]

    def features_above(self, index: int) -> set[int]:
        """The features that were looked at for a row that ends at this node."""
        return {split.feature for above in self.path_to(index) if (split := self.nodes[above].split)}

    def pruned_to(self, leaves: int | None) -> list[int]:
        """For each node, the one that answers in its place if growth had stopped at so many leaves."""
        answering = list(range(len(self.nodes)))
        grown = 1
        for index, node, _ in sorted(self.forks(), key=lambda fork: fork[1].children.start):
            grown += len(node.children) - 1
            if leaves is not None and grown > leaves:
                for child in node.children:
                    answering[child] = answering[index]
        return answering

    def without_idle_splits(self) -> "Tree":
        """A split whose leaves all give the same answer becomes one leaf."""
        nodes = self.nodes.copy()
        for index, node, _ in reversed(list(self.forks())):
            children = [nodes[child] for child in node.children]
            answers = {(child.probabilities, child.step) for child in children}
            if len(answers) == 1 and not any(child.split for child in children):
                probabilities, step = answers.pop()
                nodes[index] = replace(
                    node, probabilities=probabilities, step=step, split=None, children=range(0)
                )
        kept = [nodes[0]]
        for index, node in enumerate(kept):
            children = [nodes[child] for child in node.children]
            kept[index] = replace(node, children=range(len(kept), len(kept) + len(children)))
            kept += children
        return Tree(kept)

    def ends(self, rows: Iterable[Row]) -> list[int]:
        """The node that answers for each row: `Split.branch`, followed from the root through tables."""
        root, found = self._first_step, []
        for row in rows:
            at, routes, threshold, low, high = root
            while routes is not None:
                value = row[at]
                if threshold is None or value is None:
                    at, routes, threshold, low, high = routes.get(value, low)
                else:
                    at, routes, threshold, low, high = high if value > threshold else low
            found.append(at)
        return found

    @cached_property
    def _first_step(self) -> Any:
        """A step starts with its feature and holds the steps after it. A last one has only its node."""
        steps: list[Any] = [(index, None, None, None, None) for index in range(len(self.nodes))]
        for index, node, split in reversed(list(self.forks())):
            to = {STOP: steps[index], **dict(enumerate(steps[child] for child in node.children))}
            routes = {value: to[split.branch(value)] for value in (None, *split.routes)}
            otherwise = to[split.otherwise]
            if split.threshold is not None:
                otherwise = steps[index] = (split.feature, routes, split.threshold, to[0], to[1])
            # Categories are looked up, and so are special codes before the threshold is tried.
            if split.threshold is None or len(routes) > 1:
                steps[index] = (split.feature, routes, None, otherwise, None)
        return steps[0]

    def without(self, categories: Mapping[int, Collection[Value]]) -> "Tree":
        """The same tree, naming none of these categories, which are given by feature position."""
        nodes = self.nodes.copy()
        for index, node, split in self.forks():
            if erased := split.routes.keys() & categories.get(split.feature, ()):
                nodes[index] = replace(
                    node, split=split._replace(routes=with_placeholders(split.routes, erased))
                )
        return Tree(nodes)

    def to_data(self) -> list[Any]:
        return [_node_data(node) for node in self.nodes]

    @classmethod
    def from_data(cls, data: list[Any]) -> "Tree":
        return cls([_node(*fields) for fields in data])


def importances(trees: Iterable[Tree], features: int) -> list[float]:
    """Each feature's share of the entropy that the trees' splits remove."""
    removed = [0.0] * features
    for tree in trees:
        for _, node, split in tree.forks():
            gain = information_gain([tree.nodes[child].counts for child in node.children])
            # A split without gain still matters through the splits below it.
            removed[split.feature] += sum(node.counts) * max(gain, 1e-9)
    total = sum(removed) or 1.0
    return [amount / total for amount in removed]


def _node_data(node: Node) -> list[Any]:
    data: list[Any] = [list(node.counts), list(node.probabilities), [*map(list, node.gains.items())]]
    if node.split:
        feature, routes, threshold, otherwise = node.split
        data += [node.children.start, node.children.stop]
        data += [feature, list(routes), list(routes.values()), threshold, otherwise]
    return data


def _node(counts: list[int], probabilities: list[float], gains: list[Any], *fork: Any) -> Node:
    if not fork:
        return Node(counts, tuple(probabilities), gains=dict(gains))
    start, stop, feature, values, branches, threshold, otherwise = fork
    split = Split(feature, dict(zip(values, branches, strict=True)), threshold, otherwise)
    return Node(counts, tuple(probabilities), split, range(start, stop), dict(gains))
