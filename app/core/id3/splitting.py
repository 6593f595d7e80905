"""Each feature's best way to split a node, from the node's counts by code."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import inf, log
from operator import sub
from typing import NamedTuple

from app.core.id3.coding import Coding
from app.core.id3.records import Counts, Records
from app.core.id3.tree import STOP, Split
from app.core.learner import BAD
from app.core.table import Value

# Categories are ranked as if each had this many more records, at the node's own class shares.
RANKING_PRIOR = 5


class Candidate(NamedTuple):
    # Information gain times the node's size, and about how much of that a feature of pure noise would get.
    bits: float
    chance_bits: float
    coding: Coding
    # The apart codes of each branch.
    groups: Sequence[Sequence[int]]
    # The highest ordered code in the first branch and the lowest in the second; -1 where there is none.
    low: int = -1
    high: int = -1

    def divide(self, records: Records) -> list[Records]:
        return records.divide(self.coding, self.low, self.groups)

    def to_split(self) -> Split:
        coding = self.coding
        branch_of = {code: branch for branch, group in enumerate(self.groups) for code in group}
        threshold, otherwise = None, STOP
        if self.low >= 0 and self.high >= 0:
            threshold = coding.threshold(self.low, self.high)
        elif self.low >= 0 or self.high >= 0:
            otherwise = int(self.high >= 0)
        elif coding.unseen is not None:
            otherwise = branch_of.pop(coding.unseen, STOP)
        # Where unlisted values have a branch, those that never reached this node must be listed to stop.
        listed = branch_of if threshold is None and otherwise == STOP else range(coding.ordered, coding.size)
        routes: dict[Value, int] = {
            value: branch_of.get(code, STOP)
            for code in sorted(listed)
            if code != coding.unseen
            for value in coding.apart[code - coding.ordered]
            if value is not None or code in branch_of
        }
        return Split(coding.feature, routes, threshold, otherwise)


class Splitter:
    """Searches one node. A set of records has `size * entropy = t[size] - sum(t[count])` bits."""

    def __init__(self, records: Records, min_leaf: int, group_categories: bool) -> None:
        self.records = records
        self.min_leaf = min_leaf
        self.group_categories = group_categories
        self.t = records.frame.sample.n_log_n(records.size)
        self.bits = self._bits_in(records.counts)

    def best(self, coding: Coding) -> Candidate | None:
        codes, counts = self.records.tally(coding)
        ordered = bisect_left(codes, coding.ordered)
        rows = zip(codes[ordered:], zip(*[some[ordered:] for some in counts], strict=True), strict=True)
        apart = {code: row for code, row in rows if any(row)}
        if ordered:
            return self._threshold(coding, codes, [some[:ordered] for some in counts], apart)
        if len(apart) < 2:
            return None
        return self._two_groups(coding, apart) if self.group_categories else self._fan(coding, apart)

    def _fan(self, coding: Coding, apart: dict[int, tuple[int, ...]]) -> Candidate | None:
        """A branch for each value, of which at least two must be large enough for a leaf."""
        if sorted(map(sum, apart.values()))[-2] < self.min_leaf:
            return None
        left = sum(map(self._bits_in, apart.values()))
        return Candidate(self.bits - left, 0.72 * (len(apart) - 1), coding, [[code] for code in apart])

    def _two_groups(self, coding: Coding, apart: dict[int, tuple[int, ...]]) -> Candidate | None:
        least, groups = inf, []
        for ranked in self._rankings(apart):
            firsts = [
                list(accumulate(some)) for some in zip(*[apart[code] for code in ranked[:-1]], strict=True)
            ]
            left = self._bits_left(firsts)
            if (lowest := min(left)) < least:
                cut = left.index(lowest) + 1
                least, groups = lowest, [ranked[:cut], ranked[cut:]]
        return Candidate(self.bits - least, 0.22 + 0.5 * (len(apart) - 1), coding, groups) if groups else None

    def _threshold(
        self, coding: Coding, codes: Sequence[int], up_to: Counts, apart: dict[int, tuple[int, ...]]
    ) -> Candidate | None:
        """The best cut between numbers, or past them all, with each apart code on its better side."""
        least, cut, first = inf, 0, []
        for joining in self._choices(apart):
            firsts = up_to
            if joining:
                extras = map(sum, zip(*[apart[code] for code in joining], strict=True))
                firsts = [
                    [count + extra for count in some] for some, extra in zip(up_to, extras, strict=True)
                ]
            left = self._bits_left(firsts)
            if coding.monotone:
                self._forbid_reversals(left, firsts, up_to, coding.monotone)
            if (lowest := min(left)) < least:
                least, cut, first = lowest, left.index(lowest), joining
        if least == inf:
            return None
        low = codes[cut] if any(some[cut] for some in up_to) else -1
        above = min(bisect_left(some, some[cut] + 1) for some in up_to)
        high = codes[above] if above < len(up_to[0]) else -1
        groups = [first, [code for code in apart if code not in first]]
        chance = 0.72 + 0.6 * log(max(len(up_to[0]) - 1, 1)) + 0.5 * len(apart)
        return Candidate(self.bits - least, chance, coding, groups, low, high)

    def _choices(self, apart: dict[int, tuple[int, ...]]) -> list[list[int]]:
        """The sets of apart codes that are worth trying in the first branch."""
        if len(apart) < 2:
            return [[], list(apart)] if apart else [[]]
        choices = [[], list(apart)]
        for ranked in self._rankings(apart):
            for cut in range(1, len(ranked)):
                choices += [ranked[:cut], ranked[cut:]]
        return choices

    def _rankings(self, apart: dict[int, tuple[int, ...]]) -> Iterator[list[int]]:
        """Codes by their share of each class in turn. With two classes, one ranking is the other reversed."""
        totals, size = self.records.counts, self.records.size
        for label in range(len(totals) == 2, len(totals)):
            if totals[label]:
                prior = RANKING_PRIOR * totals[label] / size
                share = {
                    code: (row[label] + prior) / (sum(row) + RANKING_PRIOR) for code, row in apart.items()
                }
                yield sorted(share, key=share.__getitem__)

    def _forbid_reversals(self, left: list[float], firsts: Counts, up_to: Counts, direction: int) -> None:
        numbers = list(map(sum, zip(*up_to, strict=True)))
        for cut, row in enumerate(zip(*firsts, strict=True)):
            excess_bad = row[BAD] * self.records.size - self.records.counts[BAD] * sum(row)
            if 0 < numbers[cut] < numbers[-1] and excess_bad * direction >= 0:
                left[cut] = inf

    def _bits_left(self, firsts: Counts) -> list[float]:
        """What remains after each of some two-way splits, given the counts of its first branch."""
        t, totals, size = self.t, self.records.counts, self.records.size
        least, most = self.min_leaf, size - self.min_leaf
        if len(totals) == 2:  # Most of a fit is spent here, so the usual case is spelt out.
            all_a, all_b = totals
            return [
                t[n] - t[a] - t[b] + t[size - n] - t[all_a - a] - t[all_b - b]
                if least <= (n := a + b) <= most
                else inf
                for a, b in zip(*firsts, strict=True)
            ]
        return [
            self._bits_in(row) + self._bits_in(list(map(sub, totals, row)))
            if least <= sum(row) <= most
            else inf
            for row in zip(*firsts, strict=True)
        ]

    def _bits_in(self, counts: Sequence[int]) -> float:
        return self.t[sum(counts)] - sum(map(self.t.__getitem__, counts))
