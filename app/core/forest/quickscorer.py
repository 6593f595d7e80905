"""Finds the node at which a row ends in every tree at once (after QuickScorer, Lucchese et al. 2015).

Each node of each tree has a bit. A feature's value rules out the nodes that a row with that value cannot
end at, whatever its other values; after all features, one bit a tree is left.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, repeat
from math import inf, nextafter
from typing import Any

from app.core.bits import everyone
from app.core.id3.tree import Split, Tree
from app.core.table import Row, Value

# The most memory that one forest's ready masks may take.
MASK_BYTES = 32 << 20

_ANY_BIT = bytes([0] + [1] * 255)
_BIT_NUMBER = [byte.bit_length() - 1 for byte in range(256)]
# Stands for all the categories that no split lists.
_UNLISTED = inf

# A split, with the bits of its tree that each branch rules out; last, at index STOP, what stopping does.
Fork = tuple[Split, list[int]]


class QuickScorer:
    def __init__(self, trees: Sequence[Tree]) -> None:
        self._widths = [len(tree.nodes) // 8 + 1 for tree in trees]
        *self._first_bytes, self._bytes = accumulate(self._widths, initial=0)
        # Node i of tree t is number `offsets[t] + i` of `size`.
        self.offsets = [8 * first for first in self._first_bytes]
        self.size = 8 * self._bytes
        self._all_nodes = self._joined([everyone(len(tree.nodes)) for tree in trees])
        self._forks: dict[int, dict[int, list[Fork]]] = defaultdict(lambda: defaultdict(list))
        for number, tree in enumerate(trees):
            for fork in _forks(tree):
                self._forks[fork[0].feature][number].append(fork)
        self._features = [self._distinctions(feature) for feature in self._forks]
        self._possible = lru_cache(MASK_BYTES // self._bytes)(self._find_possible)

    def ends(self, row: Row) -> list[int]:
        possible = self._possible
        left = self._all_nodes
        for feature, listed, thresholds, stand_ins in self._features:
            value: Any = row[feature]
            left &= possible(feature, value if value in listed else stand_ins[bisect_left(thresholds, value)])
        bits = left.to_bytes(self._bytes, "little")
        places = map(bits.translate(_ANY_BIT).find, repeat(1), self._first_bytes)
        return [8 * place + _BIT_NUMBER[bits[place]] for place in places]

    def _distinctions(self, feature: int) -> tuple[int, set[Value], list[float], list[float]]:
        """The values that the splits list, and one stand-in for the others between each two thresholds."""
        splits = [split for forks in self._forks[feature].values() for split, _ in forks]
        listed: set[Value] = {None}.union(*(split.routes for split in splits))
        thresholds = sorted({split.threshold for split in splits if split.threshold is not None})
        stand_ins = []
        for value in thresholds:
            while value in listed:  # A special code is routed as a code, and cannot stand for a quantity.
                value = nextafter(value, -inf)
            stand_ins.append(value)
        return feature, listed, thresholds, [*stand_ins, _UNLISTED]

    def _find_possible(self, feature: int, value: Value) -> int:
        ruled_out = [0] * len(self._widths)
        for number, forks in self._forks[feature].items():
            for split, by_branch in forks:
                ruled_out[number] |= by_branch[split.branch(value)]
        return self._all_nodes ^ self._joined(ruled_out)

    def _joined(self, by_tree: list[int]) -> int:
        parts = [bits.to_bytes(width, "little") for bits, width in zip(by_tree, self._widths, strict=True)]
        return int.from_bytes(b"".join(parts), "little")


def _forks(tree: Tree) -> list[Fork]:
    subtrees = [1 << index for index in range(len(tree.nodes))]
    forks = []
    for index, node, split in reversed(list(tree.forks())):
        kept = [*subtrees[node.children.start : node.children.stop], subtrees[index]]
        subtrees[index] = whole = sum(kept)
        forks.append((split, [whole ^ part for part in kept]))
    return forks
