"""A fitted k-nearest-neighbour model."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from heapq import nsmallest
from itertools import chain
from typing import Any

from app.core.bits import members
from app.core.coding import Coder, row_coder
from app.core.decision.policy import PointsScale
from app.core.explanation import Explanation, Neighbour
from app.core.impacts import Impacts
from app.core.knn import reasons
from app.core.knn.metrics import Metric
from app.core.knn.search import CodedRecords, Found, Index, nearest_among, rings
from app.core.knn.voting import Vote
from app.core.learner import BAD, DEFAULT_SCALE, GOOD, Estimate, Params
from app.core.logistic import logistic
from app.core.table import Row, Value

# Log-odds past this would round to a certainty.
MAX_LOG_ODDS = 12.0
MAX_NEIGHBOURS_SHOWN = 100


class Neighbours:
    """The stored records, with the metric and the vote that score an applicant by them.

    Reasons are measured from `reference`, which describes the approved applicants by feature: a mean effect,
    or else typical codes. Where that gives none, they are measured from `best_effects`, if it has any.
    """

    def __init__(
        self,
        params: Params,
        coders: Sequence[Coder],
        metric: Metric,
        blocks: Sequence[CodedRecords],
        classes: int,
        credit: bool,
        directions: Sequence[int | None],
        reference: Sequence[Any] = (),
        best_effects: Sequence[float] = (),
    ) -> None:
        self._params = dict(params)
        self._coders = coders
        self._code_row = row_coder(coders)
        self._metric = metric
        self._credit = credit
        self._directions = directions
        self._reference = reference
        self._best_effects = best_effects
        self._vote = Vote.of(params)
        self._index = Index(blocks, metric.terms, classes, metric.step)
        self._bad_rates = [reasons.BadRates(self._index, position) for position in range(len(coders))]
        counts = self._index.class_counts()
        self.records = sum(counts)
        self._class_shares = [(count + 1) / (self.records + classes) for count in counts]

    @property
    def params(self) -> Params:
        return dict(self._params)

    def estimate(self, row: Row, reasons_from: float = 2.0) -> Estimate:
        codes = self._code_row(row)
        found, prior = self.search(codes, self._vote.k)
        probabilities = self._vote.probabilities(found, prior)
        if self._reference and probabilities[BAD] >= reasons_from:
            return Estimate(probabilities, self._impacts(row, codes, probabilities[BAD]))
        return Estimate(probabilities)

    def estimate_all(self, rows: Iterable[Row], reasons_from: float = 2.0) -> list[Estimate]:
        return [self.estimate(row, reasons_from) for row in rows]

    def features_used(self, row: Row) -> Collection[int]:
        return [at for at, share in enumerate(self._metric.importances) if share]

    def importances(self) -> Sequence[float]:
        return self._metric.importances

    def set_reference(self, approved: Sequence[Sequence[Value]]) -> None:
        if not self._credit:
            return
        if any(approved):
            columns = [coder.code_all(values) for coder, values in zip(self._coders, approved, strict=True)]
        else:
            columns = [self._codes_of_good_loans(position) for position in range(len(self._coders))]
        if self._metric.axis:
            effects = self._metric.axis.score.effects
            self._reference = list(map(reasons.mean_effect, self._coders, effects, columns))
            self._best_effects = list(map(reasons.best_effect, self._coders, effects))
        else:
            self._reference = list(map(reasons.typical_codes, self._coders, columns))

    def explain(self, row: Row, classes: Sequence[str], scale: PointsScale = DEFAULT_SCALE) -> Explanation:
        nearest = self.neighbours(row, MAX_NEIGHBOURS_SHOWN)
        return {"neighbours": [Neighbour(id_, distance, classes[label]) for id_, distance, label in nearest]}

    def neighbours(self, row: Row, limit: int) -> list[tuple[str, float, int]]:
        """The id, distance and class of up to `limit` of the records that vote; nearest first, ties by id."""
        found, _ = self.search(self._code_row(row), self._vote.k)
        blocks = {part.block for part, _ in found}
        stored = {block: (block.records().ids, block.labels.unpack()) for block in blocks}
        voters: list[tuple[int, str, int]] = []
        for distance, part, ring in rings(found):
            ids, labels = stored[part.block]
            voters += ((distance, ids[at], labels[at]) for at in members(ring))
        return [
            (id_, distance / self._metric.unit, label) for distance, id_, label in nsmallest(limit, voters)
        ]

    def distances(self) -> tuple[list[str], list[list[float]]]:
        """The training records' ids, and the matrix of their distances in that order."""
        ids: list[str] = []
        matrix = []
        for home, block in enumerate(self._index.blocks):
            records = block.records()
            ids += records.ids
            for codes in zip(*records.unpack(), strict=True):
                row = {other: [0.0] * other.size for other in self._index.blocks}
                everything = ((part, part.block.everyone) for part in self._index.measure(codes, home))
                for distance, part, ring in rings(everything):
                    for at in members(ring):
                        row[part.block][at] = distance / self._metric.unit
                matrix.append(list(chain.from_iterable(row.values())))
        return ids, matrix

    def without(self, ids: Collection[str], categories: Mapping[int, Collection[Value]]) -> "Neighbours":
        """A model that holds neither these records nor any value that only they had."""
        erased = set(ids)
        blocks = [block.records().without(erased) for block in self._index.blocks]
        coders, reference = [], list(self._reference)
        for at, coder in enumerate(self._coders):
            has_typical_codes = bool(reference) and not self._metric.axis
            held: set[int] = set()
            if coder.edges is None or has_typical_codes:  # a band is nobody's own value
                held.update(*(block.columns[at].unpack() for block in blocks))
            coders.append(coder.keeping(held, erased))
            if has_typical_codes:
                reference[at] = reasons.still_held(reference[at], held)
        return Neighbours(
            self._params,
            coders,
            self._metric,
            blocks,
            self._index.classes,
            self._credit,
            self._directions,
            reference,
            self._best_effects,
        )

    def to_data(self) -> dict[str, Any]:
        return {
            "params": self.params,
            "coders": [coder.to_data() for coder in self._coders],
            "metric": self._metric.to_data(),
            "blocks": [block.records().to_data() for block in self._index.blocks],
            "classes": self._index.classes,
            "credit": self._credit,
            "directions": self._directions,
            "reference": self._reference,
            "best_effects": self._best_effects,
        }

    def search(self, codes: Sequence[int], k: int) -> tuple[list[Found], Sequence[float]]:
        """A coded applicant's neighbours, and the class probabilities to expect without them."""
        if self._metric.axis is None:
            return self._index.nearest(codes, 0, k), self._class_shares
        score, home, level = self._metric.axis.locate(codes)
        risk = logistic(
            MAX_LOG_ODDS if score > MAX_LOG_ODDS else -MAX_LOG_ODDS if score < -MAX_LOG_ODDS else score
        )
        return self._index.nearest([*codes, level], home, k), (1 - risk, risk)

    def _codes_of_good_loans(self, position: int) -> list[int]:
        return [
            code
            for block in self._index.blocks
            for code, label in zip(block.columns[position].unpack(), block.labels.unpack(), strict=True)
            if label == GOOD
        ]

    def _impacts(self, row: Row, codes: list[int], probability: float) -> Impacts:
        if self._metric.axis:
            score = self._metric.axis.score
            impacts = reasons.by_score(score, self._reference, codes, probability)
            return impacts or reasons.by_score(score, self._best_effects, codes, probability)
        backwards = map(reasons.is_backwards, self._coders, self._directions, row, codes, self._reference)
        candidates = [at for at, is_backwards in enumerate(backwards) if not is_backwards]
        measured = self._index.measure(codes, 0)

        def fall(position: int, code: int) -> float:
            changed = (part.swap(position, codes[position], code) for part in measured)
            found = nearest_among(changed, self._vote.k)
            return probability - self._vote.probabilities(found, self._class_shares)[BAD]

        return reasons.by_trial(self._bad_rates, self._reference, codes, candidates, fall)


def load(data: dict[str, Any]) -> Neighbours:
    return Neighbours(
        data["params"],
        [Coder(**coder) for coder in data["coders"]],
        Metric.load(data["metric"]),
        [CodedRecords.load(block) for block in data["blocks"]],
        data["classes"],
        data["credit"],
        # Format 1 has neither directions nor best effects.
        data.get("directions", [None] * len(data["coders"])),
        data["reference"],
        data.get("best_effects", ()),
    )
