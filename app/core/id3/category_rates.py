"""Which categories are safer than average, over all the training records."""

from collections.abc import Iterable
from math import fsum

from app.core.id3.records import NodeRecords
from app.core.table import Value


class CategoryRates:
    """Such a category can still count against somebody, but reads oddly as a reason if there is another."""

    def __init__(self, records: NodeRecords) -> None:
        all_good, all_bad = records.counts
        # By feature and category, its bad loans less those to expect, times the number of records.
        self._excess: dict[tuple[int, Value], float] = {}
        for coding in records.numbering.sample.codings:
            if not coding.ordered:
                codes, (goods, bads) = records.tally(coding)
                for code, good, bad in zip(codes, goods, bads, strict=True):
                    values = coding.apart[code]
                    for value in values:
                        self._excess[coding.feature, value] = (bad * all_good - good * all_bad) / len(values)

    def are_safe(self, feature: int, values: Iterable[Value]) -> bool:
        """Whether these values together have fewer bad loans than average. Never so for a number."""
        return fsum(self._excess.get((feature, value), 0) for value in values) < 0
