"""From a sample to a scorecard."""

from collections.abc import Callable, Sequence
from functools import partial

from app.core.bits import RecordSet, by_code, having
from app.core.coding import BLANK, FIRST_VALUE, RARE, Coder
from app.core.learner import BAD, DEFAULT_SCALE, RARE_BELOW, Params, Preset, Progress, Sample
from app.core.risk_score import CodedFeature, fit_score
from app.core.scorecard.bands import Band, Characteristic
from app.core.scorecard.classing import PooledBand, fine_coder, merge_alike
from app.core.scorecard.model import Scorecard
from app.core.scorecard.params import DEFAULT_MAX_BANDS, check_params
from app.errors import InvalidError


def fit(sample: Sample, preset: Preset, params: Params, progress: Progress) -> Scorecard:
    check_params(params)
    if not sample.credit:
        raise InvalidError(
            "bad_labels_needed",
            "A scorecard tells bad loans from good ones, so it takes two classes and no more. Name the bad "
            "outcomes in bad_labels, or choose another algorithm.",
        )
    settings = {"max_bands": DEFAULT_MAX_BANDS, **params}
    coders, features = [], []
    for position, column in enumerate(sample.features):
        coder = fine_coder(sample, position, RARE_BELOW if preset == "auto" else 1)
        coders.append(coder)
        features.append(CodedFeature.of(column.name, coder, coder.code_all(column.values), sample.monotone))
        progress(0.4 * len(coders) / len(sample.features))
    score = fit_score(features, sample.labels, lambda done: progress(0.4 + 0.6 * done))
    bad = having(bytes(sample.labels), [BAD])
    characteristics = [
        Characteristic(column.name, _bands(coder, feature, effects, bad, settings["max_bands"]))
        for column, coder, feature, effects in zip(
            sample.features, coders, features, score.effects, strict=True
        )
    ]
    return Scorecard(settings, _base_points(score.base, characteristics), characteristics)


def _bands(
    coder: Coder, feature: CodedFeature, effects: Sequence[float], bad: RecordSet, max_bands: int
) -> list[Band]:
    members = by_code(feature.codes, feature.size)
    fine = [PooledBand([code], members[code].bit_count(), effect) for code, effect in enumerate(effects)]
    merged = partial(merge_alike, max_bands=max_bands, records=len(feature.codes))

    def band(group: PooledBand) -> Callable[..., Band]:
        bads = sum((members[code] & bad).bit_count() for code in group.codes)
        points = round(-DEFAULT_SCALE.factor * group.effect)
        return partial(Band, points=points, good=group.records - bads, bad=bads)

    own_codes = fine[coder.bands + FIRST_VALUE :]
    if coder.edges is None:
        bands = [
            band(group)(
                "categories", values=[coder.values[code - FIRST_VALUE] for code in sorted(group.codes)]
            )
            for group in merged(sorted(own_codes, key=lambda group: -group.effect))
        ]
        bands.append(band(fine[RARE])("other"))
    else:
        limits = [None, *coder.edges, None]
        bands = [
            band(group)("range", above=limits[group.codes[0]], up_to=limits[group.codes[-1] + 1])
            for group in merged(fine[: coder.bands])
        ]
        for group, code in zip(own_codes, coder.values, strict=True):
            bands.append(band(group)("special_code", values=[code]))
    return [*bands, band(fine[coder.bands + BLANK])("blank")]


def _base_points(log_odds: float, characteristics: Sequence[Characteristic]) -> int:
    """The average record's score, less what it gains from the rounding of the bands' points."""
    bands = [band for each in characteristics for band in each.bands]
    records = sum(band.good + band.bad for band in characteristics[0].bands)
    gained = sum((band.good + band.bad) * band.points for band in bands) / records
    return round(DEFAULT_SCALE.offset - DEFAULT_SCALE.factor * log_odds - gained)
