"""ID3: split the records on the feature with the highest information gain, then do the same to each part."""

from collections.abc import Callable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import islice
from math import inf
from random import Random
from typing import NamedTuple

from app.core.id3.coding import Coding
from app.core.id3.records import Records
from app.core.id3.settings import Settings
from app.core.id3.splitting import Candidate, Splitter
from app.core.id3.tree import Node, Tree

# Gains closer than this are equal but for rounding, and the feature that comes first by name wins.
TIE = 1e-12
# Records move to shorter vectors once they fill less than this share of ones that are long enough to matter.
SPARSE, LONG = 1 / 12, 1500


class Draw(NamedTuple):
    """Makes each node choose among `count` random features."""

    count: int
    random: Random

    def shuffled(self, codings: Sequence[Coding]) -> Iterator[Coding]:
        left = list(codings)
        while left:
            yield left.pop(int(self.random.random() * len(left)))


def grow(
    records: Records,
    settings: Settings,
    draw: Draw | None = None,
    settled: Callable[[int], None] = lambda records: None,
) -> Tree:
    """The most useful split is always made next, so the first nodes of a tree are the best smaller tree.

    `settled` hears of the records that have reached a final leaf. Probabilities are left to `smooth`.
    """
    nodes: list[Node] = []
    waiting: list[tuple[float, int, int, Candidate, Records]] = []
    room = (settings.max_leaves or inf) - 1

    def add(records: Records, depth: int) -> None:
        node = Node(records.counts)
        nodes.append(node)
        mixed = max(records.counts) < records.size
        if mixed and records.size >= 2 * settings.min_leaf and depth != settings.max_depth:
            records = _repacked_if_sparse(records, settings, draw)
            candidates = _candidates(records, settings, draw)
            if not draw:
                node.gains = {one.coding.feature: max(one.bits, 0.0) / records.size for one in candidates}
            if candidates:
                worth, best = _best(candidates, records.size, settings.chance_penalty)
                heappush(waiting, (-worth, len(nodes) - 1, depth, best, records))
                return
        settled(records.size)

    add(records, 0)
    while waiting and room:
        _, index, depth, best, records = heappop(waiting)
        if len(best.groups) - 1 > room:
            continue
        room -= len(best.groups) - 1
        nodes[index].split = best.to_split()
        nodes[index].children = range(len(nodes), len(nodes) + len(best.groups))
        for part in records.divide(best.coding, best.low, best.groups):
            add(part, depth + 1)
    return Tree(nodes)


def _candidates(records: Records, settings: Settings, draw: Draw | None) -> list[Candidate]:
    codings = records.frame.sample.codings
    search = Splitter(records, settings).best
    if draw:
        return list(islice(filter(None, map(search, draw.shuffled(codings))), draw.count))
    return list(filter(None, map(search, codings)))


def _best(candidates: list[Candidate], size: int, chance_penalty: float) -> tuple[float, Candidate]:
    worths = [one.bits - chance_penalty * one.chance_bits for one in candidates]
    enough = max(worths) - TIE * size
    return next(pair for pair in zip(worths, candidates, strict=True) if pair[0] >= enough)


def _repacked_if_sparse(records: Records, settings: Settings, draw: Draw | None) -> Records:
    frame = records.frame
    # Repacking serves every feature, so it pays later when a node looks at only a few.
    sparse = SPARSE * (draw.count / len(frame.sample.codings) if draw else 1)
    if frame.size > LONG and 4 * settings.min_leaf <= records.size < sparse * frame.size:
        return Records.packed(frame.sample, records.positions)
    return records
