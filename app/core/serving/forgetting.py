"""Taking erased people out of a fitted model."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from app.core.serving.model import Model
from app.core.table import Value
from app.core.values import category_key


class Lost(NamedTuple):
    """The values of one column that only erased records had, and the range of the numbers that remain."""

    values: Collection[Value]
    low: float | None
    high: float | None


def forget(model: Model, ids: Collection[str], lost: Mapping[str, Lost]) -> Model:
    """The model without these records, and without the values that only they had."""
    features, categories = [*model.profile.features, *model.profile.sources], {}
    # A derived category may quote any of the raw values. A derived number's range is stored rounded.
    lost_by_derived = Lost(
        [value for each in lost.values() for value in each.values if type(value) is str], None, None
    )
    for at, feature in enumerate(features):
        values, low, high = lost.get(feature.name, lost_by_derived)
        keys = set(map(category_key, values))
        categories[at] = [category for category in feature.categories if category_key(category) in keys]
        for value in values if feature.is_number else categories[at]:
            features[at] = features[at].forgetting(value, low, high)
    width = len(model.profile.features)
    learner = model.learner.without(ids, {at: categories[at] for at in range(width)})
    return Model(
        model.algorithm, learner, replace(model.profile, features=features[:width], sources=features[width:])
    )
