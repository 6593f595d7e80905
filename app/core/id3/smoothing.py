"""From a tree's counts to its probabilities: shrinkage, then monotone constraints."""

from collections.abc import Sequence

from app.core.id3.coding import Coding
from app.core.id3.tree import Tree
from app.core.learner import BAD


def smooth(tree: Tree, shrinkage: float, codings: Sequence[Coding]) -> Tree:
    """Fills in every node's probabilities."""
    by_node = zip(*probabilities(tree, shrinkage, codings), strict=True)
    for node, shares in zip(tree.nodes, by_node, strict=True):
        node.probabilities = shares
    return tree


def probabilities(tree: Tree, shrinkage: float, codings: Sequence[Coding]) -> list[list[float]]:
    """For each class, its probability at each node."""
    root = tree.nodes[0]
    shrink = _toward_teacher if root.teacher_counts else _toward_parent
    by_class = [shrink(tree, label, shrinkage) for label in range(len(root.counts))]
    if any(coding.monotone for coding in codings):
        bad = _constrained(tree, by_class[BAD], codings)
        return [[1 - share for share in bad], bad]
    return by_class


def _toward_parent(tree: Tree, label: int, shrinkage: float) -> list[float]:
    """A step down the tree changes a class's share, and the smaller the parent, the less of that is believed.

    The result is a weighted mean of the shares along the path (Agarwal et al. 2022).
    """
    sizes = [sum(node.counts) for node in tree.nodes]
    shares = [node.counts[label] / size for node, size in zip(tree.nodes, sizes, strict=True)]
    if not shrinkage:
        return shares
    shrunk = shares.copy()
    for index, node, _ in tree.forks():
        belief = sizes[index] / (sizes[index] + shrinkage)
        for child in node.children:
            # Rounding must not carry a probability past 0 or 1.
            shrunk[child] = min(max(shrunk[index] + belief * (shares[child] - shares[index]), 0.0), 1.0)
    return shrunk


def _toward_teacher(tree: Tree, label: int, shrinkage: float) -> list[float]:
    """As if each node had `shrinkage` more records, at the teacher's probability."""
    return [
        (node.counts[label] + shrinkage * (node.teacher_counts[label] / sum(node.teacher_counts)))
        / (sum(node.counts) + shrinkage)
        for node in tree.nodes
    ]


def _constrained(tree: Tree, bad: list[float], codings: Sequence[Coding]) -> list[float]:
    """Keeps every node under a constrained split's safer branch at or below every node under the other."""
    limits = [(0.0, 1.0)] * len(bad)

    def limited(index: int) -> float:
        return min(max(bad[index], limits[index][0]), limits[index][1])

    for index, node, split in tree.forks():
        for child in node.children:
            limits[child] = limits[index]
        direction = codings[split.feature].monotone
        if direction and split.threshold is not None:
            safer, riskier = node.children[::direction]
            middle = (limited(safer) + limited(riskier)) / 2
            limits[safer], limits[riskier] = (limits[index][0], middle), (middle, limits[index][1])
    return list(map(limited, range(len(bad))))
