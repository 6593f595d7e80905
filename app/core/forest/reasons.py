"""A boosted forest's reasons: how far the risk would fall if one value alone were a typical approved one.

The value put in is always a number or a named category, never a blank or a code. So where a number has a
direction, only a value on its risky side can be a reason.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from operator import add
from typing import NamedTuple

from app.core.forest.summing import Summer, probabilities_at
from app.core.impacts import Impacts, ranked
from app.core.learner import BAD
from app.core.table import Row

# A cell's usual risk is measured on this many applicants, and the typical cell is found among this many.
APPLICANTS_MEASURED, APPLICANTS_COUNTED = 24, 2000
# So many features are tried for each applicant: those whose value is usually the most harmful.
MAX_TRIED = 6

# How it usually moves the risk, the place that changes, and the cell put there.
_Change = tuple[int, int, tuple[int]]


class ApprovedReference(NamedTuple):
    # By cell: the summed log-odds of some approved applicants, if each of them had it.
    risks: Sequence[int]
    # By place: the cell of median risk among the approved.
    typical: Sequence[int]


def measure_baseline(summer: Summer, approved: Iterable[Row]) -> ApprovedReference:
    applicants = list(map(summer.cells, islice(approved, APPLICANTS_COUNTED)))
    risks = [0] * len(summer.effects)
    for cells in applicants[:APPLICANTS_MEASURED] or [[cells[0] for cells in summer.ordinary]]:
        risks = list(map(add, risks, summer.with_changes(cells, list(enumerate(summer.spans)))))
    typical = []
    for place, ordinary in enumerate(map(set, summer.ordinary)):
        held = sorted((risks[cells[place]], cells[place]) for cells in applicants if cells[place] in ordinary)
        typical.append(
            held[len(held) // 2][1] if held else min(summer.ordinary[place], key=risks.__getitem__)
        )
    return ApprovedReference(risks, typical)


class Reasons:
    def __init__(self, summer: Summer, baseline: ApprovedReference, safe_cells: Collection[int]) -> None:
        risks = baseline.risks
        safest = [min(cells, key=risks.__getitem__) for cells in summer.ordinary]

        def changes(reference: Sequence[int], spared: Collection[int]) -> list[_Change | None]:
            return [
                (risks[other] - risks[own], place, (other,))
                if risks[own] >= risks[other] and own != other and own not in spared
                else None
                for place, (cells, other) in enumerate(zip(summer.spans, reference, strict=True))
                for own in cells
            ]

        self._summer = summer
        # By cell, the change to try for an applicant who has it.
        self._to_typical = changes(baseline.typical, set(safe_cells))
        self._to_safest = changes(safest, ())

    def impacts(self, cells: Sequence[int], log_odds: int) -> Impacts:
        """Someone who is nowhere worse than the typical applicant is compared with the safest values."""
        return self._tried(self._to_typical, MAX_TRIED, cells, log_odds) or self._tried(
            self._to_safest, len(cells), cells, log_odds
        )

    def _tried(
        self, by_cell: Sequence[_Change | None], limit: int, cells: Sequence[int], log_odds: int
    ) -> Impacts:
        changes = [change[1:] for change in sorted(filter(None, map(by_cell.__getitem__, cells)))[:limit]]
        risk, positions = probabilities_at(log_odds)[BAD], self._summer.positions
        changed = zip(changes, self._summer.with_changes(cells, changes), strict=True)
        return ranked([(positions[place], risk - probabilities_at(new)[BAD]) for (place, _), new in changed])
