"""A group of applicants, counted in a version's monitoring bands."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from app.core.monitoring.counting import Counts
from app.core.serving import traces
from app.core.serving.features import BAND_NAMES, Feature
from app.core.serving.model import Profile
from app.core.serving.traces import ABOVE, BELOW, MISSING, UNSEEN


@dataclass(frozen=True)
class FeatureCounts:
    # The feature's bands, and then one for new categories.
    bands: Sequence[int]
    blanks: int
    # New categories and numbers outside the training range. They are in the bands too.
    unseen: int

    @property
    def total(self) -> int:
        return sum(self.bands) + self.blanks


@dataclass(frozen=True)
class Population:
    score_bands: Sequence[int]
    features: Sequence[FeatureCounts]
    # Evenly spaced among the scores, lowest first. Only a baseline needs them.
    score_quantiles: Sequence[float] = ()

    @classmethod
    def in_training(cls, profile: Profile) -> "Population":
        features = [
            FeatureCounts([*each.counts, 0], each.blanks, _rare_categories(each)) for each in profile.features
        ]
        return cls(profile.score_bands.counts, features, profile.score_quantiles)

    @classmethod
    def in_log(cls, profile: Profile, counts: Counts, score_quantiles: Sequence[float] = ()) -> "Population":
        features = [
            _logged(feature, counts.places[place])
            for place, feature in enumerate(profile.features, traces.FIRST_FEATURE)
        ]
        score_bands = _in_bands(counts.places[traces.SCORE_BAND], len(profile.score_bands.counts))
        return cls(score_bands, features, score_quantiles)

    def has_bands_of(self, profile: Profile) -> bool:
        pairs = zip(self.features, profile.features, strict=True)
        return all(len(own.bands) == len(feature.counts) + 1 for own, feature in pairs)


def _rare_categories(feature: Feature) -> int:
    """New categories come about as often as training met one only once (Good and Turing): at most this."""
    return max(len(feature.categories) - len(feature.counts) + 1, 0) if feature.categories else 0


def _logged(feature: Feature, seen: Counter[str]) -> FeatureCounts:
    bands = [*_in_bands(seen, len(feature.counts)), 0]
    # Some such values are to be expected, so they join the nearest band and not one that training left empty.
    bands[0] += seen[BELOW]
    bands[-2] += seen[ABOVE]
    bands[-2 if feature.takes_new_as_rare else -1] += seen[UNSEEN]
    return FeatureCounts(bands, seen[MISSING], seen[UNSEEN] + seen[BELOW] + seen[ABOVE])


def _in_bands(seen: Counter[str], bands: int) -> list[int]:
    return [seen[name] for name in BAND_NAMES[:bands]]
