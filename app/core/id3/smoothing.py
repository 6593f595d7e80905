"""From a tree's counts to its probabilities: shrinkage, and then the directions."""

from collections.abc import Callable, Sequence

from app.core.id3.coding import Coding
from app.core.id3.monotone import bounded_at_midpoints, projected
from app.core.id3.tree import Tree
from app.core.learner import BAD

KeepDirections = Callable[[Tree, Sequence[float], Sequence[Coding]], list[float]]

# Projection compares leaves in pairs, which takes too long in a larger tree.
MAX_PROJECTED_NODES = 1000


def smooth(
    tree: Tree, shrinkage: float, codings: Sequence[Coding], keep: KeepDirections = bounded_at_midpoints
) -> Tree:
    """Fills in every node's probabilities."""
    by_node = zip(*probabilities(tree, shrinkage, codings, keep), strict=True)
    for node, shares in zip(tree.nodes, by_node, strict=True):
        node.probabilities = shares
    return tree


def smooth_and_prune(tree: Tree, shrinkage: float, codings: Sequence[Coding]) -> Tree:
    """Keeping a direction can give all of a split's leaves one risk, and then the split says nothing."""
    keep = projected if len(tree.nodes) <= MAX_PROJECTED_NODES else bounded_at_midpoints
    while True:
        pruned = smooth(tree, shrinkage, codings, keep).without_idle_splits()
        if len(pruned.nodes) == len(tree.nodes):
            return tree
        tree = pruned


def probabilities(
    tree: Tree, shrinkage: float, codings: Sequence[Coding], keep: KeepDirections = bounded_at_midpoints
) -> list[list[float]]:
    """For each class, its probability at each node."""
    by_class = shrunk(tree, shrinkage)
    if any(coding.direction for coding in codings):
        bad = keep(tree, by_class[BAD], codings)
        return [[1 - share for share in bad], bad]
    return by_class


def shrunk(tree: Tree, shrinkage: float) -> list[list[float]]:
    """As `probabilities`, without regard to directions."""
    root = tree.nodes[0]
    shrink = _toward_teacher if root.teacher_counts else _toward_parent
    return [shrink(tree, label, shrinkage) for label in range(len(root.counts))]


def _toward_parent(tree: Tree, label: int, shrinkage: float) -> list[float]:
    """A step down the tree changes a class's share, and the smaller the parent, the less of that is believed.

    The result is a weighted mean of the shares along the path (Agarwal et al. 2022).
    """
    sizes = [sum(node.counts) for node in tree.nodes]
    shares = [node.counts[label] / size for node, size in zip(tree.nodes, sizes, strict=True)]
    if not shrinkage:
        return shares
    result = shares.copy()
    for index, node, _ in tree.forks():
        belief = sizes[index] / (sizes[index] + shrinkage)
        for child in node.children:
            # Rounding must not carry a probability past 0 or 1.
            result[child] = min(max(result[index] + belief * (shares[child] - shares[index]), 0.0), 1.0)
    return result


def _toward_teacher(tree: Tree, label: int, shrinkage: float) -> list[float]:
    """As if each node had `shrinkage` more records, at the teacher's probability."""
    return [
        (node.counts[label] + shrinkage * (node.teacher_counts[label] / sum(node.teacher_counts)))
        / (sum(node.counts) + shrinkage)
        for node in tree.nodes
    ]
