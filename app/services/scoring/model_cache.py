"""Finds what serves an alias or a version, and keeps a bounded number of models loaded."""

import threading
from collections import OrderedDict
from weakref import WeakValueDictionary

from app.core.serving.model import Model
from app.errors import InvalidError
from app.schemas.scoring import VersionChoice
from app.services.models import alias_changes, aliases, artifacts, policies, registry
from app.services.models.alias_changes import CHAMPION, AliasChange
from app.services.models.registry import VersionRow
from app.services.scoring.scorer import Scorer
from app.store.database import Database

# A loaded model takes up to about this many times its stored size, and never less than the floor.
_GROWTH, _FLOOR_BYTES = 8, 2**21


def choose(database: Database, name: str, choice: VersionChoice) -> tuple[VersionRow, AliasChange | None]:
    if choice.alias and choice.version:
        raise InvalidError("invalid_request", "Give `alias` or `version`, not both.")
    with database.read() as connection:
        if choice.version:
            return registry.find_ready(connection, name, choice.version), None
        change = aliases.find_live(connection, name, choice.alias or CHAMPION)
        return registry.find_ready(connection, name, change.version or 0), change


class ModelCache:
    """Drops the least recently used. The newest model stays, whatever its size."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._held: OrderedDict[tuple[int, int | None], tuple[Scorer, int]] = OrderedDict()
        self._models: WeakValueDictionary[str | None, Model] = WeakValueDictionary()
        self._changing = threading.Lock()
        self._loading = threading.Lock()

    def current(self, name: str, choice: VersionChoice) -> Scorer:
        return self._scorer(*choose(self._database, name, choice))

    def as_it_was(self, version_id: int, change_id: int | None) -> Scorer:
        with self._database.read() as connection:
            version = registry.version_by_id(connection, version_id)
            change = alias_changes.by_id(connection, change_id)
        return self._scorer(version, change)

    def _scorer(self, version: VersionRow, change: AliasChange | None) -> Scorer:
        key = (version.id, change.id if change else None)
        with self._changing:
            # Erasing a record from a model changes its hash.
            if key in self._held and self._held[key][0].artifact_hash == version.artifact_hash:
                self._held.move_to_end(key)
                return self._held[key][0]
        with self._loading:
            model = self._models.get(version.artifact_hash) or artifacts.load(self._database, version.id)
            self._models[version.artifact_hash] = model
        scorer = Scorer(
            version, key[1], model, change.policy if change else policies.suggested_policy(version)
        )
        self._hold(key, scorer)
        return scorer

    def _hold(self, key: tuple[int, int | None], scorer: Scorer) -> None:
        with self._database.read() as connection:
            size = max(artifacts.size(connection, scorer.version_id) * _GROWTH, _FLOOR_BYTES)
        budget = self._database.settings.model_cache_mb * 2**20
        with self._changing:
            for other, (held, _) in list(self._held.items()):
                if other[0] == scorer.version_id and held.artifact_hash != scorer.artifact_hash:
                    del self._held[other]
            self._held[key] = scorer, size
            while len(self._held) > 1 and sum(size for _, size in self._held.values()) > budget:
                self._held.popitem(last=False)
