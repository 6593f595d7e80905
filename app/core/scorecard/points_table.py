"""A scorecard as people read it, on the lender's own scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import wrap

from app.core.decision.policy import PointsScale, Policy
from app.core.learner import DEFAULT_SCALE
from app.core.scorecard.bands import Band, BandKind, Characteristic

Points = int | float

TEXT_WIDTH = 48


@dataclass(frozen=True)
class BandPoints:
    """A `range` holds the numbers with above < number <= up_to. The counts are of training records."""

    band: str
    kind: BandKind
    above: float | None
    up_to: float | None
    values: list[float | str]
    points: Points
    records: int
    good: int
    bad: int
    bad_rate: float | None


@dataclass(frozen=True)
class FeaturePoints:
    """Points lost are counted from `best_points`."""

    feature: str
    best_points: Points
    bands: list[BandPoints]


@dataclass(frozen=True)
class PointsTable:
    """The score is `base_points` plus one band's points for each feature, within the scale's two ends."""

    scale: PointsScale
    base_points: Points
    lowest_score: int
    highest_score: int
    features: list[FeaturePoints]
    # Features that earn no points, whatever their value.
    without_effect: list[str]


def points_table(
    base_points: int, characteristics: Sequence[Characteristic], scale: PointsScale
) -> PointsTable:
    """The features that move the score most come first."""
    features = [
        FeaturePoints(
            each.name, rescaled(each.best_points, scale), [_row(band, scale) for band in each.bands]
        )
        for each in sorted(characteristics, key=lambda each: -each.spread)
        if each.matters
    ]
    without_effect = [each.name for each in characteristics if not each.matters]
    return PointsTable(
        scale, rescaled_base(base_points, scale), *score_limits(scale), features, without_effect
    )


def as_lines(table: PointsTable) -> list[str]:
    """For a terminal."""
    lines = [f"{'':{TEXT_WIDTH + 2}} {'Points':>7} {'Good':>9} {'Bad':>9} {'Bad rate':>9}"]
    lines.append(f"{'Base points':{TEXT_WIDTH + 2}} {table.base_points:7g}")
    for each in table.features:
        lines.append(each.feature)
        for band in each.bands:
            first, *rest = wrap(band.band, TEXT_WIDTH) or [""]
            rate = "" if band.bad_rate is None else f" {band.bad_rate:9.1%}"
            lines.append(f"  {first:{TEXT_WIDTH}} {band.points:7g} {band.good:9,} {band.bad:9,}{rate}")
            lines += (f"    {more}" for more in rest)
    return lines


def score_limits(scale: PointsScale) -> tuple[int, int]:
    policy = Policy(0, 1, points=scale)
    return policy.score(1), policy.score(0)


def rescaled(points: int, scale: PointsScale) -> Points:
    return tidy(points * scale.factor / DEFAULT_SCALE.factor)


def rescaled_base(points: int, scale: PointsScale) -> Points:
    return tidy(scale.offset + (points - DEFAULT_SCALE.offset) * scale.factor / DEFAULT_SCALE.factor)


def tidy(points: float) -> Points:
    """Without the noise of floating point."""
    points = round(points, 6)
    return int(points) if points == int(points) else points


def _row(band: Band, scale: PointsScale) -> BandPoints:
    records = band.good + band.bad
    return BandPoints(
        band.text,
        band.kind,
        band.above,
        band.up_to,
        list(band.values),
        rescaled(band.points, scale),
        records,
        band.good,
        band.bad,
        band.bad / records if records else None,
    )
