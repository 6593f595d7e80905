"""Entropy and information gain in bits, from class counts."""

from collections.abc import Sequence
from math import fsum, log2


def entropy(counts: Sequence[int]) -> float:
    total = sum(counts)
    return fsum(count / total * log2(total / count) for count in counts if count)


def information_gain(branches: Sequence[Sequence[int]]) -> float:
    """How far a split lowers entropy, given each branch's class counts."""
    parent = [sum(counts) for counts in zip(*branches, strict=True)]
    remainder = fsum(sum(counts) * entropy(counts) for counts in branches) / sum(parent)
    return max(entropy(parent) - remainder, 0.0)
