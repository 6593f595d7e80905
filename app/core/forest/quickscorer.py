"""Finds the node at which a row ends in every tree at once (after QuickScorer, Lucchese et al. 2015).

Each node of each tree has a bit. A feature's value rules out the nodes that a row with that value cannot
end at, whatever its other values; after all features, one bit a tree is left.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, repeat
from typing import Any

from app.core.bits import everyone
from app.core.id3.tree import Split, Tree, distinctions, stand_ins
from app.core.table import Row, Value

# The most memory that one forest's ready masks may take.
MASK_BYTES = 32 << 20

_ANY_BIT = bytes([0] + [1] * 255)
_BIT_NUMBER = [byte.bit_length() - 1 for byte in range(256)]

# A split, with the bits of its tree that each branch rules out; last, at index STOP, what stopping does.
Fork = tuple[Split, list[int]]


class QuickScorer:
    def __init__(self, trees: Sequence[Tree], leaves_only: bool = False) -> None:
        """Trees in which nobody stops need bits for their leaves only."""
        self.nodes = [
            [index for index, node in enumerate(tree.nodes) if not (leaves_only and node.split)]
            for tree in trees
        ]
        self._widths = [(len(nodes) + 7) // 8 for nodes in self.nodes]
        *self._first_bytes, self._bytes = accumulate(self._widths, initial=0)
        # `nodes[t][i]` has bit `offsets[t] + i` of `size`.
        self.offsets = [8 * first for first in self._first_bytes]
        self.size = 8 * self._bytes
        self.all_nodes = self.joined([everyone(len(nodes)) for nodes in self.nodes])
        self._forks: dict[int, dict[int, list[Fork]]] = defaultdict(lambda: defaultdict(list))
        for number, tree in enumerate(trees):
            for fork in _forks(tree, self.nodes[number]):
                self._forks[fork[0].feature][number].append(fork)
        self._features = []
        for feature, by_tree in self._forks.items():
            listed, thresholds = distinctions([split for forks in by_tree.values() for split, _ in forks])
            self._features.append((feature, listed, thresholds, stand_ins(thresholds, listed)))
        self._possible = lru_cache(MASK_BYTES // max(self._bytes, 1))(self.possible)

    def ends(self, row: Row) -> list[int]:
        """The bit of the node at which the row ends in each tree."""
        possible = self._possible
        left = self.all_nodes
        for feature, listed, thresholds, numbers in self._features:
            value: Any = row[feature]
            left &= possible(feature, value if value in listed else numbers[bisect_left(thresholds, value)])
        bits = left.to_bytes(self._bytes, "little")
        places = map(bits.translate(_ANY_BIT).find, repeat(1), self._first_bytes)
        return [8 * place + _BIT_NUMBER[bits[place]] for place in places]

    def possible(self, feature: int, value: Value) -> int:
        """The nodes that this value does not rule out."""
        if feature not in self._forks:
            return self.all_nodes
        ruled_out = [0] * len(self._widths)
        for number, forks in self._forks[feature].items():
            for split, by_branch in forks:
                ruled_out[number] |= by_branch[split.branch(value)]
        return self.all_nodes ^ self.joined(ruled_out)

    def joined(self, by_tree: Sequence[int]) -> int:
        """One set of nodes, from a set for each tree."""
        parts = [bits.to_bytes(width, "little") for bits, width in zip(by_tree, self._widths, strict=True)]
        return int.from_bytes(b"".join(parts), "little")


def _forks(tree: Tree, with_bits: Sequence[int]) -> list[Fork]:
    subtrees = [0] * len(tree.nodes)
    for bit, index in enumerate(with_bits):
        subtrees[index] = 1 << bit
    forks = []
    for index, node, split in reversed(list(tree.forks())):
        kept = [*subtrees[node.children.start : node.children.stop], subtrees[index]]
        subtrees[index] = whole = sum(kept)
        forks.append((split, [whole ^ part for part in kept]))
    return forks
