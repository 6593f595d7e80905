"""A version under a policy, turning applicants into the JSON of `schemas.scoring.Answer`.

Everything that follows from an estimate is rendered once and kept, since a tree has few estimates to give.
msgspec does the encoding, as orjson gives each result kilobytes of memory however short it is.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from msgspec import Raw, Struct
from msgspec.json import encode

from app.core.evaluation import most_probable
from app.core.id3 import DecisionTree
from app.core.knn import Neighbours
from app.core.learner import BAD, Estimate
from app.core.policy import Decision, Policy
from app.core.reasons import wording
from app.core.serving.binding import Binder, Notice
from app.core.serving.features import Feature
from app.core.serving.model import Decider, Model
from app.core.serving.traces import Tracer
from app.core.table import Row
from app.core.values import ColumnFormat
from app.services.registry import VersionRow
from app.services.tidy_json import TidyReader

_MOST_NEIGHBOURS = 100
_NO_WARNINGS = b',"warnings":[]}'
_AFTER_REASONS = b"]" + _NO_WARNINGS


class _Result(Struct, gc=False):
    """An answer from `model` on."""

    model: str
    version: int
    decision: Decision | None
    probability_bad: float | None
    score: int | None
    policy: Raw
    label: str | None
    probabilities: dict[str, float]
    reasons: tuple[()] | None
    warnings: tuple[()] = ()


class Verdict(Struct, gc=False):
    decision: Decision | None
    # Its part of the trace.
    traced: str
    # The result without its opening brace, and with neither reasons nor warnings.
    text: bytes
    # Each one's feature position and impact.
    reasons: Sequence[tuple[int, bytes]]


class Serving:
    def __init__(
        self, version: VersionRow, change_id: int | None, model: Model, policy: Policy | None
    ) -> None:
        self.name: str = version.model
        self.number: int = version.number
        self.model_id: int = version.model_id
        self.version_id: int = version.id
        self.artifact_hash: str = version.artifact_hash
        self.change_id = change_id
        self.model = model
        self.profile = model.profile
        self.policy = policy
        self.tracer = Tracer(self.profile)
        self.binder = Binder(self.profile.features, [*self.profile.columns, "application_id"])
        self._decider = policy and Decider(model, policy)
        self._reasons_from = policy.approve_below if policy else 2.0
        self._cutoffs = Raw(
            encode(policy and {"approve_below": policy.approve_below, "decline_above": policy.decline_above})
        )
        self._reason_parts = [_reason_parts(feature, policy) for feature in self.profile.features]
        self._verdict = lru_cache(maxsize=1024 if model.algorithm == "id3" else 0)(self._make_verdict)

    @cached_property
    def tidy(self) -> TidyReader:
        return TidyReader(self.profile, self.binder)

    def binder_for(self, formats: Mapping[str, ColumnFormat], id_field: str | None = None) -> Binder:
        """For a file that writes some features in its own way, or holds its ids in a column of its own."""
        if not formats and id_field in (None, "application_id", self.profile.id_column):
            return self.binder
        return Binder(
            self.profile.features, [*self.profile.columns, "application_id", id_field or ""], formats
        )

    def answer(
        self, rows: Sequence[Row], notices: Mapping[int, Sequence[Notice]]
    ) -> tuple[list[Verdict], list[bytes]]:
        """Each row's verdict, and its answer from `model` on. `notices` goes by position."""
        estimates = self.model.learner.estimate_all(rows, self._reasons_from)
        verdicts = list(map(self._verdict, estimates))
        texts = [
            self._with_reasons(each, row) if each.reasons else each.text
            for each, row in zip(verdicts, rows, strict=True)
        ]
        for at in range(len(rows)) if self.policy and self.policy.refer_if_missing else notices:
            verdicts[at], texts[at] = self._with_notices(rows[at], estimates[at], notices.get(at, ()))
        return verdicts, texts

    def explanation(self, row: Row) -> dict[str, Any]:
        learner, classes = self.model.learner, self.profile.classes
        if isinstance(learner, DecisionTree):
            return {"path": learner.path(row, classes)}
        if isinstance(learner, Neighbours):
            nearest = learner.neighbours(row, _MOST_NEIGHBOURS)
            return {
                "neighbours": [{"id": id_, "distance": far, "label": classes[at]} for id_, far, at in nearest]
            }
        return {}

    def _with_notices(self, row: Row, estimate: Estimate, notices: Sequence[Notice]) -> tuple[Verdict, bytes]:
        decision = None
        if self._decider:
            decision, notices = self._decider.decide(row, notices, estimate)
        verdict = self._verdict(estimate, decision)
        text = self._with_reasons(verdict, row) if verdict.reasons else verdict.text
        warnings = [{"feature": each.feature, "code": each.code, "detail": each.detail} for each in notices]
        return verdict, b'%b,"warnings":%b}' % (text.removesuffix(_NO_WARNINGS), encode(warnings))

    def _make_verdict(self, estimate: Estimate, decision: Decision | None = None) -> Verdict:
        """A `decision` overrules the score's."""
        (probabilities, impacts), policy, classes = estimate, self.policy, self.profile.classes
        top = most_probable(probabilities)
        label, shares = None if top is None else classes[top], dict(zip(classes, probabilities, strict=True))
        if policy:
            probability = probabilities[BAD]
            decision, score = decision or policy.decide(probability), policy.score(probability)
            result = _Result(
                self.name, self.number, decision, probability, score, self._cutoffs, label, shares, ()
            )
        else:
            probability = max(probabilities)
            result = _Result(self.name, self.number, None, None, None, self._cutoffs, label, shares, None)
        reasons = (
            [(at, encode(impact)) for at, impact in impacts] if probability >= self._reasons_from else ()
        )
        return Verdict(decision, self.tracer.result(decision, probability), encode(result)[1:], reasons)

    def _with_reasons(self, verdict: Verdict, row: Row) -> bytes:
        pieces = [verdict.text[: -len(_AFTER_REASONS)]]
        for at, impact in verdict.reasons:
            value, (opening, words) = row[at], self._reason_parts[at]
            pieces += (opening, encode(value), b',"impact":', impact, words[value is None], b",")
        pieces[-1] = _AFTER_REASONS
        return b"".join(pieces)


def _reason_parts(feature: Feature, policy: Policy | None) -> tuple[bytes, tuple[bytes, ...]]:
    """A reason's JSON before the value, and its words: for a value, and for a blank."""
    wordings = (wording(feature.name, feature.format.type, blank, policy) for blank in (False, True))
    return b'{"feature":%b,"value":' % encode(feature.name), tuple(
        b"," + encode(each)[1:] for each in wordings
    )
