"""A chosen split in terms of codes, which divides the training records and becomes the tree's `Split`."""

from collections.abc import Sequence
from typing import NamedTuple

from app.core.id3.coding import Coding
from app.core.id3.records import NodeRecords
from app.core.id3.tree import STOP, Split
from app.core.table import Value


class CodedSplit(NamedTuple):
    coding: Coding
    # The apart codes of each branch.
    groups: Sequence[Sequence[int]]
    # The highest ordered code in the first branch and the lowest in the second; -1 where there is none.
    low: int = -1
    high: int = -1

    def divide(self, records: NodeRecords) -> list[NodeRecords]:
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
