"""Everything that scoring needs of a version, and its stored form."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from app.core.decision.policy import Decision, Policy
from app.core.learner import BAD, Algorithm, Estimate, Learner
from app.core.serving.binding import Notice
from app.core.serving.features import Feature, NumberBands, describe
from app.core.table import Row
from app.core.training import LEARNERS, Trained
from app.core.values import ColumnFormat
from app.errors import ConflictError

FORMAT_VERSION = 1
_QUANTILES = 200


@dataclass(frozen=True)
class Profile:
    """What training saw. Reading it does not need the learner, which can be large."""

    classes: Sequence[str]
    # In the learner's order.
    features: Sequence[Feature]
    # All the dataset's columns, any of which an applicant may carry.
    columns: Sequence[str]
    id_column: str | None
    score_bands: NumberBands
    # Evenly spaced among the training records' scores.
    score_quantiles: Sequence[float]

    @classmethod
    def of(cls, trained: Trained, formats: Mapping[str, ColumnFormat], id_column: str | None) -> "Profile":
        codes, pools_rare = trained.sample.special_codes, trained.preset == "auto"
        features = [
            describe(column, formats[column.name], codes.get(column.name, ()), pools_rare)
            for column in trained.sample.features
        ]
        scores = trained.reference_scores
        quantiles = [scores[len(scores) * (2 * step + 1) // (2 * _QUANTILES)] for step in range(_QUANTILES)]
        return cls(trained.classes, features, list(formats), id_column, NumberBands.of(scores), quantiles)

    @classmethod
    def from_artifact(cls, artifact: dict[str, Any]) -> "Profile":
        if artifact["format"] > FORMAT_VERSION:
            raise ConflictError(
                "artifact_too_new", "This version was trained by a newer release. Upgrade Loanleaf to use it."
            )
        data = artifact["profile"]
        features = [Feature.from_data(feature) for feature in data["features"]]
        return cls(**data | {"features": features, "score_bands": NumberBands(**data["score_bands"])})

    @property
    def features_in_file_order(self) -> list[Feature]:
        by_name = {feature.name: feature for feature in self.features}
        return [by_name[name] for name in self.columns if name in by_name]


@dataclass(frozen=True)
class Model:
    algorithm: Algorithm
    learner: Learner
    profile: Profile

    def to_artifact(self) -> dict[str, Any]:
        return {
            "format": FORMAT_VERSION,
            "algorithm": self.algorithm,
            "learner": self.learner.to_data(),
            "profile": asdict(self.profile),
        }

    @classmethod
    def from_artifact(cls, artifact: dict[str, Any]) -> "Model":
        profile, algorithm = Profile.from_artifact(artifact), artifact["algorithm"]
        return cls(algorithm, LEARNERS[algorithm].load(artifact["learner"]), profile)


class Decider:
    """A policy's cut-offs, with the cases in which a person must look whatever the score."""

    def __init__(self, model: Model, policy: Policy) -> None:
        self._learner = model.learner
        self._policy = policy
        self._required = [
            (position, Notice(feature.name, "required_missing", "The policy refers applicants without this."))
            for position, feature in enumerate(model.profile.features)
            if feature.name in policy.refer_if_missing
        ]

    def decide(
        self, row: Row, notices: Sequence[Notice], estimate: Estimate
    ) -> tuple[Decision, Sequence[Notice]]:
        if self._required and (lacking := [notice for at, notice in self._required if row[at] is None]):
            return "refer", [*notices, *lacking]
        decision = self._policy.decide(estimate.probabilities[BAD])
        if notices and decision == "approve":
            doubted = {notice.doubts for notice in notices} - {None}
            if doubted and not doubted.isdisjoint(self._learner.features_used(row)):
                return "refer", notices
        return decision, notices
