"""From a tree's counts to its probabilities: hierarchical shrinkage, then monotone constraints."""

from collections.abc import Sequence

from app.core.id3.coding import Coding
from app.core.id3.tree import Tree
from app.core.learner import BAD


def shrunk_shares(tree: Tree, label: int, shrinkage: float) -> list[float]:
    """Each node's probability of one class.

    A step down the tree changes the class's share; the smaller the parent, the less of that change is
    believed (Agarwal et al. 2022). The result is a weighted mean of the shares along the path.
    """
    sizes = [sum(node.counts) for node in tree.nodes]
    shares = [node.counts[label] / size for node, size in zip(tree.nodes, sizes, strict=True)]
    if not shrinkage:
        return shares
    shrunk = shares.copy()
    for index, node, _ in tree.forks():
        belief = sizes[index] / (sizes[index] + shrinkage)
        for child in node.children:
            shrunk[child] = shrunk[index] + belief * (shares[child] - shares[index])
    return shrunk


def smooth(tree: Tree, shrinkage: float, codings: Sequence[Coding]) -> Tree:
    """Fills in every node's probabilities."""
    by_class = [shrunk_shares(tree, label, shrinkage) for label in range(len(tree.nodes[0].counts))]
    if any(coding.monotone for coding in codings):
        bad = _constrained(tree, by_class[BAD], codings)
        by_class = [[1 - share for share in bad], bad]
    for node, probabilities in zip(tree.nodes, zip(*by_class, strict=True), strict=True):
        node.probabilities = probabilities
    return tree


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
