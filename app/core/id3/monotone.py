"""Two ways to make a tree's risks keep every number's direction, for any applicant.

Bounds are quick and suit any size of tree. Projection changes less, and so costs less accuracy.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf

from app.core.id3.coding import Coding
from app.core.id3.regions import Regions
from app.core.id3.tree import Node, Tree

# No training record stops at an inner node, so there the risk gives way to that of any leaf.
STOP_WEIGHT = 1e-3


def bounded_at_midpoints(tree: Tree, risks: Sequence[float], codings: Sequence[Coding]) -> list[float]:
    """Keeps every node under a split's safer branch at or below every node under the other."""
    limits = [(-inf, inf)] * len(risks)

    def limited(index: int) -> float:
        return min(max(risks[index], limits[index][0]), limits[index][1])

    for index, node, split in tree.forks():
        for child in node.children:
            limits[child] = limits[index]
        direction = codings[split.feature].direction
        if direction and split.threshold is not None:
            safer, riskier = node.children[::direction]
            middle = (limited(safer) + limited(riskier)) / 2
            limits[safer], limits[riskier] = (limits[index][0], middle), (middle, limits[index][1])
    return list(map(limited, range(len(risks))))


@dataclass(eq=False)
class _Pool:
    """Ends that share one risk, and the ends whose risk may not be higher."""

    ends: list[int]
    weight: float
    risk: float
    safer: set[int]


def projected(tree: Tree, risks: Sequence[float], codings: Sequence[Coding]) -> list[float]:
    """Isotonic regression on the order that the directions put among the ends (GPAV, Burdakov et al. 2006).

    Two ends constrain each other only if a change in one number can move an applicant between them.
    """
    regions = Regions(tree, codings)
    pools: dict[int, _Pool] = {}
    for end in _safer_first(tree, codings):
        if end not in regions.ends:
            continue
        weight = STOP_WEIGHT if tree.nodes[end].split else sum(tree.nodes[end].counts)
        pool = pools[end] = _Pool([end], weight, risks[end], set(_safer_ends(regions, end, codings)))
        while pool.safer:
            worst = pools[max(pool.safer, key=lambda other: (pools[other].risk, other))]
            if worst.risk <= pool.risk:
                break
            pool.weight += worst.weight
            pool.risk = min(pool.risk + (worst.risk - pool.risk) * worst.weight / pool.weight, worst.risk)
            pool.ends += worst.ends
            pool.safer = (pool.safer | worst.safer).difference(pool.ends)
            pools.update(dict.fromkeys(worst.ends, pool))
    return [pools[index].risk if index in pools else risk for index, risk in enumerate(risks)]


def _safer_ends(regions: Regions, end: int, codings: Sequence[Coding]) -> Iterator[int]:
    for feature in regions.ends[end]:
        if (direction := codings[feature].direction) and (own := regions.ordinary(end, feature)):
            for other in regions.neighbours(end, feature):
                if (theirs := regions.ordinary(other, feature)) and (own - theirs) * direction > 0:
                    yield other


def _safer_first(tree: Tree, codings: Sequence[Coding]) -> Iterator[int]:
    """Every node, after all those whose risk may not be higher than its own."""

    def children(node: Node) -> range:
        return node.children[:: codings[node.split.feature].direction or 1] if node.split else node.children

    waiting = [0]
    while waiting:
        yield (index := waiting.pop())
        waiting += reversed(children(tree.nodes[index]))
