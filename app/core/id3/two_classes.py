"""The search of a node with two classes, where most of a credit model's fit is spent.

It finds what `Splitter` finds, without the loops over classes.
"""

# ruff: noqa: B905 (a strict zip is slower to start, and these run for every feature of every node)

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import accumulate
from math import inf

from app.core.id3.coding import Coding
from app.core.id3.records import Counts
from app.core.id3.splitting import (
    RANKING_PRIOR,
    Candidate,
    Splitter,
    chance_of_grouping,
    chance_of_threshold,
    cut_numbers,
    cut_ranking,
)


class TwoClassSplitter(Splitter):
    def best(self, coding: Coding) -> Candidate | None:
        codes, counts = self.records.tally(coding)
        ordered = coding.ordered
        if not ordered:
            if self.group_categories:
                return self._grouped(coding, codes, counts)
        elif len(codes) == coding.size:
            up_to = counts[0][:ordered], counts[1][:ordered]
            if up_to[0][-1] + up_to[1][-1] == self.records.size:  # no blanks or special codes
                left = self._bits_left(up_to)
                if coding.direction:
                    self._forbid_reversals(left, up_to, up_to, coding.direction)
                if (least := min(left)) == inf:
                    return None
                coded_split = partial(cut_numbers, coding, codes, up_to, left)
                return coding.feature, self.bits - least, chance_of_threshold(ordered, 0), coded_split
        return self._best_of(coding, codes, counts)

    def _grouped(self, coding: Coding, codes: Sequence[int], counts: Counts) -> Candidate | None:
        prior = RANKING_PRIOR * self.records.counts[1] / self.records.size
        ranked = [
            ((b + prior) / (a + b + RANKING_PRIOR), code, a, b)
            for code, a, b in zip(codes, counts[0], counts[1])
            if a or b
        ]
        if len(ranked) < 2:
            return None
        if len(ranked) > 2:
            ranked.sort()
        _, order, of_a, of_b = zip(*ranked)
        left = self._bits_left((accumulate(of_a), accumulate(of_b)))
        if (least := min(left)) == inf:
            return None
        coded_split = partial(cut_ranking, coding, order, left)
        return coding.feature, self.bits - least, chance_of_grouping(len(order)), coded_split

    def _bits_left(self, firsts: Sequence[Iterable[int]]) -> list[float]:
        # The brackets make rounding the same whichever class comes first.
        t, (all_a, all_b), size = self.t, self.records.counts, self.records.size
        least, most = self.min_leaf, size - self.min_leaf
        return [
            t[n] + t[size - n] - ((t[a] + t[all_a - a]) + (t[b] + t[all_b - b]))
            if least <= (n := a + b) <= most
            else inf
            for a, b in zip(*firsts)
        ]
