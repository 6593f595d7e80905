"""Everything that scoring needs of a version, and its stored form."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from app.core.algorithms import ALGORITHMS, Algorithm
from app.core.evaluation import Tally
from app.core.expressions import Expression
from app.core.learner import Learner
from app.core.serving.features import Feature, NumberBands
from app.core.training import Trained
from app.core.values import ColumnFormat
from app.errors import ConflictError

FORMAT_VERSION = 2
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
    # The rest is empty in format 1.
    # How each of the dataset's columns is written.
    formats: Mapping[str, ColumnFormat] = field(default_factory=dict)
    # Each derived field's expression, in the order in which they are computed. Not all are features.
    derived: Mapping[str, Expression] = field(default_factory=dict)
    # The raw fields that are no features, but from which a derived field is computed.
    sources: Sequence[Feature] = ()
    # The validation loans, pooled by score, lowest first.
    held_out: Sequence[Tally] = ()

    @classmethod
    def of(cls, trained: Trained, formats: Mapping[str, ColumnFormat], id_column: str | None) -> "Profile":
        def as_written(features: Sequence[Feature]) -> list[Feature]:
            return [replace(each, format=formats.get(each.name, each.format)) for each in features]

        scores = trained.reference_scores
        quantiles = [scores[len(scores) * (2 * step + 1) // (2 * _QUANTILES)] for step in range(_QUANTILES)]
        return cls(
            trained.classes,
            as_written(trained.descriptions),
            list(formats),
            id_column,
            NumberBands.of(scores),
            quantiles,
            dict(formats),
            trained.derived,
            as_written(trained.sources),
            trained.held_out,
        )

    @classmethod
    def from_artifact(cls, artifact: dict[str, Any]) -> "Profile":
        if artifact["format"] > FORMAT_VERSION:
            raise ConflictError(
                "artifact_too_new", "This version was trained by a newer release. Upgrade Loanleaf to use it."
            )
        data = artifact["profile"]
        typed = {
            "features": list(map(Feature.from_data, data["features"])),
            "score_bands": NumberBands(**data["score_bands"]),
            "formats": {name: ColumnFormat(**each) for name, each in data.get("formats", {}).items()},
            "derived": {name: Expression(**each) for name, each in data.get("derived", {}).items()},
            "sources": list(map(Feature.from_data, data.get("sources", ()))),
            "held_out": list(map(tuple, data.get("held_out", ()))),
        }
        return cls(**data | typed)

    @property
    def inputs(self) -> list[Feature]:
        """Every raw field that scoring reads, in the file's order."""
        return self._named(self.columns, [*self.features, *self.sources])

    @property
    def features_in_file_order(self) -> list[Feature]:
        """The derived ones come last."""
        return self._named([*self.columns, *self.derived], self.features)

    @staticmethod
    def _named(names: Sequence[str], features: Sequence[Feature]) -> list[Feature]:
        by_name = {feature.name: feature for feature in features}
        return [by_name[name] for name in names if name in by_name]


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
        return cls(algorithm, ALGORITHMS[algorithm].package.load(artifact["learner"]), profile)
