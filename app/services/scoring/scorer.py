"""A loaded version under a policy, which turns applicants into answers."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache

import orjson
from msgspec import Raw
from msgspec.structs import replace

from app.core.decision.decider import Decider
from app.core.decision.policy import Policy
from app.core.evaluation import most_probable
from app.core.learner import BAD, DEFAULT_SCALE
from app.core.serving.binding import Binder
from app.core.serving.checking import InputWarning
from app.core.serving.inputs import InputField, input_fields
from app.core.serving.model import Model
from app.core.serving.traces import Tracer
from app.core.table import Row
from app.core.values import ColumnFormat
from app.schemas.answers import Answer, CutoffsUsed, Prediction, PredictionWarning
from app.services.audit_log.blocks import read_formats
from app.services.models.registry import VersionRow
from app.services.scoring.applicants import Applicants
from app.services.scoring.fast_json import FastJsonReader

_MAX_CACHED_ESTIMATES = 4096
# Above any probability, so that no reasons are worked out.
_NEVER = 2.0


class Scorer:
    """`change_id` is that of the alias's change which set the policy. It is None when scoring by version."""

    def __init__(
        self, version: VersionRow, change_id: int | None, model: Model, policy: Policy | None
    ) -> None:
        self.name = version.model
        self.number = version.number
        self.model_id = version.model_id
        self.version_id = version.id
        self.artifact_hash = version.artifact_hash
        self.change_id = change_id
        self.model = model
        self.profile = model.profile
        self.policy = policy
        self.fields = input_fields(self.profile, policy.fields if policy else {})
        self.binder = Binder(self.profile, self.fields, ["application_id"])
        self._tracer = Tracer(self.profile)
        self._decider = Decider(model, policy, self.binder.positions) if policy else None
        self._cutoffs = CutoffsUsed(policy.approve_below, policy.decline_above) if policy else None
        # A tree or a scorecard has few probabilities to give, and the others repeat theirs often enough.
        self._undecided = lru_cache(_MAX_CACHED_ESTIMATES)(self._make_undecided)

    @cached_property
    def json_reader(self) -> FastJsonReader:
        return FastJsonReader(self.profile, self.binder)

    @property
    def fields_in_file_order(self) -> list[InputField]:
        """Those that the dataset lacks come last."""
        places = {name: place for place, name in enumerate(self.profile.columns)}
        return sorted(self.fields, key=lambda field: places.get(field.name, len(places)))

    def binder_for(self, formats: Mapping[str, ColumnFormat], id_field: str | None = None) -> Binder:
        """For a file that writes some fields in its own way, or holds its ids in a column of its own."""
        if not formats and id_field in (None, "application_id", self.profile.id_column):
            return self.binder
        return Binder(self.profile, self.fields, ["application_id", id_field or ""], formats)

    def read_logged(self, sent: Sequence[bytes], formats: str | None) -> Applicants:
        """Applicants as the log holds them."""
        if not formats and (applicants := self.json_reader.read(list(map(Raw, sent)))):
            return applicants
        applicants, binder = Applicants(), self.binder_for(read_formats(formats))
        for number, each in enumerate(sent, 1):
            applicants.add_row(number, None, orjson.loads(each), binder)
        return applicants

    def answer(
        self,
        ids: Iterable[str | None],
        application_ids: Sequence[str | None],
        rows: Sequence[Row],
        warnings: Sequence[Sequence[InputWarning]],
    ) -> list[Prediction]:
        reasons_from = self.policy.approve_below if self.policy else _NEVER
        estimates = self.model.learner.estimate_all(self._features_of(rows), reasons_from)
        decider, undecided, answers = self._decider, self._undecided, []
        for id_, application_id, row, doubts, estimate in zip(
            ids, application_ids, rows, warnings, estimates, strict=True
        ):
            answer = replace(undecided(estimate.probabilities), id=id_, application_id=application_id)
            if decider:
                verdict = decider.decide(row, doubts, estimate)
                answer.decision, answer.decided_by = verdict.decision, verdict.decided_by
                answer.reasons, doubts = verdict.reasons, verdict.warnings
                if grade := verdict.grade:
                    answer.grade = grade.grade
                    answer.terms = None if verdict.decision == "decline" else grade.terms
            if doubts:
                answer.warnings = [PredictionWarning(each.feature, each.code, each.detail) for each in doubts]
            answers.append(answer)
        return answers

    def explain(self, answer: Prediction, row: Row) -> None:
        """Adds the learner's own account of the estimate. It is never stored: neighbours are other people."""
        scale = self.policy.points if self.policy else DEFAULT_SCALE
        (features,) = self._features_of([row])
        for part, content in self.model.learner.explain(features, self.profile.classes, scale).items():
            setattr(answer, part, content)

    def traces(self, month: str, answers: Sequence[Answer], rows: Sequence[Row]) -> list[str]:
        """What monitoring will count of each answer."""
        results = (
            (
                each.decision,
                max(each.probabilities.values()) if each.probability_bad is None else each.probability_bad,
            )
            for each in answers
        )
        return self._tracer.traces(month, results, self._features_of(rows))

    def _features_of(self, rows: Sequence[Row]) -> Sequence[Row]:
        width = len(self.profile.features)
        return rows if len(self.binder.positions) == width else [row[:width] for row in rows]

    def _make_undecided(self, probabilities: tuple[float, ...]) -> Prediction:
        """The part of an answer that follows from the probabilities alone."""
        classes, policy, top = self.profile.classes, self.policy, most_probable(probabilities)
        return Prediction(
            id=None,
            model=self.name,
            version=self.number,
            decision=None,
            probability_bad=probabilities[BAD] if policy else None,
            score=policy.score(probabilities[BAD]) if policy else None,
            policy=self._cutoffs,
            label=None if top is None else classes[top],
            probabilities=dict(zip(classes, probabilities, strict=True)),
            reasons=None,
        )
