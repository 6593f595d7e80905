"""A boosted forest's reasons: how far the risk would fall if one value alone were a typical approved one.

The value put in is always a number or a named category, never a blank or a code. So where a number has a
direction, only a value on its risky side can be a reason.
"""

from collections.abc import Iterable, Sequence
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


class Baseline(NamedTuple):
    # By cell: the summed log-odds of some approved applicants, if each of them had it.
    risks: Sequence[int]
    # By place: the cell of median risk among the approved.
    typical: Sequence[int]


def measure_baseline(summer: Summer, approved: Iterable[Row]) -> Baseline:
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
    return Baseline(risks, typical)


class Reasons:
    def __init__(self, summer: Summer, baseline: Baseline) -> None:
        self._summer = summer
        self._risks, self._typical = baseline
        self._safest = [min(cells, key=self._risks.__getitem__) for cells in summer.ordinary]

    def impacts(self, cells: Sequence[int], log_odds: int) -> Impacts:
        """Someone who is nowhere worse than the typical applicant is compared with the safest values."""
        return self._against(self._typical, cells, log_odds, MAX_TRIED) or self._against(
            self._safest, cells, log_odds, len(cells)
        )

    def _against(self, reference: Sequence[int], cells: Sequence[int], log_odds: int, tried: int) -> Impacts:
        risks = self._risks
        harmful = [
            (risks[other] - risks[own], place)
            for place, (own, other) in enumerate(zip(cells, reference, strict=True))
            if risks[own] >= risks[other] and own != other
        ]
        changes = [(place, (reference[place],)) for _, place in sorted(harmful)[:tried]]
        risk, positions = probabilities_at(log_odds)[BAD], self._summer.positions
        changed = zip(changes, self._summer.with_changes(cells, changes), strict=True)
        return ranked([(positions[place], risk - probabilities_at(new)[BAD]) for (place, _), new in changed])
