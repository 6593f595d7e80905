"""A version under a policy, turning applicants into the JSON of `schemas.scoring.Answer`.

Everything that follows from an estimate is rendered once and kept, since a tree has few estimates to give.
msgspec does the encoding, as orjson gives each result kilobytes of memory however short it is.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Any

from msgspec import Raw, Struct
from msgspec.json import encode

from app.core.decision.policy import Decision, Policy
from app.core.decision.wording import wording
from app.core.evaluation import most_probable
from app.core.id3 import DecisionTree
from app.core.knn import Neighbours
from app.core.learner import BAD, Estimate
from app.core.serving.binding import Binder, Notice
from app.core.serving.features import Feature
from app.core.serving.model import Decider, Model
from app.core.serving.traces import Tracer
from app.core.table import Row, Value
from app.core.values import ColumnFormat
from app.services.models.registry import VersionRow
from app.services.scoring.fast_json import FastJsonReader

_MAX_NEIGHBOURS = 100
_KEPT_VERDICTS = 1024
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
    """All that follows from an estimate."""

    estimate: Estimate
    decision: Decision | None
    # Its part of the trace.
    traced: str
    # The result without its opening brace, and with no warnings. With reasons, it has a `%b` for each value.
    text: bytes
    # Picks those values out of a row.
    cited: Callable[[Row], Sequence[Value]] | None = None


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
        self._reason_templates = [_reason_templates(feature, policy) for feature in self.profile.features]
        kept = _KEPT_VERDICTS if model.algorithm == "id3" else 0
        self._verdict_at = lru_cache(kept)(self._make_verdict_at)
        self._verdict_with_blanks = lru_cache(kept)(self._verdict)

    @cached_property
    def tidy(self) -> FastJsonReader:
        return FastJsonReader(self.profile, self.binder)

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
        learner = self.model.learner
        if isinstance(learner, DecisionTree):
            verdicts = list(map(self._verdict_at, learner.tree.ends(rows)))
        else:
            verdicts = list(map(self._verdict, learner.estimate_all(rows, self._reasons_from)))
        texts = [
            self._text(each, row) if each.cited else each.text
            for each, row in zip(verdicts, rows, strict=True)
        ]
        for at in range(len(rows)) if self.policy and self.policy.refer_if_missing else notices:
            verdicts[at], texts[at] = self._with_notices(rows[at], verdicts[at], notices.get(at, ()))
        return verdicts, texts

    def explanation(self, row: Row) -> dict[str, Any]:
        learner, classes = self.model.learner, self.profile.classes
        if isinstance(learner, DecisionTree):
            return {"path": learner.path(row, classes)}
        if isinstance(learner, Neighbours):
            nearest = learner.neighbours(row, _MAX_NEIGHBOURS)
            return {
                "neighbours": [{"id": id_, "distance": far, "label": classes[at]} for id_, far, at in nearest]
            }
        return {}

    def _with_notices(self, row: Row, verdict: Verdict, notices: Sequence[Notice]) -> tuple[Verdict, bytes]:
        if self._decider:
            decision, notices = self._decider.decide(row, notices, verdict.estimate)
            if decision != verdict.decision:
                verdict = self._verdict(verdict.estimate, decision)
        warnings = [{"feature": each.feature, "code": each.code, "detail": each.detail} for each in notices]
        text = self._text(verdict, row).removesuffix(_NO_WARNINGS)
        return verdict, b'%b,"warnings":%b}' % (text, encode(warnings))

    def _text(self, verdict: Verdict, row: Row) -> bytes:
        if not verdict.cited:
            return verdict.text
        if None in (values := verdict.cited(row)):
            blanks = tuple([at for at, _ in verdict.estimate.impacts if row[at] is None])
            verdict = self._verdict_with_blanks(verdict.estimate, verdict.decision, blanks)
        return verdict.text % tuple(map(encode, values))

    def _make_verdict_at(self, node: int) -> Verdict:
        assert isinstance(self.model.learner, DecisionTree)
        return self._verdict(self.model.learner.estimates[node])

    def _verdict(
        self, estimate: Estimate, decision: Decision | None = None, blanks: Sequence[int] = ()
    ) -> Verdict:
        """A `decision` overrules the score's. The features in `blanks` are worded as missing."""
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
        traced, text = self.tracer.result(decision, probability), encode(result)[1:]
        if not impacts or probability < self._reasons_from:
            return Verdict(estimate, decision, traced, text)
        reasons = [encode(impact).join(self._reason_templates[at][at in blanks]) for at, impact in impacts]
        text = _escaped(text[: -len(_AFTER_REASONS)]) + b",".join(reasons) + _AFTER_REASONS
        return Verdict(estimate, decision, traced, text, _picker([at for at, _ in impacts]))


def _reason_templates(feature: Feature, policy: Policy | None) -> list[tuple[bytes, bytes]]:
    """A reason's JSON before and after its impact: for a value, and for a blank."""
    opening = b'{"feature":%b,"value":%%b,"impact":' % _escaped(encode(feature.name))
    wordings = (wording(feature.name, feature.format.type, is_blank, policy) for is_blank in (False, True))
    return [(opening, b"," + _escaped(encode(each)[1:])) for each in wordings]


def _escaped(text: bytes) -> bytes:
    return text.replace(b"%", b"%%")


def _picker(places: list[int]) -> Callable[[Row], Sequence[Value]]:
    # Given one place, `itemgetter` would give the bare value.
    return itemgetter(*places) if len(places) > 1 else itemgetter(slice(places[0], places[0] + 1))
