"""Describing the fields that scoring will read."""

from dataclasses import replace

from app.core.learner import Learner, Preset, Sample
from app.core.serving.features import Feature, describe
from app.core.values import ColumnFormat


def describe_features(sample: Sample, learner: Learner, preset: Preset) -> list[Feature]:
    """In the sample's order."""
    return [
        replace(
            describe(
                column, ColumnFormat(column.type), sample.special_codes.get(column.name, ()), preset == "auto"
            ),
            direction=sample.monotone.get(column.name),
            required=importance > 0,
        )
        for column, importance in zip(sample.features, learner.importances(), strict=True)
    ]
