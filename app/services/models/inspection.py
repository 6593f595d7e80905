"""Looking inside a version: its tree, rules, points, distances and exports."""

from collections.abc import Collection
from typing import cast

import orjson

from app.core.decision.policy import PointsScale
from app.core.export import EXPORTERS, ExportContext
from app.core.id3 import DecisionTree, TreeNode
from app.core.knn import Neighbours
from app.core.learner import DEFAULT_SCALE
from app.core.scorecard import PointsTable, Scorecard
from app.core.serving.model import Profile
from app.core.values import category_key
from app.errors import ConflictError, InvalidError
from app.schemas.inspection import ExportOptions
from app.services.datasets import records
from app.services.models import aliases, artifacts, registry
from app.services.models.alias_changes import CHAMPION
from app.store.database import Database

_MAX_DISTANCE_RECORDS = 1000


def load_tree(database: Database, name: str, number: int) -> tuple[DecisionTree, Profile]:
    model = artifacts.load(database, _trained_with(["id3"], database, name, number).id)
    return cast(DecisionTree, model.learner), model.profile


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
    label = label and spelt[category_key(label)]
    return orjson.dumps(
        {"rules": tree.rules(profile.classes, label), "stops": tree.stop_rules(profile.classes, label)}
    )


def points(database: Database, name: str, number: int, alias: str | None = None) -> PointsTable:
    version = _trained_with(["scorecard"], database, name, number)
    scorecard = cast(Scorecard, artifacts.load(database, version.id).learner)
    return scorecard.points_table(_scale(database, version, alias))


def export_model(database: Database, name: str, number: int, options: ExportOptions) -> bytes:
    has_points = options.output == "score" or options.alias is not None
    version = _trained_with(["scorecard"] if has_points else EXPORTERS, database, name, number)
    model = artifacts.load(database, version.id)
    scale = _scale(database, version, options.alias)
    context = ExportContext(model.profile.classes, model.profile.derived, scale, options.output)
    return EXPORTERS[model.algorithm][options.format](model.learner, context).encode()


def _scale(database: Database, version: registry.VersionRow, alias: str | None) -> PointsScale:
    """That of the alias. Without one, the champion's if this version is champion, and else the default."""
    if alias is None:
        if registry.get_model(database, version.model).aliases.get(CHAMPION) != version.number:
            return DEFAULT_SCALE
        alias = CHAMPION
    policy = aliases.get_alias(database, version.model, alias).policy
    return PointsScale(**policy.points.model_dump()) if policy else DEFAULT_SCALE


def distances_json(database: Database, name: str, number: int) -> bytes:
    version = _trained_with(["knn"], database, name, number)
    if (version.trained.rows or 0) > _MAX_DISTANCE_RECORDS:
        raise ConflictError(
            "too_many_records",
            f"Distances are given for at most {_MAX_DISTANCE_RECORDS:,} records. Score an applicant with "
            "`explain=true` to see its neighbours.",
        )
    ids, matrix = cast(Neighbours, artifacts.load(database, version.id).learner).distances()
    places = {record_id: place for place, record_id in enumerate(ids)}
    stored = records.read(database, version.dataset_id, version.last_position)
    order = [places[record_id] for chunk in stored for record_id in chunk.ids if record_id in places]
    return orjson.dumps(
        {"ids": [ids[at] for at in order], "matrix": [[matrix[a][b] for b in order] for a in order]}
    )


def _trained_with(
    algorithms: Collection[str], database: Database, name: str, number: int
) -> registry.VersionRow:
    with database.read() as connection:
        version = registry.find_ready(connection, name, number)
    if (actual := version.training_request.algorithm) not in algorithms:
        wanted = " or ".join(f"`{each}`" for each in algorithms)
        raise ConflictError(
            "wrong_algorithm", f"This needs a version trained with {wanted}, and this one is `{actual}`."
        )
    return version
