"""Looking inside a version: its tree, rules, distances, exports and input schema."""

from typing import Any, Literal

import orjson

from app.core import export
from app.core.id3 import DecisionTree, TreeNode
from app.core.knn import Neighbours
from app.core.serving.features import Feature
from app.core.serving.model import Profile
from app.core.values import category_key
from app.errors import ConflictError, InvalidError
from app.services.datasets import records
from app.services.models import artifacts, registry
from app.store.database import Database

_MAX_DISTANCE_RECORDS = 1000
_MAX_CATEGORY_EXAMPLES = 50


def load_tree(database: Database, name: str, number: int) -> tuple[DecisionTree, Profile]:
    model = artifacts.load(database, _trained_with("id3", database, name, number).id)
    assert isinstance(model.learner, DecisionTree)
    return model.learner, model.profile


def tree_json(database: Database, name: str, number: int) -> bytes:
    """Written with a stack, since a tree can nest deeper than JSON libraries will go."""
    tree, profile = load_tree(database, name, number)
    parts = []
    stack: list[TreeNode | bytes] = [tree.describe(profile.classes)]
    while stack:
        if isinstance(node := stack.pop(), bytes):
            parts.append(node)
            continue
        own = {field: value for field, value in vars(node).items() if field != "branches"}
        parts.append(orjson.dumps(own)[:-1] + b',"branches":[')
        stack.append(b"]}")
        for index, branch in reversed(list(enumerate(node.branches))):
            opening = b'{"condition":' + orjson.dumps(branch.condition) + b',"node":'
            stack += [b"}", branch.node, b"," * bool(index) + opening]
    return b"".join(parts)


def rules_json(database: Database, name: str, number: int, label: str | None) -> bytes:
    tree, profile = load_tree(database, name, number)
    spelt = {category_key(each): each for each in profile.classes}
    if label is not None and category_key(label) not in spelt:
        raise InvalidError("unknown_label", f"`label` must be one of: {', '.join(profile.classes)}.")
    return orjson.dumps({"rules": tree.rules(profile.classes, label and spelt[category_key(label)])})


def export_tree(database: Database, name: str, number: int, format: Literal["pmml", "sql"]) -> bytes:
    tree, profile = load_tree(database, name, number)
    return (export.to_pmml if format == "pmml" else export.to_sql)(tree, profile.classes).encode()


def distances_json(database: Database, name: str, number: int) -> bytes:
    version = _trained_with("knn", database, name, number)
    if version.result["rows"] > _MAX_DISTANCE_RECORDS:
        raise ConflictError(
            "too_many_records",
            f"Distances are given for at most {_MAX_DISTANCE_RECORDS:,} records. Score an applicant with "
            "`explain=true` to see its neighbours.",
        )
    learner = artifacts.load(database, version.id).learner
    assert isinstance(learner, Neighbours)
    ids, matrix = learner.distances()
    places = {record_id: place for place, record_id in enumerate(ids)}
    stored = records.read(database, version.dataset_id, version.last_position)
    order = [places[record_id] for chunk in stored for record_id in chunk.ids if record_id in places]
    return orjson.dumps(
        {"ids": [ids[at] for at in order], "matrix": [[matrix[a][b] for b in order] for a in order]}
    )


def input_schema(profile: Profile, title: str) -> dict[str, Any]:
    """The JSON Schema of an applicant, with the features in the file's order."""
    features = profile.features_in_file_order
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": title,
        "type": "object",
        "properties": {feature.name: _property(feature) for feature in features},
        "required": [feature.name for feature in features],
        "examples": [{feature.name: feature.example for feature in features}],
    }


def _property(feature: Feature) -> dict[str, Any]:
    notes = [] if feature.blanks else ["Training had no blanks here, so null gives a warning."]
    if not feature.is_number:
        examples = feature.categories[:_MAX_CATEGORY_EXAMPLES]
        return {
            "type": ["string", "null"],
            "description": " ".join(["A category.", *notes]),
            "examples": examples,
        }
    unit = feature.format.unit
    notes.insert(0, f"A number, in {unit}." if unit else "A number.")
    return {
        "type": ["number", "null"],
        "description": " ".join(notes),
        "unit": unit,
        "examples": [feature.example],
    }


def _trained_with(algorithm: str, database: Database, name: str, number: int) -> registry.VersionRow:
    with database.read() as connection:
        version = registry.find_ready(connection, name, number)
    if (actual := version.request["algorithm"]) != algorithm:
        raise ConflictError(
            "wrong_algorithm", f"This needs a version trained with `{algorithm}`, and this one is `{actual}`."
        )
    return version
