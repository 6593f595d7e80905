"""A version under a policy, turning applicants into the JSON of `schemas.scoring.Prediction`.

The text is put together from parts that are rendered once, since this runs for every applicant.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import orjson

from app.core.evaluation import most_probable
from app.core.id3 import DecisionTree
from app.core.knn import Neighbours
from app.core.learner import BAD, Estimate
from app.core.policy import Decision, Policy
from app.core.reasons import wording
from app.core.serving.binding import Binder, Bound, Notice
from app.core.serving.model import Decider, Model
from app.core.serving.traces import Tracer
from app.core.table import Row
from app.core.values import ColumnFormat
from app.services.registry import VersionRow

_MOST_NEIGHBOURS = 100


def to_json(value: Any) -> str:
    return orjson.dumps(value).decode()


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
        self._wordings = [
            [vars(wording(feature.name, feature.format.type, blank, policy)) for blank in (False, True)]
            for feature in self.profile.features
        ]
        self._verdict = lru_cache(maxsize=2048)(self._render_verdict)

    def binder_for(self, formats: Mapping[str, ColumnFormat], id_field: str | None = None) -> Binder:
        """For a file that writes some features in its own way, or holds its ids in a column of its own."""
        if not formats and id_field in (None, "application_id", self.profile.id_column):
            return self.binder
        accepted = [*self.profile.columns, "application_id", id_field or ""]
        return Binder(self.profile.features, accepted, formats)

    def answer(self, bound: Bound) -> tuple[Decision | None, str, str]:
        """The decision, the answer's fields from `model` on, and the result's part of the trace."""
        estimate = self.model.learner.estimate(bound.row, self._reasons_from)
        if self._decider:
            decision, notices = self._decider.decide(bound, estimate)
            counts_against = estimate.probabilities[BAD] >= self._reasons_from
            reasons = self._reasons(estimate, bound.row) if counts_against else "[]"
        else:
            decision, notices, reasons = None, bound.notices, "null"
        verdict, traced = self._verdict(estimate.probabilities, decision)
        warnings = _warnings(notices) if notices else "[]"
        return decision, f'{verdict},"reasons":{reasons},"warnings":{warnings}', traced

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

    def _render_verdict(self, probabilities: tuple[float, ...], decision: Decision | None) -> tuple[str, str]:
        policy, classes, top = self.policy, self.profile.classes, most_probable(probabilities)
        score = probabilities[BAD] if policy else max(probabilities)
        verdict = {
            "model": self.name,
            "version": self.number,
            "decision": decision,
            "probability_bad": policy and score,
            "score": policy and policy.score(score),
            "policy": policy
            and {"approve_below": policy.approve_below, "decline_above": policy.decline_above},
            "label": None if top is None else classes[top],
            "probabilities": dict(zip(classes, probabilities, strict=True)),
        }
        return to_json(verdict)[1:-1], self.tracer.result(decision, score)

    def _reasons(self, estimate: Estimate, row: Row) -> str:
        features, wordings = self.profile.features, self._wordings
        return to_json(
            [
                {
                    "feature": features[at].name,
                    "value": row[at],
                    "impact": impact,
                    **wordings[at][row[at] is None],
                }
                for at, impact in estimate.impacts
            ]
        )


def _warnings(notices: Sequence[Notice]) -> str:
    return to_json([{"feature": each.feature, "code": each.code, "detail": each.detail} for each in notices])
