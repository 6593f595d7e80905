"""Taking erased people out of a fitted model."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from app.core.forest import Forest
from app.core.id3 import DecisionTree
from app.core.knn import Neighbours
from app.core.serving.model import Model
from app.core.table import Value
from app.core.values import category_key


class Lost(NamedTuple):
    """The values of one column that only erased records had, and the range of the numbers that remain."""

    values: Collection[Value]
    low: float | None
    high: float | None


def forget(model: Model, ids: Collection[str], lost: Mapping[str, Lost]) -> Model:
    """k-NN drops the records. A tree keeps its counts and thresholds, and forgets lost categories."""
    features, categories = list(model.profile.features), {}
    for at, feature in enumerate(features):
        values, low, high = lost[feature.name]
        keys = set(map(category_key, values))
        categories[at] = [category for category in feature.categories if category_key(category) in keys]
        for value in values if feature.is_number else categories[at]:
            features[at] = features[at].forgetting(value, low, high)
    learner = model.learner
    if isinstance(learner, Neighbours):
        learner = learner.without(ids)
    elif isinstance(learner, Forest | DecisionTree):
        for tree in learner.trees if isinstance(learner, Forest) else [learner]:
            _rename(tree, categories)
    return Model(model.algorithm, learner, replace(model.profile, features=features))


def _rename(tree: DecisionTree, categories: Mapping[int, Collection[Value]]) -> None:
    for _, node, split in tree.tree.forks():
        if lost := split.routes.keys() & categories[split.feature]:
            names = (name for number in count(1) if (name := f"(erased {number})") not in split.routes)
            routes = {next(names) if value in lost else value: to for value, to in split.routes.items()}
            node.split = split._replace(routes=routes)
